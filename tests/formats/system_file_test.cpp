#include "formats/system_file.hpp"

#include <gmock/gmock.h>

#include "cluster/catalog.hpp"
#include "cluster/healthy_topology.hpp"
#include "core/error.hpp"
#include "report/wording/wording.hpp"

namespace busgauge {
namespace {

TEST(SystemFile, ListsWhatItAssumed) {
  const ClusterTopology system =
      formats::parse_system_file("GPU: H200_NVL\r\ngpus-per-node: 8\r\nnodes: 2\r\npcie: {p2p: true}\r\n",
                                 "quotes/a.yaml")
          .topology;
  EXPECT_EQ(system.name, "a");
  EXPECT_EQ(system.spec->source_of(SpecKey::pcie_p2p), Source::given);
  EXPECT_EQ(system.spec->source_of(SpecKey::pcie_sockets), Source::assumed);
  EXPECT_EQ(system.spec->nvlink.kind, NvlinkKind::none);
  EXPECT_EQ(system.spec->pcie.p2p, P2pMode::on);
  EXPECT_THAT(report::messages_of(system.assumptions),
              testing::IsSupersetOf({"nvlink.kind: none", "pcie.sockets: 2", "network.gbps: 200"}));
  EXPECT_THAT(report::messages_of(system.assumptions),
              testing::Not(testing::Contains(testing::HasSubstr("p2p"))));
}

TEST(SystemFile, ChangesAGpuAndCutsBackWhatItCannotDo) {
  const ClusterTopology system =
      formats::parse_system_file(
          "gpu: {like: a100-sxm-80gb, memory_gb: 40, bf16_tflops: 300}\npcie: {generation: 5}", "a")
          .topology;
  EXPECT_EQ(system.spec->gpu.memory, 40 * gib);
  EXPECT_EQ(system.spec->gpu.bf16_tflops, 300);
  EXPECT_EQ(system.spec->pcie.generation, 4);
  EXPECT_THAT(report::messages_of(system.assumptions),
              testing::Contains(testing::HasSubstr("pcie.generation: 4")));
  EXPECT_EQ(formats::parse_system_file(formats::system_file_text({system}), "b").topology.spec->gpu.memory,
            40 * gib);
}

TEST(SystemFile, KnowsVendorsNamesForGpus) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"NVIDIA H200 NVL 141GB HBM3e", "h200-nvl"},
      {"H200 PCIe", "h200-nvl"},
      {"NVIDIA HGX H100", "h100-sxm"},
      {"NVIDIA H100 80GB HBM3", "h100-sxm"},
      {"NVIDIA H100 PCIe 80 GB", "h100-pcie"},
      {"H100 94GB", "h100-nvl"},
      {"A100-SXM4-40GB", "a100-sxm-40gb"},
      {"NVIDIA A100 PCIe", "a100-pcie"},
      {"B200 SXM6 192GB", "b200"},
      {"GeForce RTX5090", "rtx-5090"},
      {"NVIDIA DGX Spark", "gb10"},
      {"NVIDIA RTX 6000 Ada Generation", "rtx-6000-ada"},
      {"NVIDIA RTX PRO 6000 Blackwell Server Edition", "rtx-pro-6000"},
      {"RTX PRO 6000 Blackwell Workstation Edition", "rtx-pro-6000-workstation"},
      {"RTX PRO 6000 Blackwell Max-Q Workstation Edition", "rtx-pro-6000-max-q"}};
  for (const auto& [quoted, name] : cases)
    EXPECT_EQ(formats::parse_system_file("gpu: " + quoted, "q").topology.spec->gpu.name, name) << quoted;
}

TEST(SystemFile, ReadsValuesAsAQuotePrintsThem) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"price: $620,000", "price: USD620000.00"},
      {"price: €620.000,50", "price: EUR620000.50"},
      {"price: 1 234 567 usd", "price: USD1234567.00"},
      {"price: CHF 620'000", "price: CHF620000.00"},
      {"price: $620k CAD", "price: CAD620000.00"},
      {"price: 1,2 million", "price: 1200000.00"},
      {"price: 6.2e5", "price: 620000.00"},
      {"nodes: 2.0", "nodes: 2\n"},
      {"nvlink: true", "kind: bridge, domain: 4"},
      {"nvlink: No", "nvlink: none"},
      {"nvlink: {kind: NVLink Bridge, domain: 2-way}", "kind: bridge, domain: 2"},
      {"pcie: {generation: Gen4, lanes: x8, cpu: Xeon Platinum 8480+}",
       "generation: 4, lanes: 8, sockets: 2, cpu: intel"},
      {"pcie: {cpu: 2x AMD EPYC 7H12}", "generation: 4, lanes: 16, sockets: 2, cpu: amd"},
      {"pcie: {cpu: EPYC 9575F, numa_per_socket: NPS4}", "memory_gbs: 576, numa_per_socket: 4}"},
      {"pcie: {cpu: Xeon Gold 6248R}", "generation: 3"},
      {"pcie: {cpu: Xeon Gold 6248R, generation: 4}", "generation: 4"},
      {"pcie: {cpu: AMD Ryzen Threadripper PRO 7955WX}", "memory_gbs: 332.8}"},
      {"pcie: {cpu: Ryzen 9 7950X}", "memory_gbs: 83.2}"},
      {"pcie: {cpu: EPYC Genoa, memory_gbs: 230 GB/s}", "memory_gbs: 230}"},
      {"pcie: {cpu: Xeon E5-2680}", "p2p: default}"},
      {"network: {fabric: Slingshot}", "slingshot, nics_per_node: 1, gbps: 200"},
      {"network: {nodes_per_leaf: 16, oversubscription: '3:1'}", "nodes_per_leaf: 16, oversubscription: 3}"},
      {"pcie: {generation: PCIe 4.0}", "generation: 4"},
      {"network: {fabric: HDR IB, nics_per_node: 4x, gbps: 100 Gb/s}",
       "infiniband, nics_per_node: 4, gbps: 100"},
      {"network: {fabric: Ethernet (RoCEv2), gbps: 2.5GbE}", "roce, nics_per_node: 1, gbps: 2.5"}};
  for (const auto& [line, expected] : cases) {
    EXPECT_THAT(formats::system_file_text(
                    formats::parse_system_file("gpu: h200-nvl\ngpus_per_node: 8\n" + line, "q")),
                testing::HasSubstr(expected));
  }
  const ClusterTopology changed =
      formats::parse_system_file("gpu:\n like: H100 SXM\n memory_gbs: 2.4 TB/s\n bf16_tflops: 1,979 TFLOPS",
                                 "q")
          .topology;
  EXPECT_THAT(report::messages_of(
                  formats::parse_system_file("{gpu: b200, network: {gbps: 3200}}", "q").topology.assumptions),
              testing::Contains(testing::HasSubstr("not the node's total")));
  EXPECT_DOUBLE_EQ(changed.spec->gpu.memory_bandwidth.gbs(), 2400);
  EXPECT_THAT(report::messages_of(changed.assumptions),
              testing::Contains(testing::HasSubstr("1979 is the dense rate")));
}

TEST(SystemFile, SpreadsNvlinkOverTheHostsOfARack) {
  const auto nvlink_of = [](const std::string& text) {
    return formats::parse_system_file(text, "q").topology.spec.value().nvlink;
  };
  const Nvlink rack{.kind = NvlinkKind::nvswitch, .domain = 4, .links = 18, .nodes = 18};
  EXPECT_EQ(nvlink_of("{gpu: gb200, gpus_per_node: 4, nodes: 18}"), rack);
  EXPECT_EQ(nvlink_of("{gpu: gb200, gpus_per_node: 4, nodes: 36, nvlink: {kind: switch, domain: 72}}"), rack);
  EXPECT_EQ(nvlink_of("{gpu: gb200, nodes: 2, nvlink: {domain: 4}}").nodes, 1);
  EXPECT_EQ(nvlink_of("{gpu: a100-sxm, gpus_per_node: 4, nodes: 2, nvlink: {domain: 8}}").nodes, 1);
  EXPECT_EQ(nvlink_of("gpu: gh200").kind, NvlinkKind::bridge);
}

TEST(SystemFile, EveryCatalogServerReadsBackAsWritten) {
  for (const auto name : cluster::catalog_names("servers")) {
    ClusterTopology system =
        formats::parse_system_file(cluster::require_in_catalog("servers", name, "server").text,
                                   std::string(name))
            .topology;
    EXPECT_THAT(report::messages_of(system.assumptions), testing::IsEmpty()) << name;
    system.name += ": \"#1\"";
    const std::string text = formats::system_file_text({system});
    EXPECT_TRUE(formats::looks_like_system_file(text));
    const ClusterTopology again = formats::parse_system_file(text, "again").topology;
    EXPECT_EQ(cluster::hardware_of(again), cluster::hardware_of(system));
    EXPECT_EQ(formats::system_file_text({again}), text);
  }
  EXPECT_FALSE(formats::looks_like_system_file("name,collective,ranks,bytes,time_us\n"));
  EXPECT_FALSE(formats::looks_like_system_file("# nThread 1\n[1,0]<stdout>: 8 2 float\n"));
}

TEST(SystemFile, NamesTheLineAndTheCause) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i)
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  const std::vector<std::pair<std::string, const char*>> cases{
      {"", "q.yaml is empty"},
      {"nodes: 2", "'gpu' is missing"},
      {"gpu: h200-nv", "q.yaml:1: gpu: unknown GPU 'h200-nv'; did you mean 'h200-nvl'"},
      {"gpu: NVIDIA H200", "h200-nvl or h200-sxm"},
      {"gpu: H100 SXM5 94GB", "did you mean 'h100-sxm'"},
      {"gpu: RTX 3090 Ti", "unknown GPU"},
      {"gpu: H30", "unknown GPU 'H30'. `busgauge catalog gpus`"},
      {"gpu: AMD Instinct MI300X 192GB", "192GB'. `busgauge catalog gpus`"},
      {"gpu: gb200\nnvlink: {kind: switch, domain: 70}", "not a whole number of nodes"},
      {"gpu: l40s\nnetwork: {oversubscription: 0.5}", "not between"},
      {"gpu: 8x L40S", "unknown GPU"},
      {"gpu: l40s\nprice: 620.000", "thousands or as a fraction"},
      {"gpu: l40s\nprice: -$5", "not a price"},
      {"gpu: l40s\nprice: 1,20,0", "not a price"},
      {"gpu: l40s\nprice: 500 each", "not a price"},
      {"gpu: l40s\npcie: Gen5", "generation, lanes"},
      {"gpu: l40s\npcie: {lanes: Gen4}", "pcie.lanes"},
      {"gpu: l40s\npcie: {lanes: 12}", "8 or 16 lanes"},
      {"gpu: l40s\nnetwork: {gbps: 400GB/s}", "give gigabits"},
      {"gpu: l40s\nnetwork: {gbps: 2 x 400G}", "not a number of Gb/s"},
      {"gpu: l40s\nnetwork: {fabric: Ethernet}", "say which"},
      {"gpu: l40s\nnetwork: {fabric: without RoCE, gbps: 25}", "unknown value"},
      {"gpu: l40s\nnetwork: {fabric: EDR InfiniBand}", "'gbps'"},
      {"gpu: h200-nvl\nnvlink: 2-way bridge", "domain: 4}"},
      {"gpu: l40s\npcie:\n\tlanes: 8", "not tabs"},
      {"{\"gpu\": \"l40s\"\n \"nodes\": 2}", "not valid JSON"},
      {"gpu: l40s\npcie:\n  lane: 8", "q.yaml:3: pcie.lane: unknown key 'lane'; did you mean 'lanes'"},
      {"gpu: l40s\nnodes: 0", "q.yaml:2: nodes: '0'"},
      {"gpu: l40s\nnodes: [2]", "a single value"},
      {"gpu: l40s\nprice: nan", "q.yaml:2: price"},
      {"gpu: l40s\nnetwork: {gbps: 400000}", "not between"},
      {"gpu: b200\nnodes: 1000000", "more than 1048576 GPUs"},
      {"gpu: l40s\ngpu: b200", "q.yaml:2: 'gpu' is given twice"},
      {"gpu: l40s\nnvlink: bridge", "has no NVLink"},
      {"gpu: h100-nvl\ngpus_per_node: 4\nnvlink: {domain: 4}", "at most 2"},
      {"gpu: h200-nvl\ngpus_per_node: 2\nnvlink: {domain: 4}", "larger than the node"},
      {"gpu: h200-nvl\ngpus_per_node: 8\nnvlink: switch", "no switch"},
      {"gpu: l40s\n---\ngpu: b200", "a second document"},
      {"gpu: {like: l40s\nnodes: [", "not valid YAML"},
      {"gpu: &self [*self]", "an alias refers"},
      {"gpu: " + std::string(100, '[') + std::string(100, ']'), "levels deep"},
      {bomb, "more than 400000 values"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { formats::parse_system_file(each.first, "q.yaml"); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(each.second)));
  }
}

TEST(YamlReader, MergesAMapUnderItsOwnKeys) {
  const formats::YamlValue root =
      formats::parse_yaml("base: &base {a: 1, b: 2}\nown: {<<: *base, b: 3}", "f");
  EXPECT_EQ(root.require("own").require("a").text(), "1");
  EXPECT_EQ(root.require("own").require("b").text(), "3");
}

}  // namespace
}  // namespace busgauge

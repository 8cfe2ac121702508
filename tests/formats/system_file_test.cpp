#include "formats/system_file.hpp"

#include <gmock/gmock.h>

#include "core/error.hpp"
#include "model/catalog.hpp"

namespace busgauge {
namespace {

TEST(SystemFile, ListsWhatItAssumed) {
  const System system = parse_system_file(
      "GPU: H200_NVL\r\ngpus-per-node: 8\r\nnodes: 2\r\npcie: {p2p: true}\r\n", "quotes/a.yaml");
  EXPECT_EQ(system.name, "a");
  EXPECT_EQ(system.nvlink.kind, NvlinkKind::none);
  EXPECT_EQ(system.pcie.p2p, P2pMode::on);
  EXPECT_THAT(system.assumed,
              testing::IsSupersetOf({"nvlink.kind: none", "pcie.sockets: 2", "network.gbps: 200"}));
  EXPECT_THAT(system.assumed, testing::Not(testing::Contains(testing::HasSubstr("p2p"))));
}

TEST(SystemFile, ChangesAGpuAndCutsBackWhatItCannotDo) {
  const System system = parse_system_file(
      "gpu: {like: a100-sxm-80gb, memory_gb: 40, bf16_tflops: 300}\npcie: {generation: 5}", "a");
  EXPECT_EQ(system.gpu.memory, 40 * gib);
  EXPECT_EQ(system.gpu.bf16_tflops, 300);
  EXPECT_EQ(system.pcie.generation, 4);
  EXPECT_THAT(system.assumed, testing::Contains(testing::HasSubstr("pcie.generation: 4")));
  EXPECT_EQ(parse_system_file(system_file_text(system), "b").gpu.memory, 40 * gib);
}

TEST(SystemFile, EveryCatalogServerReadsBackAsWritten) {
  for (const auto name : catalog_names("servers")) {
    System system = parse_system_file(require_in_catalog("servers", name, "server").text, std::string(name));
    EXPECT_THAT(system.assumed, testing::IsEmpty()) << name;
    system.name += ": \"#1\"";
    const std::string text = system_file_text(system);
    EXPECT_TRUE(looks_like_system_file(text));
    const System again = parse_system_file(text, "again");
    EXPECT_EQ(describe(again), describe(system));
    EXPECT_EQ(system_file_text(again), text);
  }
  EXPECT_FALSE(looks_like_system_file("name,collective,ranks,bytes,time_us\n"));
  EXPECT_FALSE(looks_like_system_file("# nThread 1\n[1,0]<stdout>: 8 2 float\n"));
}

TEST(SystemFile, NamesTheLineAndTheCause) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i)
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  const std::vector<std::pair<std::string, const char*>> cases{
      {"", "q.yaml: expected keys"},
      {"nodes: 2", "'gpu' is missing"},
      {"gpu: h200-nv", "q.yaml:1: gpu: unknown value 'h200-nv'; did you mean 'h200-nvl'"},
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
      {bomb, "more than 100000 values"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { parse_system_file(each.first, "q.yaml"); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(each.second)));
  }
}

TEST(YamlReader, MergesAMapUnderItsOwnKeys) {
  const YamlValue root = parse_yaml("base: &base {a: 1, b: 2}\nown: {<<: *base, b: 3}", "f");
  EXPECT_EQ(root.require("own").require("a").text(), "1");
  EXPECT_EQ(root.require("own").require("b").text(), "3");
}

}  // namespace
}  // namespace busgauge

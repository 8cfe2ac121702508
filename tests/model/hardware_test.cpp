#include <gmock/gmock.h>

#include "cluster/catalog.hpp"
#include "cluster/healthy_topology.hpp"
#include "report/wording/wording.hpp"
#include "support/made_up_runs.hpp"

namespace busgauge::test {
namespace {

TEST(HealthyTopology, IsNotSetByADegradedFirstHost) {
  Node degraded = bridged_h200_node();
  for (Gpu& gpu : degraded.gpus) {
    for (Path& path : gpu.to_gpus) path = {PathKind::sys};
  }
  const auto domain_of = [](std::vector<Node> nodes) {
    return cluster::healthy_topology({.nodes = std::move(nodes)}).value().spec->nvlink.domain;
  };
  EXPECT_EQ(domain_of({degraded, bridged_h200_node()}), 4);
  EXPECT_EQ(domain_of({bridged_h200_node(), degraded, degraded}), 1);
}

TEST(HealthyTopology, ReadsDomainsNicsAndInterleavedPairs) {
  Node node = bridged_h200_node();
  const Nic fast{.link_layer = LinkLayer::roce, .rate = Bandwidth::from_gbps(400)};
  node.nics = {fast, fast, Nic{.link_layer = LinkLayer::ethernet, .rate = Bandwidth::from_gbps(1)}};
  EXPECT_EQ(report::message_of(cluster::hardware_of(cluster::healthy_topology({{node, node}}).value())),
            "2 nodes of 8 x H200 NVL, NVLink bridges of 4, PCIe Gen5 x16, 2 GPUs per switch, 2 sockets, 2 x "
            "400 Gb/s RoCE");
  const Node board = node_wired_by("NVIDIA H200", 8, [](int, int) { return Path{PathKind::nvlink, 18}; });
  EXPECT_EQ(cluster::healthy_topology({{board}}).value().spec->nvlink.kind, NvlinkKind::nvswitch);
  const Node pairs = node_wired_by("A100", 4, [](int a, int b) {
    return a % 2 == b % 2 ? Path{PathKind::nvlink, 12} : Path{PathKind::node};
  });
  EXPECT_THAT(cluster::spec_numbers_of(pairs), testing::ElementsAre(0, 2, 1, 3));
  EXPECT_FALSE(cluster::healthy_topology({{pairs}}));
}

TEST(GpuCatalog, KnowsTheDriversNames) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"NVIDIA H200", "h200-sxm"},
      {"NVIDIA H200 NVL", "h200-nvl"},
      {"NVIDIA H100 80GB HBM3", "h100-sxm"},
      {"A100-SXM4-40GB", "a100-sxm-40gb"},
      {"NVIDIA A100 80GB PCIe", "a100-pcie"},
      {"NVIDIA A10G", "a10g"},
      {"NVIDIA RTX PRO 6000 Blackwell Server Edition", "rtx-pro-6000"},
      {"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "rtx-pro-6000-max-q"},
      {"NVIDIA GB200", "gb200"},
      {"NVIDIA GH200 120GB", "gh200"},
      {"NVIDIA H20", "h20"},
      {"Tesla T4", "t4"},
      {"Tesla V100-SXM2-16GB", "v100-sxm-16gb"},
      {"NVIDIA GB400", ""},
      {"NVIDIA H100 80GB HBM3 MIG 1g.10gb", ""}};
  for (const auto& [driver, name] : cases)
    EXPECT_EQ(cluster::gpu_from_driver_name(driver).value_or(GpuSpec{}).name, name) << driver;
}

}  // namespace
}  // namespace busgauge::test

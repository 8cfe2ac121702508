#include "measure/discovery.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "core/topology_json.hpp"
#include "support/process.hpp"

namespace busgauge::test {
namespace {

class DiscoveryTest : public testing::Test {
 protected:
  using Files = std::map<std::string, std::string>;

  const std::filesystem::path& root() const { return scratch_.path(); }

  void put(const std::filesystem::path& folder, const Files& files) const {
    std::filesystem::create_directories(root() / folder);
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories((root() / folder / name).parent_path());
      std::ofstream(root() / folder / name) << text << '\n';
    }
  }

  void link(const std::filesystem::path& from, const std::filesystem::path& to) const {
    std::filesystem::create_directories((root() / from).parent_path());
    std::filesystem::create_directory_symlink(root() / to, root() / from);
  }

  // `chain` runs from the root complex to the device.
  Gpu plug(const std::filesystem::path& chain, const Files& files) const {
    put("sys/devices" / chain, files);
    link("sys/bus/pci/devices" / chain.filename(), "sys/devices" / chain);
    return {.bus_id = chain.filename(), .nvlinks = 0};
  }

 private:
  Scratch scratch_;
};

TEST_F(DiscoveryTest, FindsThePathsThroughThePcieTree) {
  const std::string top = "pci0000:00/0000:00:01.0/0000:01:00.0/";
  const Files first{{"numa_node", "0"}};
  std::vector<Gpu> gpus{plug(top + "0000:02:00.0/0000:03:00.0", first),
                        plug(top + "0000:02:01.0/0000:04:00.0", first),
                        plug(top + "0000:02:02.0/0000:05:00.0/0000:06:00.0/0000:07:00.0", first),
                        plug("pci0000:00/0000:00:02.0/0000:10:00.0", first),
                        plug("pci0000:40/0000:40:01.0/0000:41:00.0", first),
                        plug("pci0000:80/0000:80:01.0/0000:81:00.0", {{"numa_node", "1"}}),
                        plug("pci0000:c0/0000:c0:01.0/0000:c1:00.0", {{"numa_node", "-1"}}),
                        {.bus_id = "0000:ff:00.0", .nvlinks = 0}};
  put("proc", {{"cpuinfo", "processor : 0\nvendor_id : GenuineIntel"}});
  const Node node = measure::discover_node("a", gpus, root());
  EXPECT_EQ(Json(node.gpus[0])["to_gpus"], "X PIX PXB PHB NODE SYS unknown unknown");
  EXPECT_EQ(node.cpu_vendor, CpuVendor::intel);
  EXPECT_EQ(node.gpus[0].pcie_switch, node.gpus[1].pcie_switch);
  EXPECT_TRUE(node.nvlinks_known);

  gpus[0].to_gpus = {{}, {PathKind::nvlink, 12}};
  gpus[7].nvlinks.reset();
  const Node bridged = measure::discover_node("a", gpus, root());
  EXPECT_EQ(format_path(path_between(bridged, 0, 1)), "NV12");
  EXPECT_FALSE(bridged.nvlinks_known);
}

TEST_F(DiscoveryTest, ReadsRdmaPortsAndTheirCounters) {
  const std::string slot = "pci0000:00/0000:00:01.0";
  put("sys/devices/" + slot, {{"max_link_speed", "16.0 GT/s PCIe"}, {"max_link_width", "16"}});
  plug(slot + "/0000:01:00.0", {{"current_link_speed", "16.0 GT/s PCIe"},
                                {"current_link_width", "8"},
                                {"max_link_speed", "32.0 GT/s PCIe"},
                                {"max_link_width", "16"}});
  put("sys/class/infiniband/mlx5_2/ports/1", {{"link_layer", "Ethernet"},
                                              {"state", "4: ACTIVE"},
                                              {"rate", "200 Gb/sec (4X HDR)"},
                                              {"gids/0", "fe80:0000:0000:0000:0000:0000:0000:0000"},
                                              {"gids/3", "0000:0000:0000:0000:0000:ffff:c612:0001"},
                                              {"gid_attrs/types/3", "RoCE v2"},
                                              {"gid_attrs/ndevs/3", "eth2"},
                                              {"counters/port_xmit_data", "12345678901"},
                                              {"hw_counters/lifespan", "12"}});
  link("sys/class/infiniband/mlx5_2/device", "sys/bus/pci/devices/0000:01:00.0");
  put("sys/class/infiniband/mlx5_10/ports/2", {{"link_layer", "InfiniBand"}, {"state", "1: DOWN"}});
  put("sys/class/infiniband/odd0/ports/1", {});
  put("sys/class/net/eth2", {{"mtu", "9000"}});
  EXPECT_EQ(Json(measure::discover_nics(root())), Json::parse(R"([
      {"name": "mlx5_2", "interface": "eth2", "bus_id": "0000:01:00.0",
       "pcie": {"generation": 4, "width": 8, "max_generation": 4, "max_width": 16}, "link_layer": "roce", "active": true,
       "rate": 25.0, "mtu": 9000, "gids": [{"index": 3, "address": "0000:0000:0000:0000:0000:ffff:c612:0001", "type": "RoCE v2"}]},
      {"name": "mlx5_10:2", "link_layer": "infiniband", "active": false}, {"name": "odd0"}])"));
  EXPECT_THAT(
      measure::read_rdma_counters("a", root()),
      testing::ElementsAre(testing::FieldsAre("a", "mlx5_2", "port_xmit_data", 12345678901U, 12345678901U)));
}

TEST_F(DiscoveryTest, KnowsAnArmGuestByItsFirmware) {
  const auto is_guest = [&](const std::string& vendor, const std::string& product) {
    put("sys/class/dmi/id", {{"sys_vendor", vendor}, {"product_name", product}});
    return measure::discover_node("a", {}, root()).virtual_machine;
  };
  EXPECT_EQ(is_guest("Microsoft Corporation", "Virtual Machine"), true);
  EXPECT_EQ(is_guest("Amazon EC2", "g5g.16xlarge"), true);
  EXPECT_EQ(is_guest("Amazon EC2", "g5g.metal"), false);
  EXPECT_EQ(is_guest("NVIDIA", "GB200 NVL"), false);
}

TEST_F(DiscoveryTest, SeesNicsAndCliquesAsNcclsSettingsDo) {
  std::vector<Gpu> gpus{plug("pci0001:00/0001:00:00.0", {{"numa_node", "-1"}})};
  gpus[0].nvlink_clique = "ab.7";
  put("sys/devices/system/node", {{"online", "0-8"}, {"has_cpu", "0"}});  // as on a GH200
  for (const auto& [name, rate] : Files{{"0", "400"}, {"1", "400"}, {"2", "100"}}) {
    const std::string device = "sys/class/infiniband/mlx5_" + name;
    put(device + "/ports/1", {{"link_layer", "InfiniBand"}, {"state", "4: ACTIVE"}, {"rate", rate}});
    link(device + "/device",
         "sys/bus/pci/devices/" + plug(fmt::format("pci010{0}:00/010{0}:00:00.0", name), {}).bus_id);
  }
  put("", {{"topo.xml", R"(<system version="1"><cpu numaid="0"><pci busid="ffff:ff:01.0" class="0x060400">
      <pci busid="0001:00:00.0" class="0x030200"/><pci busid="0101:00:00.0" class="0x020700"/></pci></cpu></system>)"}});
  const auto under = [&](const Environment& settings) {
    return measure::discover_node("a", gpus, root(), settings);
  };
  EXPECT_EQ(under({}).gpus[0].numa_node, 0);
  EXPECT_THAT(nearest_nics(under({}), 0), testing::ElementsAre(0, 1));
  EXPECT_THAT(nearest_nics(under({{"NCCL_IB_HCA", "^mlx5_0,mlx5_1"}}), 0), testing::ElementsAre(2));
  EXPECT_EQ(Json(under({{"NCCL_TOPO_FILE", root() / "topo.xml"}}).gpus[0])["to_nics"], "NODE PIX NODE");
  EXPECT_EQ(under({}).nvlink_clique, "ab.7");
  EXPECT_EQ(under({{"NCCL_MNNVL_CLIQUE_ID", "2"}}).nvlink_clique, "ab.2");
  EXPECT_EQ(under({{"NCCL_MNNVL_ENABLE", "0"}}).nvlink_clique, "");
}

TEST_F(DiscoveryTest, WithoutRdmaListsThePhysicalInterfaces) {
  EXPECT_EQ(measure::discover_node("a", {}, root()), (Node{.host = "a", .virtual_machine = false}));
  put("sys/class/net/docker0", {{"operstate", "up"}});
  put("sys/class/net/eth0",
      {{"operstate", "up"}, {"speed", "-1"}, {"mtu", "1500"}, {"device/vendor", "0x8086"}});
  EXPECT_EQ(
      Json(measure::discover_nics(root())),
      Json::parse(
          R"([{"name": "eth0", "interface": "eth0", "link_layer": "ethernet", "active": true, "mtu": 1500}])"));
}

}  // namespace
}  // namespace busgauge::test

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <cmath>

#include "cluster/catalog.hpp"
#include "core/error.hpp"
#include "model/collective/algorithms.hpp"
#include "model/expectation.hpp"
#include "support/made_up_runs.hpp"

namespace busgauge::test {
namespace {

TEST(CostModel, TakesThePathThatNcclWould) {
  struct PathCase {
    std::string system;
    cluster::GroupShape shape;
    model::LinkKind limit;
  };
  const std::string pro = "gpu: rtx-pro-6000, gpus_per_node: 8, ";
  const std::vector<PathCase> cases{
      {pro + "pcie: {cpu: amd}", {1, {0, 1}}, model::LinkKind::root_complex},
      {pro + "pcie: {cpu: intel}", {1, {0, 1}}, model::LinkKind::host_memory},
      {pro + "pcie: {cpu: amd}", {1, {0, 1, 2}}, model::LinkKind::host_memory},
      {pro + "pcie: {p2p: on}", {1, {0, 1, 4, 5}}, model::LinkKind::sockets},
      {pro + "pcie: {gpus_per_switch: 4}", {1, {0, 1, 2, 3}}, model::LinkKind::pcie_switch},
      {pro + "pcie: {gpus_per_switch: 4}", {1, {2, 3, 4, 5}}, model::LinkKind::host_memory_sockets},
      {pro + "pcie: {gpus_per_switch: 4, p2p: off}", {1, {0, 1}}, model::LinkKind::host_memory},
      {"gpu: rtx-5090, gpus_per_node: 2", {1, {0, 1}}, model::LinkKind::host_memory},
      {"gpu: h100-nvl, gpus_per_node: 4, nvlink: bridge", {1, {2, 3}}, model::LinkKind::bridge},
      {"gpu: h100-nvl, gpus_per_node: 4, nvlink: bridge", {1, {1, 2}}, model::LinkKind::root_complex},
      {"gpu: b200", {1, {0, 7}}, model::LinkKind::nvswitch},
      {"gpu: h100-sxm, nodes: 4", {4, {0}}, model::LinkKind::rdma},
      {"gpu: gb10, nodes: 2, network: {gpudirect: true}", {2, {0}}, model::LinkKind::staged_rdma},
      {"gpu: h100-sxm, nodes: 2, network: {fabric: tcp}", {2, {0, 1}}, model::LinkKind::tcp},
      {pro + "nodes: 2, network: {nics_per_node: 4, gbps: 400}",
       {2, first_numbers(8)},
       model::LinkKind::host_memory_sockets},
  };
  for (const auto& [system, shape, limit] : cases) {
    EXPECT_EQ(model::modelled_curve(spec_of(system), Collective::all_gather, shape)(gib).limited_by,
              name_of(limit))
        << system;
  }
}

TEST(CostModel, MatchesThePublishedH200NvlFigures) {
  const NodeSpec system =
      spec_of("gpu: h200-nvl, gpus_per_node: 8, nvlink: {kind: bridge, domain: 4}, pcie: {cpu: intel}");
  const auto bus = [&](const std::vector<int>& gpus) {
    return large_bus_gbs(model::modelled_curve(system, Collective::all_reduce, {1, gpus}),
                         Collective::all_reduce, 4, 512 * mib);
  };
  EXPECT_NEAR(bus({0, 1, 2, 3}), 333, 0.15 * 333);
  EXPECT_NEAR(bus({0, 1, 4, 5}), 30, 0.15 * 30);
}

TEST(CostModel, SplitsAMeshButNotASwitchAndSharesNicsAmongGroups) {
  const auto rate = [](const std::string& system, const cluster::GroupShape& shape) {
    const model::Links links = model::links_of(spec_of(system), shape, model::fitted_constants());
    return (links.network ? links.network : links.nvlink).value_or(model::Link{}).datasheet.gbs();
  };
  EXPECT_DOUBLE_EQ(rate("gpu: h200-nvl, gpus_per_node: 4, nvlink: bridge", {1, {0, 1}}), 150);
  EXPECT_DOUBLE_EQ(rate("gpu: h200-sxm", {1, {0, 1}}), 450);
  const std::string two_nics = "gpu: h100-sxm, nodes: 2, network: {nics_per_node: 2, gbps: 400}";
  EXPECT_DOUBLE_EQ(rate(two_nics, {2, {0}, 1}), 50);
  EXPECT_DOUBLE_EQ(rate(two_nics, {2, {0}, 8}), 12.5);
}

TEST(CostModel, ChoosesTheAlgorithm) {
  const ClusterTopology system = system_of("gpu: h100-sxm, nodes: 64");
  const auto algorithm = [&](int ranks, Bytes bytes) {
    return model::modelled_curve(*system.spec, Collective::all_reduce, cluster::packed_shape(ranks, 8))(bytes)
        .algorithm;
  };
  EXPECT_EQ(algorithm(4, gib), "ring");
  EXPECT_EQ(algorithm(8, gib), "NVLS");
  EXPECT_EQ(algorithm(16, 8 * gib), "NVLS tree");
  EXPECT_EQ(algorithm(512, kib), "tree");
  EXPECT_EQ(model::modelled_curve(*system.spec, Collective::all_gather, {64, {0}})(mib).algorithm, "PAT");
  EXPECT_EQ(model::modelled_curve(*system.spec, Collective::all_gather, {64, {0}})(gib).algorithm, "ring");
  EXPECT_THROW(model::modelled_curve(spec_of("gpu: h100-sxm"), Collective::all_reduce, {2, {0}}), InputError);
}

TEST(CostModel, UsesLl128OnlyWhereNcclAllowsIt) {
  const auto protocols = [](const std::string& system, int ranks) {
    const model::ModelledCurve curve =
        model::modelled_curve(spec_of(system), Collective::all_gather, cluster::packed_shape(ranks, 8));
    std::vector<std::string_view> used;
    for (Bytes bytes = kib; bytes <= 16 * gib; bytes *= 2) {
      if (used.empty() || used.back() != curve(bytes).protocol) used.push_back(curve(bytes).protocol);
    }
    return used;
  };
  EXPECT_THAT(protocols("gpu: h100-sxm, nodes: 2", 16), testing::ElementsAre("LL", "LL128", "Simple"));
  EXPECT_THAT(protocols("gpu: h100-sxm, nodes: 2, network: {gpudirect: false}", 16),
              testing::ElementsAre("LL", "Simple"));
  EXPECT_THAT(protocols("gpu: l40s, gpus_per_node: 8", 8), testing::ElementsAre("LL", "Simple"));
}

double bus_gbs_on(const std::string& system, Collective collective, const cluster::GroupShape& shape,
                  Bytes bytes = 8 * gib) {
  return large_bus_gbs(model::modelled_curve(spec_of(system), collective, shape), collective, shape.ranks(),
                       bytes);
}

// Pass marks are shares of these. The figures are those that the machines' vendors and owners publish.
TEST(CostModel, LevelsOffWhereHealthyMachinesDo) {
  struct Plateau {
    std::string system;
    int ranks;
    double bus_gbs;
  };
  const std::vector<Plateau> plateaus{{"gpu: a100-sxm", 8, 235},
                                      {"gpu: h100-sxm", 8, 480},
                                      {"gpu: a100-sxm, nodes: 2", 16, 187},
                                      {"gpu: h200-sxm, nodes: 2", 16, 472},
                                      {"gpu: b200, nodes: 2", 16, 684},
                                      {"gpu: gb200, nodes: 18", 72, 835},
                                      {"gpu: gh200, nodes: 16, network: {fabric: slingshot}", 64, 92}};
  for (const auto& [system, ranks, bus_gbs] : plateaus) {
    const cluster::GroupShape shape = cluster::packed_shape(ranks, spec_of(system).gpus_per_node);
    EXPECT_NEAR(bus_gbs_on(system, Collective::all_reduce, shape) / bus_gbs, 1, 0.1) << system;
  }
}

TEST(CostModel, UsesTheNetworkOnlyBetweenRacks) {
  const NodeSpec racks = spec_of("gpu: gb200, nodes: 36");
  const auto links = [&](const cluster::GroupShape& shape) {
    return model::links_of(racks, shape, model::fitted_constants());
  };
  EXPECT_FALSE(links({18, {0, 1, 2, 3}}).network);
  EXPECT_TRUE(links({2, {0}}).nvlink);
  EXPECT_EQ(links({36, {0, 1, 2, 3}}).nodes, 2);
  EXPECT_FALSE(links({.nodes = 2, .local_gpus = {0}, .node_stride = 18}).nvlink);
  // One tray of the second rack has four NICs for every ring.
  EXPECT_DOUBLE_EQ(links({19, {0, 1, 2, 3}}).network.value_or(model::Link{}).datasheet.gbs(), 200);
}

TEST(CostModel, OversubscriptionSlowsAnAllToAllButNotARing) {
  const std::string full = "gpu: h100-sxm, nodes: 64";
  const std::string thin = full + ", network: {nodes_per_leaf: 8, oversubscription: 4}";
  const auto share = [&](Collective collective, const cluster::GroupShape& shape) {
    return bus_gbs_on(thin, collective, shape, 64 * gib) / bus_gbs_on(full, collective, shape, 64 * gib);
  };
  const std::vector<int> gpus = first_numbers(8);
  EXPECT_NEAR(share(Collective::all_to_all, {64, gpus}), 0.25 * 63 / 56, 0.02);
  EXPECT_DOUBLE_EQ(share(Collective::all_to_all, {8, gpus}), 1);
  EXPECT_DOUBLE_EQ(share(Collective::all_gather, {64, gpus}), 1);
  // Eight interleaved rings all leave every leaf.
  EXPECT_NEAR(share(Collective::all_gather, {.nodes = 8, .local_gpus = gpus, .node_stride = 8}), 0.28, 0.04);
}

TEST(CostModel, NarrowsThePcieRangeByWhatAQuoteSays) {
  const auto on = [](const std::string& pcie) {
    return model::modelled_curve(spec_of("gpu: rtx-5090, gpus_per_node: 4, pcie: {" + pcie + "}"),
                                 Collective::all_reduce, {1, first_numbers(4)})(gib);
  };
  const auto width = [&](const std::string& pcie) { return on(pcie).high / on(pcie).low; };
  EXPECT_LT(1.5 * width("cpu: EPYC 9554"), width("cpu: amd"));
  EXPECT_LT(1.5 * width("cpu: EPYC 7542, numa_per_socket: 4"), width("cpu: EPYC 7542, numa_per_socket: 1"));
  EXPECT_GT(on("cpu: EPYC 7542").time, 1.4 * on("cpu: EPYC 9554").time) << "Gen4 slots";
  EXPECT_GT(on("cpu: Ryzen 9 7950X").time, 2 * on("cpu: EPYC 9554").time) << "two memory channels";
}

int any_below(int bound) { return *rc::gen::resize(100, rc::gen::inRange(0, bound)); }

struct RandomCase {
  NodeSpec system;
  cluster::GroupShape shape;
  Collective collective;
  Bytes bytes;

  model::Estimate estimate() const { return model::modelled_curve(system, collective, shape)(bytes); }
};

RandomCase random_cost_case() {
  const auto names = cluster::catalog_names("gpus");
  NodeSpec system{.gpu = cluster::catalog_gpu(names[any_below(static_cast<int>(names.size()))]),
                  .gpus_per_node = 8};
  if (system.gpu.nvlinks > 0 && any_below(3) > 0) {
    system.nvlink = {any_below(2) == 0 ? NvlinkKind::bridge : NvlinkKind::nvswitch, 2 << any_below(3),
                     system.gpu.nvlinks};
  }
  system.pcie = {3 + any_below(3), 4 << any_below(3),
                 1 + any_below(2), static_cast<CpuVendor>(any_below(3)),
                 any_below(5),     static_cast<P2pMode>(any_below(3))};
  system.network = Network{static_cast<LinkLayer>(any_below(7)), 1 + any_below(16), 1.0 + any_below(800),
                           any_below(2) == 0};
  cluster::GroupShape shape{.nodes = any_below(2) == 0 ? 1 : 2 << any_below(10)};
  const int mask = 1 + any_below(255);
  for (int gpu = 0; gpu < 8; ++gpu) {
    if ((mask >> gpu & 1) != 0) shape.local_gpus.push_back(gpu);
  }
  shape.groups_per_node = 1 + any_below(8 / static_cast<int>(shape.local_gpus.size()));
  if (shape.ranks() == 1) shape.nodes = 2;
  return {system, shape, static_cast<Collective>(any_below(7)),
          static_cast<Bytes>(std::exp2(any_below(3600) / 100.0))};
}

// rc::check draws 100 cases.
void check_many_cost_cases(void (*property)(const RandomCase&)) {
  EXPECT_TRUE(rc::check([property] {
    for (int i = 0; i < 10; ++i) property(random_cost_case());
  }));
}

TEST(CostModelProperty, MoreBytesNeverTakeLessTime) {
  check_many_cost_cases([](const RandomCase& smaller) {
    RandomCase larger = smaller;
    larger.bytes += Bytes{1} << any_below(32);
    const model::Estimate a = smaller.estimate();
    const model::Estimate b = larger.estimate();
    RC_ASSERT(a.low.count() > 0 && a.low <= a.time && a.time <= a.high && std::isfinite(a.high.count()));
    RC_ASSERT(a.time <= b.time && a.low <= b.low && a.high <= b.high);
  });
}

TEST(CostModelProperty, AFasterLinkIsNeverSlower) {
  check_many_cost_cases([](const RandomCase& slower) {
    std::vector faster(5, slower);
    faster[0].system.pcie.generation += 1;
    faster[1].system.pcie.lanes *= 2;
    faster[2].system.gpu.nvlink_rate = slower.system.gpu.nvlink_rate * 1.5;
    Network network = slower.system.network.value_or(Network{});
    faster[3].system.network =
        Network{network.fabric, network.nics_per_node, network.gbps * 1.5, network.gpudirect};
    network.nics_per_node += 1;
    faster[4].system.network = network;
    for (const RandomCase& each : faster)
      RC_ASSERT(each.estimate().time <= slower.estimate().time * (1 + 1e-12));
  });
}

// Whatever the algorithm, a GPU must receive what it lacks, and so must a node. The rates are the
// datasheets'.
TEST(CostModelProperty, NoLinkCarriesMoreThanItsRate) {
  check_many_cost_cases([](const RandomCase& each) {
    const NodeSpec& system = each.system;
    const double ranks = each.shape.ranks();
    const auto local = static_cast<double>(each.shape.local_gpus.size());
    const bool chunked = traits_of(each.collective).chunked;
    const double seconds_a_gigabyte =
        each.estimate().low.count() * 1e9 / static_cast<double>(each.bytes) * (1 + 1e-9);
    const double slot_gbs = std::ldexp(63.01, system.pcie.generation - 5) * system.pcie.lanes / 16;
    const double nvlink_gbs = system.gpu.nvlink_rate.gbs() * system.nvlink.links;
    const double into_a_gpu = nvlink_gbs + slot_gbs;
    RC_ASSERT((chunked ? (ranks - 1) / ranks : 1) / seconds_a_gigabyte <= into_a_gpu);
    if (each.shape.nodes == 1) return;
    const Network network = system.network.value_or(Network{});
    const double into_a_node = each.shape.groups_per_node * (chunked ? (ranks - local) / ranks : 1);
    RC_ASSERT(into_a_node / seconds_a_gigabyte <= network.nics_per_node * network.gbps / 8);
  });
}

}  // namespace
}  // namespace busgauge::test

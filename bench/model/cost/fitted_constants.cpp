// Written by `busgauge-fit constants`. After each value: where the fit started, and that figure's source.
#include "model/cost/constants.hpp"

const busgauge::CostConstants& busgauge::fitted_constants() {
  // clang-format off
  static constexpr CostConstants fitted{
      .launch_us = 7.04,               // 6.6, NCCL: a ring's base latency, LL
      .tree_efficiency = 0.753,        // 0.78, NCCL: 0.92 x 0.85
      .nvlink_efficiency = 0.816,      // 0.81, NCCL: 20 to 20.6 of 25 GB/s, 40.1 of 50
      .nvls_efficiency = 0.927,        // 0.85, NCCL, for Hopper
      .nvlink_ll_share = 0.354,        // 0.4, NCCL: at most half of an LL packet is data
      .nvlink_ll_hop_us = 0.77,        // 0.6, NCCL
      .nvlink_hop_us = 3.41,           // 1.9, NCCL: LL128
      .nvlink_start_us = 7.13,         // 7.4, NCCL: LL128's base latency less LL's
      .nvlink_fill_us = 30.8,          // 50, estimate
      .ampere_delay = 1.62,            // 1.4, boost clocks: H100 1.98 GHz, A100 1.41
      .blackwell_delay = 1.46,         // 1, NCCL: as Hopper
      .p2p_gbs = 292,                  // 260, NCCL: leaves 48 GB/s of Gen5 x16
      .p2p_sockets_gbs = 65.2,         // 70, owners of 8 x RTX PRO 6000: 22 to 41 GB/s
      .host_memory_gbs = 45.5,         // 50, an NCCL maintainer: 28 GB/s is good on Gen5 (issue 1639)
      .second_path_gain = 0.732,       // 0.7, estimate
      .intel_socket_gain = 0.223,      // 0.4, NCCL: 22 to 40 GB/s between Xeons
      .drain_gbs = 115,                // 150, NCCL: four channels of 36.7 GB/s
      .pcie_ll_share = 0.285,          // 0.4, NCCL: at most half of an LL packet is data
      .pcie_ll_hop_us = 1.21,          // 1, NCCL
      .pcie_hop_us = 4.97,             // 5.7, NCCL: Simple
      .pcie_fill_us = 7.97,            // 5, estimate
      .rdma_efficiency = 0.933,        // 0.95, ib_write_bw: 185 of 200 Gb/s, 392 of 400
      .staging_share = 0.57,           // 0.7, estimate
      .network_ll_share = 0.0632,      // 0.25, NCCL: tree, LL
      .network_ll_hop_us = 11.6,       // 5, NCCL: tree, LL
      .network_hop_us = 21.3,          // 14, NCCL: Simple
      .staging_hop_us = 207,           // 30, estimate
      .efa_hop_us = 34.1,              // 20, estimate
      .relay_hop_us = 11,              // 3, NCCL: a local Simple step across nodes
      .network_fill_us = 69.6,         // 20, estimate
      .nvlink_spread = 1.14,           // 1.15, estimate
      .p2p_spread = 1.29,              // 1.35, estimate
      .host_memory_spread = 1.58,      // 1.6, a range of a factor of two
      .network_spread = 1.37,          // 1.3, estimate
      .latency_spread = 1.47,          // 1.4, estimate
      .network_latency_spread = 2.98,  // 2, estimate
  };
  // clang-format on
  return fitted;
}

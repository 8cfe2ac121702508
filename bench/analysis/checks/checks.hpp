#pragma once

// The checks: pure functions of the gathered facts. causes.cpp ties each to its cause.

#include "analysis/checks/evidence.hpp"
#include "analysis/checks/facts.hpp"

namespace busgauge {

// network_checks.cpp
void check_interface(const JobFacts& job, Evidence& evidence);
void check_host_identity(const JobFacts& job, Evidence& evidence);
void check_interface_mtu(const JobFacts& job, Evidence& evidence);

// roce_checks.cpp
void check_gids(const JobFacts& job, Evidence& evidence);
void check_roce_mtu(const JobFacts& job, Evidence& evidence);

// rdma_checks.cpp
void check_ports(const JobFacts& job, Evidence& evidence);
void check_tcp_fallback(const JobFacts& job, Evidence& evidence);
void check_memlock(const JobFacts& job, Evidence& evidence);
void check_gpudirect(const JobFacts& job, Evidence& evidence);

// host_checks.cpp
void check_shared_memory(const JobFacts& job, Evidence& evidence);
void check_disk(const JobFacts& job, Evidence& evidence);
void check_open_files(const JobFacts& job, Evidence& evidence);
void check_cpu_binding(const JobFacts& job, Evidence& evidence);
void check_leftover_settings(const JobFacts& job, Evidence& evidence);

// link_checks.cpp
void check_acs(const JobFacts& job, Evidence& evidence);
void check_iommu(const JobFacts& job, Evidence& evidence);
void check_peer_copies(const JobFacts& job, Evidence& evidence);
void check_nic_links(const JobFacts& job, Evidence& evidence);
void check_gpu_links(const JobFacts& job, Evidence& evidence);
void check_nvlinks(const JobFacts& job, Evidence& evidence);

// gpu_checks.cpp
void check_fabric_manager(const JobFacts& job, Evidence& evidence);
void check_gpu_assignment(const JobFacts& job, Evidence& evidence);
void check_gpu_availability(const JobFacts& job, Evidence& evidence);

// platform_checks.cpp
void check_blackwell_on_epyc(const JobFacts& job, Evidence& evidence);
void check_geforce(const JobFacts& job, Evidence& evidence);
void check_dgx_spark(const JobFacts& job, Evidence& evidence);

}  // namespace busgauge

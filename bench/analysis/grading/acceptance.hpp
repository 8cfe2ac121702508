#pragma once

// "Is this what was bought?": the machines of a run against the system that should have been delivered.

#include <optional>
#include <vector>

#include "analysis/grading/grade.hpp"

namespace busgauge::analysis {

// Only discovery lists all of a host's GPUs and ports: a log names those that it used.
bool was_discovered(const Run& run);

// A warning for each host with GPUs that should have NVLink and have none: modules, or the odd ones out of a
// domain that holds most of the host. `gpu` stands in where the topology names no GPU.
std::vector<Finding> nvlink_findings(const ClusterTopology& topology, const std::optional<GpuSpec>& gpu = {});

// The same as faults, for the hosts on which the run has not found a link down itself.
std::vector<Finding> nvlink_findings(const Run& run);

// A fault for each way in which hosts have less than `system`, or other parts. What the run does not show
// is not held against them, nor are PCIe and network figures that the system only assumes.
std::vector<Finding> inventory_findings(const Run& run, const ClusterTopology& system);

// The ranks of the largest group that was graded.
int gpus_tested(const Run& run, const Grading& grading, const ClusterTopology& system);

// Warns unless a group of `tested` ranks covers all of `system`, or else measuring less would be a way to
// pass.
std::optional<Finding> coverage_finding(int tested, const ClusterTopology& system);

// Notes GPUs that the hosts showed and no rank used.
std::vector<Finding> idle_gpu_findings(const Run& run);

}  // namespace busgauge::analysis

#include "analysis/grading/acceptance.hpp"
#include "cli/command.hpp"
#include "cluster/catalog.hpp"
#include "cluster/healthy_topology.hpp"
#include "formats/system_file.hpp"
#include "formats/topology_file.hpp"
#include "measure/agreement.hpp"
#include "measure/backends/worker.hpp"
#include "measure/discovery.hpp"
#include "report/render/renderers.hpp"
#include "report/reports.hpp"
#include "report/wording/wording.hpp"
#include "runtime/launch.hpp"

namespace busgauge::cli {
namespace {

ClusterTopology topology_of_this_machine() {
  constexpr Seconds driver_deadline{30};
  std::vector<Gpu> gpus;
  if (measure::machine_has_gpu()) gpus = measure::Worker("", {}, driver_deadline).survey_host().gpus;
  return {.nodes = {measure::discover_node(runtime::detect_launch().host, std::move(gpus), "/",
                                           measure::effective_settings())}};
}

void print_as_system(const ClusterTopology& topology, const std::optional<std::string>& gpu) {
  if (topology.nodes.front().gpus.empty()) throw InputError("--as-system: this topology shows no GPU");
  const std::optional<ClusterTopology> system = cluster::healthy_topology(
      topology, gpu ? std::optional(cluster::gpu_from_quoted_name(*gpu)) : std::nullopt);
  if (!system)
    throw InputError("--as-system: the topology names no GPU of the catalog; give one with --gpu NAME");
  fmt::print("{}", formats::system_file_text({*system}));
  if (!system->assumptions.empty())
    fmt::print("# Assumed, so check: {}\n", fmt::join(report::messages_of(system->assumptions), "; "));
  // The file describes the healthy machine, so that a run on this one cannot pass against it.
  for (const Finding& finding : analysis::nvlink_findings(topology, system->spec.value().gpu))
    print_message(fmt::format("busgauge: warning: {} The system file has the NVLinks that they should have.",
                              report::wording_of(finding).message));
}

ExitStatus show_topology(const Arguments& arguments) {
  const bool as_system = arguments.has("--as-system");
  if (arguments.has("--gpu") && !as_system) throw InputError("--gpu goes with --as-system");
  if (arguments.has("--format") && as_system)
    throw InputError("--as-system prints YAML, so it takes no --format");
  const std::optional<std::string> file = arguments.one("FILE");
  const ClusterTopology topology =
      arguments.host_aliases().hidden(file ? formats::read_topology(*file) : topology_of_this_machine());
  if (as_system) {
    print_as_system(topology, arguments.one("--gpu"));
  } else {
    arguments.print(report::topology_report(topology));
  }
  return ExitStatus::fine;
}

Command describe_topo() {
  return {
      .name = "topo",
      .summary = "Show how the GPUs and NICs of this machine, or of a file, are connected",
      .options =
          {{"FILE", "",
            "The output of `nvidia-smi topo -m`, NCCL's topology XML or a result file; - for standard input"},
           {.name = "--as-system",
            .help = "Print the machine as a file that --system takes",
            .arity = Arity::flag,
            .group = "System file"},
           {.name = "--gpu",
            .value = "NAME",
            .help = "The GPU's name in `busgauge catalog gpus`, if the topology does not give it",
            .group = "System file"}},
      .action = show_topology};
}

const CommandEntry topo_entry(4, describe_topo);

}  // namespace
}  // namespace busgauge::cli

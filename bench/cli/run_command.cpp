#include "cli/requirements.hpp"
#include "cli/run_session.hpp"
#include "core/lists.hpp"
#include "core/settings.hpp"
#include "formats/read_points.hpp"
#include "formats/topology_file.hpp"
#include "report/run_report.hpp"

namespace busgauge::cli {
namespace {

std::vector<Operation> read_operations(const Arguments& arguments) {
  std::vector<Collective> collectives(main_collectives.begin(), main_collectives.end());
  if (const auto list = arguments.one("--collectives")) collectives = formats::parse_collectives(*list);
  const auto types = parse_names(arguments.one("--dtype").value_or("fp32"), formats::parse_data_type);
  const auto reductions = parse_names<Reduction>(arguments.one("--op").value_or("sum"), "reduction");

  Operation operation{
      .in_place = arguments.has("--in-place"),
      .graph = arguments.has("--graph"),
      .registration = parse_name<Registration>(arguments.one("--register").value_or("none"), "registration")};
  std::vector<Operation> operations;
  for (const Collective collective : collectives) {
    const CollectiveTraits& traits = traits_of(collective);
    if (operation.in_place && !traits.can_be_in_place)
      throw InputError("{} cannot run --in-place", collective);
    operation.collective = collective;
    append(operations, measure::operations_like(operation, types, reductions));
  }
  return operations;
}

measure::Plan read_plan(const Arguments& arguments) {
  measure::Plan plan{.operations = read_operations(arguments),
                     .skips_refused = arguments.has("--try"),
                     .probes = !arguments.has("--no-probes")};
  if (const auto sizes = arguments.one("--sizes")) plan.sizes = parse_sizes(*sizes, "--sizes");
  if (const auto scopes = arguments.one("--scopes")) plan.scopes = parse_names<Scope>(*scopes, "scope");
  if (const auto file = arguments.one("--topology")) plan.topology = formats::read_topology(*file);
  if (const auto budget = arguments.one("--budget"))
    plan.budget = Seconds(parse_positive(*budget, "--budget"));
  if (const auto duration = arguments.one("--duration")) {
    if (arguments.has("--try")) throw InputError("--duration tests one set of settings, so leave out --try");
    plan.burn_in = {parse_duration(*duration, "--duration"), arguments.has("--gemm")};
  } else if (arguments.has("--gemm")) {
    throw InputError("--gemm loads the GPUs during a burn-in, so it needs --duration");
  }
  return plan;
}

std::vector<Environment> read_variations(const Arguments& arguments) {
  const auto text = arguments.one("--try");
  if (!text) return {};
  const auto equals = text->find('=');
  if (equals == 0 || equals == std::string::npos) throw InputError("--try: '{}' is not NAME=A,B", *text);
  const std::string name = text->substr(0, equals);
  const std::string_view values = std::string_view(*text).substr(equals + 1);
  std::vector<Environment> variations;
  // Some settings are lists themselves, so semicolons take over where there is one.
  for (const std::string_view value : split(values, values.find(';') == std::string_view::npos ? ',' : ';')) {
    if (!may_affect_speed(name)) throw InputError("--try: {} is not a setting that affects speed", name);
    variations.push_back({{name, std::string(value)}});
  }
  return variations;
}

ExitStatus measure_and_judge(const Arguments& arguments) {
  report::HostAliases no_aliases(false);
  const analysis::Requirements requirements = read_requirements(arguments, no_aliases);
  const auto present = [&](std::span<const Run> runs) {
    report::HostAliases aliases = arguments.host_aliases();
    const auto shown = aliases.hidden(std::vector(runs.begin(), runs.end()));
    analysis::Requirements hidden = requirements;
    if (hidden.system) aliases.hide(hidden.system->name);
    arguments.print(report::judged_run_report(shown, hidden).report);
  };
  return run_session(
      {.devices = read_device_options(arguments),
       .plan = read_plan(arguments),
       .timeout = read_timeout(arguments),
       .destination = read_destination(arguments),
       .variations = read_variations(arguments),
       .hide_hosts = arguments.has("--hide-hosts"),
       .status =
           [&](std::span<const Run> runs) { return report::judged_run_report(runs, requirements).status; }},
      present);
}

Command describe_run() {
  std::vector<Option> options = requirement_options();
  append(options,
         under_heading(
             "What to measure",
             {{"--collectives", "LIST",
               "Default: all_reduce,all_gather,reduce_scatter. Also all_to_all, broadcast, reduce, sendrecv, "
               "or all of these; and gather, scatter, hypercube, all_to_all_v, bisection"},
              {"--sizes", "SIZES",
               "A range such as 8:1G (doubling) or 8:1G:4, or a list such as 1M,25M. Default: from 8 bytes "
               "until the bandwidth levels off"},
              {"--scopes", "LIST",
               "Which ranks work together: nvlink, pcie, node, switch, rail, world or pairs. Default: each "
               "kind of link once"},
              {"--dtype", "LIST",
               "fp32 (the default), bf16, fp16, fp64, fp8e4m3, fp8e5m2, [u]int8, 32, 64, or all"},
              {"--op", "LIST", "sum (the default), prod, max, min, avg, mulsum, or all"},
              {"--try", "NAME=A,B",
               "Measure once for each value of an NCCL setting, side by side; an empty value unsets it"}}));
  append(
      options,
      under_heading(
          "How to measure",
          {{"--in-place", "", "Use one buffer for input and output", Arity::flag},
           {"--graph", "", "Launch the collectives from CUDA graphs", Arity::flag},
           {"--register", "HOW", "Register the buffers with NCCL: none (the default), local or symmetric"},
           {"--budget", "SECONDS", "Time for sampling each kind of link; more gives steadier figures"},
           {"--no-probes", "", "Do not time plain copies over each GPU's PCIe link and NVLinks", Arity::flag},
           {"--topology", "FILE",
            "Take the wiring from `nvidia-smi topo -m` output, NCCL's XML or a result file"}}));
  append(options,
         under_heading("Burn-in",
                       {{"--duration", "TIME",
                         "Keep the links busy for this long, such as 90s, 30m or 8h, and record every stall"},
                        {"--gemm", "", "Also keep the GPUs busy with matrix products", Arity::flag}}));
  append(options, device_flags());
  append(options, under_heading("Output", {out_option}));
  return {"run", "Measure a cluster (under mpirun or srun) or this machine's GPUs, and give a verdict",
          options, measure_and_judge};
}

const CommandEntry run_entry(1, describe_run);

}  // namespace
}  // namespace busgauge::cli

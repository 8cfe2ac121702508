#pragma once

// The life of a measuring command: its flags, launch, deadline, result file and the one report.

#include <functional>
#include <span>
#include <vector>

#include "cli/command.hpp"
#include "measure/device_set.hpp"
#include "measure/measure_run.hpp"
#include "report/run_report.hpp"

namespace busgauge::cli {

struct RunRequest {
  measure::DeviceOptions devices;
  measure::Plan plan;
  Seconds timeout{60};
  measure::Destination destination;  // empty path: no result file
  bool show_progress = true;
  // One run for each, in fresh workers that have these variables too; none: one run.
  std::vector<Environment> variations;
  bool hide_hosts = false;  // in an error; `present` is given the real names
  // The exit status that finished runs deserve. Every process asks, since a launcher may report any one's.
  std::function<ExitStatus(std::span<const Run>)> status = report::exit_status_of;
};

// Calls `present` once, on one process: with the finished runs, or, from the watchdog's thread, with what was
// measured before a failure, after which the process exits. `measure` does the work on a prepared context.
ExitStatus run_session(
    const RunRequest& request, const std::function<void(std::span<const Run>)>& present,
    const std::function<void(measure::RunContext&, const measure::Plan&)>& measure = measure::measure_plan);

// Prints, once, an error that every process has. Call it while the session lasts: once a process exits,
// mpirun might end the one that prints.
ExitStatus refuse_input(const InputError& error, const runtime::Launch& launch, report::HostAliases aliases);

inline const Option out_option{"--out", "FILE",
                               "The result file, which must not exist yet, or - for standard output. "
                               "Default: a new one in results/runs/"};
// With "--out -", reports go to standard error from this call on.
measure::Destination read_destination(const Arguments& arguments);

inline constexpr int most_gpus_per_process = 64;
inline constexpr Seconds longest_timeout{1e6};

// The flags that run, doctor and replay share.
std::vector<Option> device_flags();

measure::DeviceOptions read_device_options(const Arguments& arguments);
// Says so if the NCCL is that of pip's environment, which nccl-tests would not load in the same shell.
void name_pip_nccl(const measure::DeviceOptions& options, Backend backend);
Seconds read_timeout(const Arguments& arguments, Seconds usual = Seconds(60));

}  // namespace busgauge::cli

#include "cli/job_options.hpp"
#include "cli/run_session.hpp"
#include "core/lists.hpp"
#include "measure/replay.hpp"
#include "report/reports.hpp"
#include "report/run_report.hpp"

namespace busgauge::cli {
namespace {

ExitStatus replay_from(const Arguments& arguments) {
  const model::JobRequest request = read_job_request(arguments);
  const int steps = parse_count(arguments.one("--steps").value_or("5"), "--steps");
  RunRequest launch{.devices = read_device_options(arguments),
                    .timeout = read_timeout(arguments),
                    .destination = read_destination(arguments),
                    .hide_hosts = arguments.has("--hide-hosts")};
  for (const model::Setting& setting : request.settings)
    launch.plan.further_fingerprint[setting.name] = setting.value;
  launch.plan.further_fingerprint["--steps"] = std::to_string(steps);

  std::optional<model::ReplayedStep> replayed;
  const auto present = [&](std::span<const Run> runs) {
    report::HostAliases aliases = arguments.host_aliases();
    std::vector noted(runs.begin(), runs.end());
    append(noted[0].findings, request.findings);
    const auto shown = aliases.hidden(std::move(noted));
    const auto settings = aliases.hidden(request.settings);
    arguments.print(shown[0].complete ? report::replay_report(*replayed, shown[0], settings)
                                      : report::run_report(shown));
  };
  return run_session(launch, present, [&](measure::RunContext& context, const measure::Plan&) {
    const int ranks = static_cast<int>(context.device_set.ranks().size());
    if (ranks < 2) throw InputError("replay needs two ranks or more: mpirun -np 2 busgauge replay ...");
    const model::Job job = request.only_job(ranks);
    if (job.gpus != ranks)
      throw InputError("the job has {} GPUs, but {} ranks were launched", job.gpus, ranks);
    replayed = measure::replay_job(context, job, steps);
  });
}

Command describe_replay() {
  std::vector<Option> options =
      under_heading("Replay", {{"--steps", "N", "Steps to time after one that warms up; default 5"}});
  append(options, under_heading("The training job", job_options()));
  append(options, device_flags());
  append(options, under_heading("Output", {out_option}));
  return {"replay", "Run a training step's collectives on the real links, and compare with the prediction",
          options, replay_from};
}

const CommandEntry replay_entry(3, describe_replay);

}  // namespace
}  // namespace busgauge::cli

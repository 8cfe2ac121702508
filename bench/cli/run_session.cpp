#include "cli/run_session.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>

#include "cli/command.hpp"
#include "measure/backends/pip_nccl.hpp"
#include "report/run_report.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::cli {
namespace {

// A run among several gets its variation's value in its file name.
measure::Destination destination_for(measure::Destination destination, const Environment& variation) {
  if (destination.path.empty()) return destination;
  if (destination.stream && !variation.empty())
    throw InputError("--try writes one result for each value, so --out needs a file name and not -");
  std::string stem = destination.path.stem();
  for (auto [name, value] : variation) {
    std::ranges::replace_if(
        value, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    stem += fmt::format("-{}={}", name, value);
  }
  destination.path.replace_filename(stem + destination.path.extension().string());
  return destination;
}

void create_result_file(measure::Recorder& recorder, runtime::ControlGroup& control) {
  std::string error;
  try {
    if (const auto reason = control.process() == 0 ? recorder.create_file() : std::nullopt) {
      print_message(fmt::format(
          "busgauge: {}. The report follows, but no result file is kept; for one, give --out FILE or --out -",
          *reason));
    }
  } catch (const std::runtime_error& refusal) {
    error = refusal.what();
  }
  const auto [path, first_error] = runtime::exchange(control, std::pair(recorder.run().label, error)).front();
  if (!first_error.empty()) throw InputError("{}", first_error);
  recorder.set_path(path);
}

// The driver takes seconds to clear up a dead worker, and only then does its own rank learn of the death.
// Its peers see their connections close at once, so they hold back, or they would be the only ones named.
[[noreturn]] void end_job(runtime::Session& session, const measure::RankFailure& failure) {
  constexpr Seconds victim_patience{4};
  if (failure.victim) {
    session.enter({.name = "waiting for a failed peer", .extra_allowance = victim_patience});
    std::this_thread::sleep_for(victim_patience);
  }
  session.fail(failure.finding());
}

class RunSeries {
 public:
  RunSeries(const RunRequest& request, const runtime::Launch& launch) : request_(request), launch_(launch) {
    for (const Environment& variation :
         request.variations.empty() ? std::vector<Environment>(1) : request.variations) {
      options_.push_back(request.devices);
      options_.back().environment.insert(variation.begin(), variation.end());
      recorders_.emplace_back(destination_for(request.destination, variation), report::wording_of);
    }
    device_set_.emplace(options_.front(), launch);
  }

  void measure_all(runtime::Session& session,
                   const std::function<void(measure::RunContext&, const measure::Plan&)>& measure) {
    if (!request_.variations.empty() && device_set_->backend() != Backend::nccl) {
      throw InputError("--try starts fresh GPU workers, so it needs the nccl backend");
    }
    measure::ProgressLine progress(request_.show_progress && launch_.process == 0);
    for (std::size_t i = 0; i < recorders_.size(); ++i) {
      current_ = i;
      if (i > 0) device_set_.emplace(options_[i], launch_);
      device_set_->on_failure([&](const measure::RankFailure& failure) { end_job(session, failure); });
      measure::RunContext context{session, *device_set_, recorders_[i], progress, report::wording_of};
      measure::prepare_run(context, request_.plan, options_[i]);
      if (i == 0 && launch_.process == 0) name_pip_nccl(options_[i], device_set_->backend());
      create_result_file(context.recorder, session.control());
      measure(context, request_.plan);
      device_set_->dismiss();
      context.recorder.finish();
    }
  }

  // MPI picks its own interfaces, and hangs on some that NCCL copes with, so it is started only to be
  // measured.
  bool needs_mpi() const { return device_set_->backend() == Backend::mpi; }

  // With `reasons`, the run in progress is given up.
  std::vector<Run> runs(std::span<const Finding> reasons = {}) {
    std::vector<Run> runs;
    const std::size_t current = current_;
    for (std::size_t i = 0; i <= current; ++i) {
      runs.push_back(i == current && !reasons.empty() ? recorders_[i].abandon(reasons) : recorders_[i].run());
    }
    return runs;
  }

 private:
  const RunRequest& request_;
  runtime::Launch launch_;
  std::vector<measure::DeviceOptions> options_;
  std::deque<measure::Recorder> recorders_;
  std::optional<measure::DeviceSet> device_set_;
  std::atomic<std::size_t> current_ = 0;
};

}  // namespace

ExitStatus refuse_input(const InputError& error, const runtime::Launch& launch, report::HostAliases aliases) {
  aliases.learn({&launch.host, 1});
  if (launch.process == 0)
    print_message(fmt::format("busgauge: {}", aliases.hidden(std::string(error.what()))));
  return ExitStatus::bad_input;
}

ExitStatus run_session(const RunRequest& request, const std::function<void(std::span<const Run>)>& present,
                       const std::function<void(measure::RunContext&, const measure::Plan&)>& measure) {
  const runtime::Launch launch = runtime::detect_launch();
  RunSeries series(request, launch);
  const auto conclude = [&](std::span<const Run> runs) {
    for (const Run& run : runs) {
      if (!run.label.empty()) print_message(fmt::format("busgauge: the result is in {}", run.label));
    }
    present(runs);
  };
  runtime::Session session(
      {.timeout = request.timeout,
       .use_mpi = series.needs_mpi(),
       .report_failure = [&](const std::vector<Finding>& reasons) { conclude(series.runs(reasons)); },
       .word = report::wording_of});
  try {
    series.measure_all(session, measure);
  } catch (const InputError& error) {
    report::HostAliases aliases(request.hide_hosts);
    aliases.learn(series.runs());
    return refuse_input(error, launch, std::move(aliases));
  } catch (const std::exception& error) {
    session.fail_with(error);
  }
  const std::vector<Run> runs = series.runs();
  // A pager may hold the report for as long as its reader likes.
  session.enter({.name = "printing", .extra_allowance = std::chrono::hours(launch.process == 0 ? 24 : 0)});
  if (launch.process == 0) conclude(runs);
  session.enter({.name = "finishing"});
  return request.status(runs);
}

measure::Destination read_destination(const Arguments& arguments) {
  const auto path = arguments.one(out_option.name);
  if (path && path->empty()) throw InputError("--out needs a file name");
  if (path != "-") return path ? measure::Destination{*path} : measure::Destination::automatic();
  measure::Destination destination = measure::Destination::standard_output();
  destination.stream_is_shared = runtime::launcher_joins_output();
  return destination;
}

std::vector<Option> device_flags() {
  return under_heading(
      "GPUs and launch",
      {{"--backend", "NAME",
        "auto (the default: NCCL where there is a GPU), nccl, or mpi or tcp to measure host memory"},
       {"--nccl", "LIBRARY",
        "The libnccl.so to measure. Default: PyTorch's if pip installed busgauge beside it, else the "
        "system's"},
       {"--share-gpu", "", "Let ranks share a GPU, for testing; the result says so", Arity::flag},
       {"--gpus-per-process", "N",
        "GPUs that each process drives. Default: one under a launcher, and all without one"},
       {"--may-differ", "LIST", "NCCL settings that may differ from rank to rank"},
       {"--timeout", "SECONDS", "Give up after this long without progress"}});
}

measure::DeviceOptions read_device_options(const Arguments& arguments) {
  measure::DeviceOptions options{.nccl_library = arguments.one("--nccl").value_or(""),
                                 .share_gpu = arguments.has("--share-gpu")};
  static constexpr auto backends = name_list("nccl", "mpi", "tcp", "auto");
  const std::string_view backend =
      backends[require_name(arguments.one("--backend").value_or("auto"), backends, "backend")];
  if (backend != "auto") options.backend = parse_name<Backend>(backend, "backend");
  if (const auto count = arguments.one("--gpus-per-process")) {
    options.gpus_per_process = parse_count(*count, "--gpus-per-process", most_gpus_per_process);
  }
  if (const auto list = arguments.one("--may-differ")) {
    for (const std::string_view name : split(*list, ',')) options.may_differ.emplace_back(name);
  }
  if (options.backend.value_or(Backend::nccl) != Backend::nccl) {
    for (const char* flag : {"--nccl", "--share-gpu", "--gpus-per-process"}) {
      if (arguments.has(flag)) throw InputError("{} needs the nccl backend, not {}", flag, backend);
    }
  }
  return options;
}

void name_pip_nccl(const measure::DeviceOptions& options, Backend backend) {
  if (backend != Backend::nccl || !options.nccl_library.empty() || !measure::find_pip_nccl()) return;
  const measure::PipNccl& nccl = *measure::find_pip_nccl();
  print_message(fmt::format("busgauge: measuring {}'s NCCL, {}; --nccl chooses another", nccl.owner(),
                            nccl.library.string()));
}

Seconds read_timeout(const Arguments& arguments, Seconds usual) {
  const auto given = arguments.one("--timeout");
  return given ? std::min(Seconds(parse_positive(*given, "--timeout")), longest_timeout) : usual;
}

}  // namespace busgauge::cli

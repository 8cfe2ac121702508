#include <mutex>

#include "analysis/verdict/verdict.hpp"
#include "cli/command.hpp"
#include "cli/run_session.hpp"
#include "measure/doctor/doctor.hpp"
#include "report/reports.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::cli {
namespace {

// Leaves room for the report within a minute of a hang.
constexpr Seconds doctor_timeout{50};

// What is known so far, for the watchdog's thread to print if the job cannot finish.
class PartialDiagnosis {
 public:
  explicit PartialDiagnosis(const Arguments& arguments) : arguments_(arguments) {}

  void note(const analysis::Diagnosis& diagnosis, analysis::DoctorStage stage) {
    const std::scoped_lock lock(mutex_);
    diagnosis_ = diagnosis;
    stage_ = stage;
  }

  void abandon(const std::vector<Finding>& reasons) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(closed_, true)) return;
    diagnosis_.record(stage_, analysis::cause_shown_by(stage_), reasons);
    diagnosis_.of(stage_).state = analysis::StageState::failed;
    diagnosis_.finished = false;
    arguments_.print(report::doctor_report(arguments_.host_aliases().hidden(diagnosis_)));
  }

  void close(const analysis::Diagnosis& diagnosis, bool print) {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(closed_, true) && print)
      arguments_.print(report::doctor_report(arguments_.host_aliases().hidden(diagnosis)));
  }

 private:
  const Arguments& arguments_;
  std::mutex mutex_;
  analysis::Diagnosis diagnosis_;
  analysis::DoctorStage stage_ = analysis::DoctorStage::agreement;
  bool closed_ = false;
};

measure::DoctorRequest read_doctor_request(const Arguments& arguments) {
  const measure::DeviceOptions devices = read_device_options(arguments);
  const Seconds timeout = read_timeout(arguments, doctor_timeout);
  return {devices,
          timeout,
          {{"--backend", devices.backend ? std::string(name_of(*devices.backend)) : "auto"},
           {"--share-gpu", devices.share_gpu ? "on" : "off"},
           {"--timeout", format_seconds(timeout)}}};
}

ExitStatus run_doctor(const Arguments& arguments) {
  const measure::DoctorRequest request = read_doctor_request(arguments);

  PartialDiagnosis partial(arguments);
  runtime::Session session(
      {.timeout = request.timeout,
       .report_failure = [&](const std::vector<Finding>& reasons) { partial.abandon(reasons); },
       .word = report::wording_of});
  const runtime::Launch& launch = session.launch();
  try {
    const analysis::Diagnosis diagnosis = measure::diagnose(
        session, request, [&](const analysis::Diagnosis& so_far, analysis::DoctorStage stage) {
          partial.note(so_far, stage);
          if (launch.process == 0 && stage >= analysis::DoctorStage::start_up &&
              so_far.of(stage).state == analysis::StageState::not_reached)
            print_message(fmt::format("busgauge: running the stage '{}'", stage));
        });
    if (launch.process == 0) name_pip_nccl(request.devices, diagnosis.backend);
    partial.close(diagnosis, launch.process == 0);
    return analysis::conclude(diagnosis).exit_status();
  } catch (const InputError& error) {
    return refuse_input(error, launch, arguments.host_aliases());
  } catch (const std::exception& error) {
    session.fail_with(error);
  }
}

Command describe_doctor() {
  return {"doctor", "Find why a cluster hangs or is slow; launch it like run", device_flags(), run_doctor};
}

const CommandEntry doctor_entry(2, describe_doctor);

}  // namespace
}  // namespace busgauge::cli

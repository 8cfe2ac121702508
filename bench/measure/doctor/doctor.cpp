#include "measure/doctor/doctor.hpp"

#include <algorithm>

#include "analysis/health/counters.hpp"
#include "analysis/health/nccl_choice.hpp"
#include "analysis/health/workarounds.hpp"
#include "core/failure_signatures.hpp"
#include "core/text.hpp"
#include "measure/doctor/host_facts.hpp"
#include "measure/doctor/stages.hpp"
#include "measure/link_probes.hpp"
#include "measure/survey.hpp"

namespace busgauge::measure {
namespace {

using DoctorClock = std::chrono::steady_clock;

// The search for a workaround may run this long past the timeout, counted from the start of the stage that
// failed. After a stage that failed late it still gets a share of the timeout.
constexpr Seconds workaround_grace{4};
constexpr double least_workaround_share = 0.3;

// Hosts with different drivers or copies of NCCL can work together, so these are no faults.
std::vector<Finding> find_unlike_installations(const DeviceSet& device_set) {
  std::vector<ProcessFingerprint> ranks;
  for (const RankDevice& rank : device_set.ranks()) {
    Fingerprint versions = rank.device.versions;
    std::erase_if(versions,
                  [](const auto& entry) { return entry.first != "driver" && entry.first != "nccl_library"; });
    ranks.push_back({rank.host, std::move(versions)});
  }
  std::vector<Finding> findings = find_disagreements(ranks);
  for (Finding& finding : findings) finding.severity = Severity::warning;
  return findings;
}

// Copies over each GPU's links, and judges them as they were under that load. Throws WrongDataError for wrong
// data between GPUs, which has a workaround.
void run_peer_copy_stage(Traffic& traffic, const Run& setup, analysis::JobFacts& job,
                         analysis::Diagnosis& diagnosis) {
  traffic.begin({"copies between GPUs"}, true);
  const ProbeResults copies = probe_links(traffic.device_set(), setup, PeerCopies::every_pair);
  for (const auto& [rank, status] : copies.under_load) {
    analysis::note_loaded_links(job.hosts[setup.ranks[rank].node].node, std::span(&status, 1));
  }
  for (const LinkProbe& copy : copies.probes) {
    const Rank& from = setup.ranks[copy.rank];
    if (copy.peer && copy.engine == CopyEngine::kernel)
      job.peer_copies.push_back(
          {static_cast<std::size_t>(from.node), from.local, setup.ranks[*copy.peer].local});
  }
  diagnosis.check(analysis::DoctorStage::peer_copies, job);
  if (!copies.probes.empty())
    diagnosis.of(analysis::DoctorStage::peer_copies).detail = Statement{
        Code::peer_copy_stage_detail, {{"copies", copies.probes.size()}, {"pairs", job.peer_copies.size()}}};
  if (copies.findings.empty()) return;
  const auto wrong_from_host = [](const LinkProbe& copy) {
    return !copy.peer && copy.check == DataCheck::failed;
  };
  if (std::ranges::any_of(copies.probes, wrong_from_host))
    return diagnosis.record(analysis::DoctorStage::peer_copies, std::nullopt, copies.findings);
  throw WrongDataError({Code::wrong_data_in_copy_stage,
                        {{"wrong", copies.findings.front().statement()},
                         {"count", copies.findings.size()},
                         {"copies", copies.probes.size()}}});
}

class Doctor {
 public:
  Doctor(runtime::Session& session, const DoctorRequest& request,
         const std::function<void(const analysis::Diagnosis&, analysis::DoctorStage)>& publish)
      : session_(session),
        request_(request),
        publish_(publish),
        options_(request.devices),
        limits_(StepLimits::within(request.timeout)) {
    // NCCL then names a silent RDMA peer after 4 s instead of 30, and so before the step's deadline.
    if (!effective_settings().contains("NCCL_IB_TIMEOUT")) options_.environment["NCCL_IB_TIMEOUT"] = "17";
  }

  analysis::Diagnosis run() {
    take(analysis::DoctorStage::agreement, [this] { agree(); });
    take(analysis::DoctorStage::host, [this] { diagnosis_.check(analysis::DoctorStage::host, job_); });
    take(analysis::DoctorStage::tcp, [this] { run_tcp_stage(session_, job_, diagnosis_); });
    take(analysis::DoctorStage::rdma, [this] { look_at_rdma(); });
    if (may_move_data()) move_data();
    return diagnosis_;
  }

 private:
  DoctorContext context() const { return {session_, options_, job_, setup_}; }

  void take(analysis::DoctorStage stage, const std::function<void()>& work) {
    publish_(diagnosis_, stage);
    session_.enter({fmt::format("the stage '{}'", stage)});
    stage_started_ = DoctorClock::now();
    work();
    diagnosis_.of(stage).time += DoctorClock::now() - stage_started_;
  }

  // A stage that moves data. Returns whether the next stages can run.
  bool take_traffic(analysis::DoctorStage stage, const std::function<void()>& steps) {
    std::optional<StageFailure> failure;
    take(stage, [&] { failure = traffic_->attempt(stage, steps); });
    const std::optional<analysis::Cause> cause = analysis::cause_shown_by(stage);
    if (!failure) {
      if (diagnosis_.of(stage).state != analysis::StageState::skipped) diagnosis_.record(stage, cause, {});
      return diagnosis_.of(stage).state != analysis::StageState::failed ||
             stage == analysis::DoctorStage::peer_copies;
    }
    StepLimits limits = limits_;
    const Seconds left = request_.timeout + workaround_grace - (DoctorClock::now() - stage_started_);
    limits.end = DoctorClock::now() + std::chrono::duration_cast<DoctorClock::duration>(
                                          std::max(left, request_.timeout * least_workaround_share));
    traffic_.reset();
    if (stage != analysis::DoctorStage::peer_copies) diagnosis_.check_after_failure(job_);
    if (stage == analysis::DoctorStage::peer_copies)
      analysis::keep_workaround(diagnosis_, "NCCL_P2P_DISABLE", failure->symptom);
    analysis::Diagnosis meanwhile = diagnosis_;
    meanwhile.record(stage, cause,
                     {Finding{Code::stage_failed,
                              Severity::warning,
                              Subject::of_part(std::string(name_of(job_.backend))),
                              {{"symptom", failure->symptom}}}});
    publish_(meanwhile, stage);
    diagnosis_.record(stage, cause, {explain_failure(context(), diagnosis_, *failure, limits)});
    return false;
  }

  std::optional<StageFailure> survey(const DeviceOptions& options) {
    traffic_.emplace(session_, options, limits_, setup_);
    return traffic_->attempt(analysis::DoctorStage::agreement, [this] {
      traffic_->open();
      traffic_->begin({"reading the hosts' facts"}, true);
      describe_setup(traffic_->device_set(), setup_ = {});
      job_ = gather_job_facts(traffic_->device_set(), setup_);
      job_.share_gpu = options_.share_gpu;
    });
  }

  void agree() {
    const std::pair own(session_.launch().host, request_.arguments);
    std::vector<ProcessFingerprint> arguments;
    for (const auto& [host, fingerprint] : runtime::exchange(session_.control(), own))
      arguments.push_back({host, fingerprint});
    const std::vector<Finding> differences = find_disagreements(arguments);
    diagnosis_.record(analysis::DoctorStage::agreement, analysis::Cause::ranks_differ, differences);
    const std::optional<StageFailure> failure = differences.empty() ? survey(options_) : std::nullopt;
    if (failure) record_unusable_gpus(*failure);
    // The stages that only look need no GPU.
    if (failure || !differences.empty()) survey({.backend = Backend::tcp, .may_differ = options_.may_differ});
    job_.gpus_unusable = failure.has_value();

    for (const analysis::HostFacts& host : job_.hosts) diagnosis_.hosts.push_back(host.node.host);
    diagnosis_.ranks = static_cast<int>(setup_.ranks.size());
    diagnosis_.backend = job_.backend;
    diagnosis_.record(analysis::DoctorStage::agreement, analysis::Cause::ranks_differ,
                      check_agreement(traffic_->device_set(), {}));
    diagnosis_.record(analysis::DoctorStage::agreement, analysis::Cause::ranks_differ,
                      find_unlike_installations(traffic_->device_set()));
    diagnosis_.check(analysis::DoctorStage::agreement, job_);
    if (job_.backend == Backend::nccl)
      diagnosis_.of(analysis::DoctorStage::agreement).detail =
          Statement{Code::agreement_stage_detail, {{"version", setup_.versions["nccl"]}}};
  }

  void record_unusable_gpus(const StageFailure& failure) {
    if (failure.failures.empty() && (options_.backend || !options_.nccl_library.empty()))
      throw InputError("{}", failure.error);
    const bool fabric = std::ranges::any_of(failure_signatures(), [&](const FailureSignature& signature) {
      return signature.code == Code::gpus_await_fabric_manager && contains(failure.error, signature.phrase) &&
             contains(failure.error, signature.also);
    });
    diagnosis_.record(
        analysis::DoctorStage::agreement,
        fabric ? std::optional(analysis::Cause::fabric_manager) : std::nullopt,
        {Finding{fabric ? Code::gpus_await_fabric_manager : Code::gpus_unusable,
                 Severity::fault,
                 failure.host.empty() ? Subject::of_part("GPU") : Subject::of_host(failure.host),
                 {{"symptom", failure.symptom}}}});
  }

  void look_at_rdma() {
    diagnosis_.check(analysis::DoctorStage::rdma, job_);
    std::vector<std::string> ports;
    for (const Nic* port : analysis::nccl_ports(job_.hosts.front(), job_.processes.front()))
      ports.push_back(port->name);
    if (!ports.empty())
      diagnosis_.of(analysis::DoctorStage::rdma).detail =
          Statement{Code::rdma_stage_detail, {{"ports", ports}}};
  }

  // GPU workers can be killed, so they may try a doubtful host. A host backend would take the doctor with it.
  bool may_move_data() const {
    if (job_.backend != Backend::nccl) return !has_fault(diagnosis_.findings);
    return diagnosis_.of(analysis::DoctorStage::agreement).state != analysis::StageState::failed &&
           diagnosis_.of(analysis::DoctorStage::tcp).state != analysis::StageState::failed;
  }

  void move_data() {
    const auto copy = [this] {
      traffic_->begin({"reading the error counters"});
      setup_.counters = read_counters(traffic_->device_set(), setup_.topology);
      run_peer_copy_stage(*traffic_, setup_, job_, diagnosis_);
    };
    if (!take_traffic(analysis::DoctorStage::peer_copies, copy)) return;
    if (diagnosis_.ranks == 1) {
      for (const analysis::DoctorStage stage :
           {analysis::DoctorStage::start_up, analysis::DoctorStage::collectives,
            analysis::DoctorStage::communicators, analysis::DoctorStage::bandwidth}) {
        diagnosis_.of(stage) = {analysis::StageState::skipped, Statement{Code::stage_needs_two_ranks}};
      }
      for (const analysis::Cause cause :
           {analysis::Cause::lossy_fabric, analysis::Cause::second_communicator})
        diagnosis_.conclude(cause, {analysis::CauseState::not_applicable, Code::unchecked_one_rank});
      return;
    }
    Point usual;
    const bool sound =
        take_traffic(analysis::DoctorStage::start_up, [this] { start_up(); }) &&
        take_traffic(analysis::DoctorStage::collectives, [this] { run_collectives(); }) &&
        take_traffic(analysis::DoctorStage::communicators, [this] { traffic_->overlap_communicators(); }) &&
        take_traffic(analysis::DoctorStage::bandwidth,
                     [&] { usual = run_bandwidth_stage(context(), *traffic_, diagnosis_); });
    if (!sound || has_fault(diagnosis_.findings) || job_.backend != Backend::nccl || setup_.shared_gpu)
      return;
    traffic_.reset();
    take(analysis::DoctorStage::bandwidth, [&] {
      for (const cluster::NcclSetting& removal : analysis::plan_workaround_removals(diagnosis_)) {
        if (const auto failure =
                context().fresh_workers(limits_, removal).run_through(analysis::DoctorStage::communicators))
          analysis::keep_workaround(diagnosis_, removal.name, failure->symptom);
      }
      diagnosis_.record(analysis::DoctorStage::bandwidth, std::nullopt,
                        try_tunings(context(), usual, limits_));
    });
  }

  void start_up() {
    if (job_.backend == Backend::mpi && !session_.try_mpi(limits_.start_up)) {
      const analysis::InterfacePlan interfaces = analysis::chosen_interfaces(job_);
      diagnosis_.record(
          analysis::DoctorStage::start_up, std::nullopt,
          {Finding{Code::mpi_picks_other_interface,
                   Severity::fault,
                   Subject::of_setting("btl_tcp_if_include"),
                   {{"limit", limits_.start_up},
                    {"network", ForeignText{interfaces.empty() ? "lo" : interfaces.front().subnet}}}}});
      return;
    }
    // The copies have left a context of each worker on each of its peers, which take gigabytes.
    if (!job_.peer_copies.empty()) traffic_.emplace(session_, options_, limits_, setup_).open();
    traffic_->reserve();
    traffic_->start_up();
  }

  void run_collectives() {
    traffic_->collectives();
    diagnosis_.of(analysis::DoctorStage::collectives).detail =
        Statement{Code::collective_stage_detail, {{"size", ByteCount{traffic_->large_bytes()}}}};
  }

  runtime::Session& session_;
  const DoctorRequest& request_;
  const std::function<void(const analysis::Diagnosis&, analysis::DoctorStage)>& publish_;
  DeviceOptions options_;
  StepLimits limits_;
  DoctorClock::time_point stage_started_;
  std::optional<Traffic> traffic_;
  Run setup_;
  analysis::JobFacts job_;
  analysis::Diagnosis diagnosis_;
};

}  // namespace

analysis::Diagnosis diagnose(
    runtime::Session& session, const DoctorRequest& request,
    const std::function<void(const analysis::Diagnosis&, analysis::DoctorStage)>& publish) {
  return Doctor(session, request, publish).run();
}

}  // namespace busgauge::measure

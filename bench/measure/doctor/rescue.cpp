#include "measure/doctor/rescue.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "analysis/checks/remedies.hpp"

namespace busgauge {
namespace {

// The host of the ranks that failed by themselves, if there is just one.
std::string culprit_host(const Setback& setback, int ranks) {
  std::set<std::string> hosts;
  int count = 0;
  for (const RankFailure& failure : setback.failures) {
    const bool waited_for_another = failure.victim || (failure.timed_out && setback.failures.size() > 1);
    if (waited_for_another) continue;
    hosts.insert(failure.host);
    ++count;
  }
  return hosts.size() == 1 && (count < ranks || ranks == 1) ? *hosts.begin() : "";
}

class Rescue {
 public:
  Rescue(const Patient& patient, const Setback& setback, const StepLimits& limits)
      : patient_(patient),
        setback_(setback),
        limits_(limits),
        rung_(std::clamp(setback.rung, Rung::start_up, Rung::communicators)) {
    // NCCL's own use of P2P is what the user needs to work.
    if (setback.rung == Rung::peer_copies) rung_ = Rung::collectives;
  }

  // Returns whether the failure is explained.
  bool try_remedies(const std::vector<Remedy>& remedies, Finding& finding) {
    for (const Remedy& remedy : remedies) {
      const std::optional<bool> cured = passes(patient_.with(remedy.setting, remedy.value));
      if (!cured) return false;
      if (!*cured) {
        finding.message += fmt::format(" With {} it failed too.", remedy.title);
        continue;
      }
      // Fresh workers alone cure a passing fault, and the remedy must not get the credit.
      if (setback_.rung != Rung::peer_copies && passes(patient_.options) == true) {
        finding.message += " In fresh workers it passed with no change, so the fault comes and goes.";
        return true;
      }
      finding.message += fmt::format(" With {} the {} passed.", remedy.title,
                                     rung_ == Rung::start_up ? "start-up" : "collectives");
      finding.fix = remedy.fix;
      if (finding.subject.empty()) finding.subject = remedy.part;
      return true;
    }
    return false;
  }

  // A host, or with fewer than three hosts a rank, that fails with both neighbours while other pairs pass.
  void narrow_down(Finding& finding) {
    const bool by_host = patient_.job.hosts.size() >= 3;
    std::vector<std::vector<int>> parts;
    std::vector<std::string> hosts;  // of each part
    int rank = 0;
    for (const ProcessFacts& process : patient_.job.processes) {
      for (std::size_t device = 0; device < process.devices.size(); ++device) {
        const std::size_t part = by_host ? process.host : parts.size();
        parts.resize(std::max(parts.size(), part + 1));
        hosts.resize(parts.size(), patient_.job.host_name(process));
        parts[part].push_back(rank++);
      }
    }
    std::vector<int> failed_pairs(parts.size());
    for (const NeighbourRound& round : neighbour_rounds(parts.size())) {
      const std::set<int> failed = failed_ranks(pair_groups(parts, round));
      if (out_of_time()) return;
      for (const auto& [one, other] : round) {
        const auto is_hit = [&failed](int member) { return failed.contains(member); };
        if (std::ranges::none_of(parts[one], is_hit) && std::ranges::none_of(parts[other], is_hit)) continue;
        ++failed_pairs[one];
        ++failed_pairs[other];
      }
    }
    if (std::ranges::count(failed_pairs, 2) != 1) return;
    const std::size_t part = std::ranges::find(failed_pairs, 2) - failed_pairs.begin();
    finding.subject = hosts[part];
    finding.message += fmt::format(" In pairs, only {} failed with both of its neighbours.",
                                   by_host ? hosts[part] : fmt::format("rank {} on {}", part, hosts[part]));
  }

  bool out_of_time() {
    std::array late{std::chrono::steady_clock::now() >= limits_.end ? 1.0 : 0.0};
    patient_.session.team().maximum(late);
    return late[0] > 0;
  }

 private:
  // Nothing if the time ran out first.
  std::optional<bool> passes(const DeviceOptions& options) {
    if (out_of_time()) return std::nullopt;
    if (!Traffic(patient_.session, options, limits_).climb_to(rung_)) return true;
    return out_of_time() ? std::nullopt : std::optional(false);
  }

  std::set<int> failed_ranks(std::vector<Group> pairs) {
    if (out_of_time()) return {};
    Traffic traffic(patient_.session, patient_.options, limits_);
    const std::optional<Setback> setback = traffic.attempt(rung_, [&] {
      traffic.open();
      traffic.reserve();
      if (rung_ == Rung::communicators) traffic.start_up();  // the pairs must come second too
      traffic.measure(traffic.connect(std::move(pairs), "pairs"), traffic.large_bytes(), 1);
    });
    std::set<int> ranks;
    for (const RankFailure& failure : setback ? setback->failures : std::vector<RankFailure>{})
      ranks.insert(failure.rank);
    return ranks;
  }

  const Patient& patient_;
  const Setback& setback_;
  const StepLimits& limits_;
  Rung rung_;  // that a remedy must reach
};

}  // namespace

DeviceOptions Patient::with(const std::string& setting, const std::string& value) const {
  DeviceOptions changed = options;
  changed.environment[setting] = value;
  return changed;
}

Finding explain_setback(const Patient& patient, const Diagnosis& diagnosis, const Setback& setback,
                        const StepLimits& limits) {
  const JobFacts& job = patient.job;
  Finding finding{Severity::fault, culprit_host(setback, diagnosis.ranks), setback.symptom};
  if (job.backend == Backend::nccl) {
    finding.fix =
        "export NCCL_DEBUG=INFO  # run again, and read that rank's first warning; see also sudo dmesg";
    Rescue rescue(patient, setback, limits);
    const std::size_t own_host = job.processes[patient.session.team().process()].host;
    if (!rescue.try_remedies(plan_remedies(job, diagnosis, setback.rung, own_host), finding)) {
      if (finding.subject.empty() && setback.rung != Rung::peer_copies) rescue.narrow_down(finding);
      if (rescue.out_of_time())
        finding.message += " The time for remedies ran out; a longer --timeout tries more.";
    }
  }
  if (finding.subject.empty())
    finding.subject = job.several_hosts() ? std::string(name_of(job.backend)) : job.hosts.front().node.host;
  return finding;
}

}  // namespace busgauge

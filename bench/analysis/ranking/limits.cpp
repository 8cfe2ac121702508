#include "analysis/ranking/limits.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <initializer_list>
#include <map>
#include <optional>
#include <utility>

#include "analysis/ranking/job_changes.hpp"
#include "core/error.hpp"
#include "core/lists.hpp"
#include "model/training/modules.hpp"

namespace busgauge::analysis {
namespace {

constexpr double unlimited_gbps = 1e4;  // far more than a PCIe slot carries
constexpr int sizes_beyond_a_boundary = 3;
constexpr double searches_per_limit = 4;  // about, in time

// 100M, 110M, ... 990M, 1B, 1.1B, ... 10T.
std::vector<std::string> model_sizes() {
  std::vector<std::string> sizes;
  for (const auto& [tenths, unit] : {std::pair{100, 'M'}, {1, 'B'}, {10, 'B'}, {100, 'B'}, {1, 'T'}}) {
    for (int digits = 10; digits < 100; ++digits)
      sizes.push_back(fmt::format("{:g}{}", digits * tenths / 10.0, unit));
  }
  sizes.emplace_back("10T");
  return sizes;
}

// From `first` to `last`, by `first` or by a sixteenth of the last power of two if that is more.
std::vector<int> widening_steps(int first, int last) {
  std::vector<int> steps;
  for (int step = first; step <= last;
       step += std::max(first, static_cast<int>(std::bit_floor(static_cast<unsigned>(step)) / 16)))
    steps.push_back(step);
  return steps;
}

// The last of `count` values that holds; -1 if none does. A few beyond each boundary are tried too, since a
// larger job may divide better among the GPUs.
template <class Holds>
int last_holding(int count, int look_ahead, Holds holds) {
  int best = -1;
  for (bool moved = true; moved;) {
    for (int fails = count; fails - best > 1;) {
      const int middle = best + (fails - best) / 2;
      (holds(middle) ? best : fails) = middle;
    }
    moved = false;
    for (int next = std::min(count - 1, best + look_ahead); next > best + 1 && !moved; --next) {
      moved = holds(next);
      if (moved) best = next;
    }
  }
  return best;
}

// The job as given, and then with each further step of saving memory.
std::vector<ChangedRequest> ways_to_train(const model::JobRequest& asked, const model::ClusterModel& cluster,
                                          const ReadJob& read_job) {
  std::vector<ChangedRequest> ways{{.request = asked}};
  const auto add = [&](std::initializer_list<MemorySaver> further) {
    std::vector savers{MemorySaver::fused_layers, MemorySaver::sharding, MemorySaver::checkpointing,
                       MemorySaver::least_micro_batch, MemorySaver::sync_each_batch};
    append(savers, further);
    ChangedRequest way = saving_memory(asked, savers, read_job);
    if (std::ranges::count(ways, way.flags, &ChangedRequest::flags) == 0) ways.push_back(std::move(way));
  };
  add({});
  add({MemorySaver::small_optimizer});
  add({MemorySaver::adapters});
  add({MemorySaver::four_bits});
  // Without the host's memory, nothing would bound the answer.
  if (cluster.host_memory)
    add({MemorySaver::four_bits, MemorySaver::offload_activations, MemorySaver::offload_states});
  return ways;
}

// More GPUs are not always faster, and some counts have no layout at all. So it doubles until a count will
// do, and then tries each below it that could.
class GpuCountSearch {
 public:
  GpuCountSearch(const model::ClusterModel& cluster, model::JobRequest asked, const Terms& terms)
      : cluster_(cluster), asked_(std::move(asked)), terms_(terms) {
    const model::ClusterModel largest = sized_for(most_job_gpus, cluster);
    per_node_ = largest.spec().gpus_per_node;
    for (int gpus = 1; gpus < per_node_; ++gpus) counts_.push_back(gpus);
    for (const int nodes :
         widening_steps(1, largest.spec().network ? most_job_gpus / per_node_ : largest.nodes()))
      counts_.push_back(nodes * per_node_);
    const int most = counts_.back() / per_node_;
    for (int nodes = 1; nodes <= std::min<model::Count>(most, asked_.global_batch.value_or(0)); ++nodes) {
      if (suits_batch(nodes * per_node_)) counts_.push_back(nodes * per_node_);
    }
    counts_ = sorted_distinct(std::move(counts_));
  }

  // `safely`: at the slow end of the range, and with no tight fit.
  std::optional<int> fewest(bool safely) {
    constexpr int most_futile_doublings = 2;
    int lacking_memory = 0;
    int futile = 0;
    double fastest = 0;
    std::optional<int> enough;
    for (const int gpus : counts_) {
      const bool doubled =
          std::has_single_bit(static_cast<unsigned>(gpus < per_node_ ? gpus : gpus / per_node_));
      if (gpus != counts_.back() && (!(doubled || suits_batch(gpus)) || too_few(gpus))) continue;
      if (will_do(gpus, safely)) enough = gpus;
      const double speed = job_on(gpus) ? job_on(gpus)->speed() : 0;
      if (fastest == 0 && speed == 0 && gpus > per_node_) lacking_memory = gpus;
      futile = fastest == 0 || speed > fastest * most_gain_per_gpu || gpus <= per_node_
                   ? 0
                   : futile + (doubled ? 1 : 0);
      fastest = std::max(fastest, speed);
      if (enough || futile > most_futile_doublings) break;
    }
    for (const int gpus : counts_) {
      if (gpus >= enough.value_or(per_node_)) break;
      if ((gpus > lacking_memory || gpus < per_node_) && !too_few(gpus) && will_do(gpus, safely)) return gpus;
    }
    return enough;
  }

  // Empty if it does not fit.
  const std::optional<RankedJob>& job_on(int gpus) {
    const auto [known, added] = tried_.try_emplace(gpus);
    std::optional<RankedJob>& job = known->second;
    if (!added) return job;
    asked_.gpus = {gpus};
    const model::ClusterModel sized = sized_for(gpus, cluster_);
    if (fits_on(sized, asked_)) job = best_job_on(sized, asked_);
    if (job && job->speed() > 0)
      ideal_ =
          std::max(ideal_, job->speed() / std::min(1.0, job->prediction.times->scaling_efficiency) / gpus);
    return job;
  }

  std::optional<RankedJob> fastest_tried() const {
    std::optional<RankedJob> best;
    for (const auto& [gpus, job] : tried_) {
      if (job && (!best || job->preferred_to(*best))) best = job;
    }
    return best;
  }

 private:
  // Fewer GPUs leave less memory, so they do not gain more than this on what more do without communication.
  static constexpr double most_gain_per_gpu = 1.1;

  // With a tensor axis of up to a node, so many GPUs can share the global batch evenly.
  bool suits_batch(int gpus) const {
    return asked_.global_batch && *asked_.global_batch * per_node_ % gpus == 0;
  }

  bool too_few(int gpus) const {
    return terms_.deadline && ideal_ > 0 &&
           gpus * ideal_ * most_gain_per_gpu * terms_.deadline->count() < terms_.tokens.value();
  }

  bool will_do(int gpus, bool safely) {
    const std::optional<RankedJob>& job = job_on(gpus);
    if (!job || job->speed() == 0 || (safely && job->prediction.filled > tight_fit_share)) return false;
    const model::StepTimes& times = job->prediction.times.value();
    return !terms_.deadline ||
           job->run_length(terms_.tokens).value() * (safely ? times.high / times.step : 1) <=
               *terms_.deadline;
  }

  const model::ClusterModel& cluster_;
  model::JobRequest asked_;
  const Terms& terms_;
  int per_node_ = 1;
  std::vector<int> counts_;  // parts of a node, and then whole nodes
  std::map<int, std::optional<RankedJob>> tried_;
  double ideal_ = 0;  // tokens per second on each GPU
};

class LimitSolver {
 public:
  LimitSolver(const Goal& goal, const model::JobRequest& request, Purchase& purchase)
      : goal_(goal), request_(request), purchase_(purchase), terms_(purchase.terms) {}

  void add_system(const model::ClusterModel& cluster, std::size_t system) {
    if (!cluster.gpu())
      throw InputError("--solve needs to know the GPU, and {} does not name it", cluster.name());
    system_ = system;
    model::JobRequest listed = request_;
    if (goal_.unknown == Unknown::model) listed.models.resize(1);
    for (model::Job& job : listed.questions()) {
      for (const int gpus : request_.gpus.empty() || goal_.unknown == Unknown::gpus
                                ? std::vector{cluster.gpus()}
                                : request_.gpus) {
        job.gpus = gpus;
        solve(cluster, narrowed_to(job, request_));
      }
    }
  }

  const std::string& first_obstacle() const { return obstacle_; }

 private:
  void solve(const model::ClusterModel& cluster, const model::JobRequest& asked) {
    switch (goal_.unknown) {
      case Unknown::model:
      case Unknown::seq_len:
        return add_largest(cluster, asked);
      case Unknown::gpus:
        return add_fewest_gpus(cluster, asked);
      case Unknown::nic:
        return add_slowest_nic(cluster, asked);
      case Unknown::jobs:
        return add_separate_jobs(cluster, asked);
    }
  }

  Limit& add_limit(const model::JobRequest& asked, std::optional<double> value,
                   std::optional<RankedJob> job) {
    Limit& limit = purchase_.limits.emplace_back(Limit{.system = system_, .value = value});
    if (goal_.unknown != Unknown::model) limit.model = asked.models.front().name;
    if (goal_.unknown != Unknown::seq_len) limit.seq_len = asked.common.seq_len;
    if (goal_.unknown != Unknown::gpus) limit.gpus = asked.gpus.front();
    if (!job) return limit;
    job->system = system_;
    limit.rank = purchase_.ranking.size();
    purchase_.bests.push_back({*limit.rank});
    purchase_.ranking.push_back(*std::move(job));
    return limit;
  }

  // As best_job_on(), but says why if no job can be laid out.
  std::optional<RankedJob> best_or_note(const model::ClusterModel& cluster, const model::JobRequest& asked) {
    std::optional<RankedJob> best = best_job_on(cluster, asked);
    if (best) return best;
    SystemJobs found = jobs_on(cluster, asked);
    if (obstacle_.empty()) obstacle_ = found.first_obstacle;
    if (!found.left_out.empty()) note_once(purchase_.findings, std::move(found.left_out.front()));
    return std::nullopt;
  }

  // The models to choose from, the smallest first.
  int model_count() {
    if (request_.models.size() == 1) return static_cast<int>(sizes_.size());
    if (models_.empty()) {
      std::vector<model::ModelShape> listed = request_.models;
      std::ranges::stable_sort(listed, {}, model::count_parameters);
      for (model::ModelShape& shape : listed)
        models_.emplace(static_cast<int>(models_.size()), std::move(shape));
    }
    return static_cast<int>(models_.size());
  }

  const model::ModelShape& model_at(int index) {
    if (!models_.contains(index)) models_.emplace(index, goal_.model_of_size(sizes_[index]));
    return models_.at(index);
  }

  void add_largest(const model::ClusterModel& cluster, const model::JobRequest& asked) {
    constexpr int shortest_sequence = 256;
    constexpr int longest_sequence = 1 << 24;
    const bool of_models = goal_.unknown == Unknown::model;
    const model::ModelShape& given = asked.models.front();
    const std::vector<int> lengths =
        widening_steps(shortest_sequence, given.positions > 0 && given.family == model::Family::gpt2
                                              ? static_cast<int>(given.positions)
                                              : longest_sequence);
    const int count = of_models ? model_count() : static_cast<int>(lengths.size());
    const auto value_at = [&](int index) {
      return static_cast<double>(of_models ? model::count_parameters(model_at(index)) : lengths[index]);
    };
    std::optional<int> as_given;
    for (const ChangedRequest& way : ways_to_train(asked, cluster, goal_.read_job)) {
      model::JobRequest tried = way.request;
      const auto at = [&](int index) -> const model::JobRequest& {
        if (of_models) tried.models = {model_at(index)};
        if (!of_models) tried.common.seq_len = lengths[index];
        return tried;
      };
      const auto last_within = [&](int below, double most_filled) {
        const auto holds = [&](int index) { return fits_on(cluster, at(index), most_filled); };
        if (!of_models || request_.models.size() == 1)
          return last_holding(below, most_filled < 1 ? 0 : sizes_beyond_a_boundary, holds);
        int index = below - 1;  // named models differ too much for a bisection
        while (index >= 0 && !holds(index)) --index;
        return index;
      };
      int last = last_within(count, 1);
      if (as_given && last <= *as_given) continue;
      std::optional<RankedJob> best = count > 0 ? best_or_note(cluster, at(std::max(last, 0))) : std::nullopt;
      if (!best || best->speed() == 0) last = -1;
      if (!as_given) as_given = last;
      Limit& limit =
          add_limit(asked, last < 0 ? std::nullopt : std::optional(value_at(last)), std::move(best));
      limit.flags = way.flags;
      const int roomy = last_within(last + 1, tight_fit_share);
      if (roomy < 0) continue;
      limit.safe_value = value_at(roomy);
      if (of_models) limit.safe_model = model_at(roomy).name;
    }
  }

  void add_fewest_gpus(const model::ClusterModel& cluster, const model::JobRequest& asked) {
    GpuCountSearch search(cluster, asked, terms_);
    const std::optional<int> gpus = search.fewest(false);
    std::optional<RankedJob> shown = gpus ? search.job_on(*gpus) : search.fastest_tried();
    if (!shown) shown = best_or_note(cluster, asked);
    add_limit(asked, gpus, std::move(shown)).safe_value = gpus ? search.fewest(true) : std::nullopt;
  }

  void add_slowest_nic(const model::ClusterModel& cluster, const model::JobRequest& asked) {
    NodeSpec spec = cluster.spec();
    if (cluster.has_measurements)
      throw InputError("--solve nic changes the hardware, so {} must be described without measurements",
                       cluster.name());
    if (!spec.network)
      throw InputError("--solve nic needs a network in the system file of {}", cluster.name());
    if (asked.gpus.front() <= spec.gpus_per_node)
      throw InputError("--solve nic needs several nodes: give --gpus above {} for {}", spec.gpus_per_node,
                       cluster.name());
    const auto with_nics = [&](double gbps) {
      spec.network->gbps = gbps;
      return rebuilt_with(spec, cluster);
    };
    std::optional<RankedJob> shown = best_or_note(with_nics(unlimited_gbps), asked);
    const double full_speed = shown ? shown->speed() : 0;
    const double wanted = goal_.scaling * full_speed;
    std::optional<double> slowest;
    // A faster NIC slows no layout, so this is a bisection.
    for (std::size_t first = 0, end = full_speed > 0 ? nic_rates_gbps.size() : 0; first < end;) {
      const std::size_t middle = (first + end) / 2;
      std::optional<RankedJob> job = best_job_on(with_nics(nic_rates_gbps.at(middle)), asked, wanted);
      if (!job || job->speed() < wanted) {
        first = middle + 1;
        continue;
      }
      slowest = nic_rates_gbps.at(middle);
      shown = std::move(job);
      end = middle;
    }
    if (full_speed > 0 && !slowest) shown = best_job_on(with_nics(nic_rates_gbps.back()), asked);
    const std::optional<double> kept =
        shown && full_speed > 0 ? std::optional(shown->speed() / full_speed) : std::nullopt;
    add_limit(asked, slowest, std::move(shown)).speed_kept = kept;
  }

  // One job on all GPUs, and one on each node, NVLink domain and card.
  void add_separate_jobs(const model::ClusterModel& cluster, model::JobRequest asked) {
    const NodeSpec& spec = cluster.spec();
    const int all = asked.gpus.front();
    std::vector<int> sizes =
        sorted_distinct(std::vector{1, spec.nvlink.whole_domain(), spec.gpus_per_node, all});
    std::ranges::reverse(sizes);
    for (const int gpus : sizes) {
      if (all % gpus != 0) continue;
      model::ClusterModel shared = cluster;
      if (shared.host_memory) *shared.host_memory /= std::max(1, std::min(all, spec.gpus_per_node) / gpus);
      asked.gpus = {gpus};
      std::optional<RankedJob> best = best_or_note(shared, asked);
      const bool runs = best && best->speed() > 0;
      add_limit(asked, runs ? std::optional<double>(all / gpus) : std::nullopt, std::move(best));
    }
  }

  const Goal& goal_;
  const model::JobRequest& request_;
  Purchase& purchase_;
  const Terms& terms_;
  std::size_t system_ = 0;
  std::vector<std::string> sizes_ = model_sizes();
  std::map<int, model::ModelShape> models_;
  std::string obstacle_;
};

}  // namespace

Purchase solve_for_purchase(const Goal& goal, const model::JobRequest& request,
                            std::vector<model::ClusterModel> clusters, const Terms& terms) {
  require_few_jobs(request, clusters.size(), searches_per_limit);
  Purchase purchase{.findings = request.findings, .terms = terms};
  settle_prices(clusters, purchase.terms, purchase.findings);
  LimitSolver solver(goal, request, purchase);
  for (std::size_t system = 0; system < clusters.size(); ++system) {
    solver.add_system(clusters[system], system);
    note_kind_of_system(purchase.findings, clusters[system]);
  }
  if (purchase.ranking.empty())
    throw InputError("{}",
                     solver.first_obstacle().empty() ? "no job can be laid out" : solver.first_obstacle());
  add_purchase_notes(purchase, request, clusters);
  // A limit is a tight fit by its nature, and may have as many nodes as it needs.
  std::erase_if(purchase.findings, [&](const Finding& finding) {
    const bool of_size = goal.unknown == Unknown::model || goal.unknown == Unknown::seq_len;
    return (finding.code == Code::tight_fit && of_size) ||
           (finding.code == Code::power_left_out && !terms.hours) ||
           (finding.code == Code::job_needs_more_nodes && !of_size) ||
           (finding.code == Code::model_scaled && goal.unknown == Unknown::model);
  });
  return purchase;
}

}  // namespace busgauge::analysis

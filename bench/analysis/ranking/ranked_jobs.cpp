#include "analysis/ranking/ranked_jobs.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "analysis/ranking/layout_search.hpp"
#include "cluster/healthy_topology.hpp"
#include "core/error.hpp"

namespace busgauge::analysis {
namespace {

// Visits each job that a request lists, before any search, and keeps the reasons of those that cannot run.
class RequestWalk {
 public:
  using SharedCluster = std::shared_ptr<const model::ClusterModel>;
  using Visit = std::function<void(const model::Job&, const SharedCluster&, model::StepPredictor&)>;

  RequestWalk(const model::JobRequest& request, SystemJobs& found) : request_(request), found_(found) {}

  void run(const model::ClusterModel& cluster, const Visit& visit) {
    const auto as_given = std::make_shared<const model::ClusterModel>(cluster);
    for (const int gpus : request_.gpus.empty() ? std::vector{cluster.gpus()} : request_.gpus) {
      attempt(cluster.name(), {{"gpus", gpus}}, [&] {
        visit_jobs(gpus <= cluster.gpus()
                       ? as_given
                       : std::make_shared<const model::ClusterModel>(grown_to(gpus, cluster)),
                   gpus, visit);
      });
    }
  }

 private:
  template <class Action>
  void attempt(const std::string& system, std::vector<Field> job, Action action) {
    try {
      action();
    } catch (const InputError& error) {
      if (found_.first_obstacle.empty())
        found_.first_obstacle = fmt::format("no job can be priced on {}: {}", system, error.what());
      job.push_back({"reason", ForeignText{error.what()}});
      note_once(found_.left_out,
                {Code::job_left_out, Severity::note, Subject::of_system(system), std::move(job)});
    }
  }

  // On one GPU all strategies are the same, and HSDP needs several groups.
  bool is_redundant(model::Strategy strategy, int gpus) const {
    if (request_.strategies.size() == 1 || request_.searched) return false;
    if (gpus == 1) return strategy != request_.strategies.front();
    return strategy == model::Strategy::hsdp && gpus < 4 && !request_.common.shard_size;
  }

  void visit_jobs(const SharedCluster& cluster, int gpus, const Visit& visit) {
    model::StepPredictor predictor(*cluster, gpus);
    const std::vector<model::Count>& listed = request_.micro_batches;
    for (model::Job& job : request_.questions()) {
      job.gpus = gpus;
      for (const model::Strategy strategy : request_.strategies) {
        if (is_redundant(strategy, gpus)) continue;
        job.strategy = strategy;
        for (const model::Count micro_batch : listed.empty() ? std::vector{job.micro_batch} : listed) {
          job.micro_batch = micro_batch;
          attempt(cluster->name(), {{"strategy", strategy}, {"model", job.model.name}, {"gpus", gpus}},
                  [&] { visit(job, cluster, predictor); });
        }
      }
    }
  }

  const model::JobRequest& request_;
  SystemJobs& found_;
};

// With `to_beat`, a search may miss what cannot beat that speed, or a job that was found before.
SystemJobs jobs_beating(std::optional<double> to_beat, const model::ClusterModel& cluster,
                        const model::JobRequest& request) {
  SystemJobs found;
  const auto add = [&](const model::Job& job, const RequestWalk::SharedCluster& sized,
                       model::StepPredictor& predictor) {
    if (!request.searched) {
      found.jobs.push_back({model::predict_step(request.completed(job), *sized), 0, sized});
      return;
    }
    for (model::Prediction& prediction :
         search_layouts(job, request, *sized, predictor, to_beat.value_or(0))) {
      found.jobs.push_back({std::move(prediction), 0, sized});
      if (to_beat) to_beat = std::max(*to_beat, found.jobs.back().speed());
    }
  };
  RequestWalk(request, found).run(cluster, add);
  return found;
}

}  // namespace

std::optional<double> RankedJob::tokens_per_s_per_price() const {
  if (!prediction.times || prediction.times->tokens_per_s == 0 || !cluster->price) return std::nullopt;
  return prediction.times->tokens_per_s / cluster->price->amount;
}

double RankedJob::speed() const {
  if (profiled && !profiled->tokens_per_step) return profiled->speedup;
  return prediction.times && prediction.fits != false ? prediction.times->tokens_per_s : 0;
}

std::optional<Seconds> RankedJob::run_length(std::optional<double> tokens) const {
  if (!tokens || !prediction.times) return std::nullopt;
  const double each = profiled ? profiled->tokens_per_step.value() : prediction.job.tokens_per_step();
  return prediction.times->step * std::ceil(*tokens / each);
}

bool RankedJob::preferred_to(const RankedJob& other) const {
  if (prediction.fits == false && other.prediction.fits == false)
    return prediction.filled < other.prediction.filled;
  return prediction.better_than(other.prediction);
}

SystemJobs jobs_on(const model::ClusterModel& cluster, const model::JobRequest& request) {
  return jobs_beating(std::nullopt, cluster, request);
}

std::optional<RankedJob> best_job_on(const model::ClusterModel& cluster, const model::JobRequest& request,
                                     double to_beat) {
  std::vector<RankedJob> jobs = jobs_beating(to_beat, cluster, request).jobs;
  if (jobs.empty()) return std::nullopt;
  return std::move(*std::ranges::min_element(jobs, &RankedJob::preferred_to));
}

bool fits_on(const model::ClusterModel& cluster, const model::JobRequest& request, double most_filled) {
  SystemJobs unused;
  bool fits = false;
  RequestWalk(request, unused)
      .run(cluster, [&](const model::Job& job, const RequestWalk::SharedCluster& sized,
                        model::StepPredictor& predictor) {
        if (fits) return;
        if (request.searched) {
          fits = some_layout_fits(job, request, *sized, predictor, most_filled);
          return;
        }
        const model::Prediction prediction = model::predict_step(request.completed(job), *sized);
        fits = prediction.fits == true && prediction.filled <= most_filled;
      });
  return fits;
}

model::JobRequest narrowed_to(const model::Job& job, model::JobRequest request) {
  request.models = {job.model};
  request.seq_lens.clear();
  request.common.seq_len = job.seq_len;
  request.gpus = {job.gpus};
  return request;
}

model::JobRequest pinned_to(const model::Job& job, const model::JobRequest& request) {
  return {.common = job,
          .models = {job.model},
          .strategies = {job.strategy},
          .gpus = {job.gpus},
          .global_batch = request.global_batch,
          .settings = request.settings};
}

model::ClusterModel sized_for(int gpus, const model::ClusterModel& cluster) {
  if (!cluster.bare_gpu) return cluster;
  model::ClusterModel servers = model::modelled_cluster(cluster::usual_servers(cluster.spec().gpu, gpus));
  servers.bare_gpu = true;
  return servers;
}

model::ClusterModel grown_to(int gpus, model::ClusterModel cluster) {
  const int nodes = divide_up(gpus, cluster.spec().gpus_per_node);
  if (cluster.modelled && !cluster.spec().network)
    throw InputError("it has {} GPUs, and no network over which to add nodes", cluster.gpus());
  const double growth = 1.0 * nodes / cluster.nodes();
  if (cluster.price) cluster.price->amount *= growth;
  if (cluster.price_per_hour) cluster.price_per_hour->amount *= growth;
  if (cluster.power_w) *cluster.power_w *= growth;
  cluster.topology.nodes.front().count = nodes;
  return cluster;
}

model::ClusterModel rebuilt_with(const NodeSpec& spec, model::ClusterModel cluster) {
  model::ClusterModel modelled =
      model::modelled_cluster(cluster::rebuilt(cluster.topology, spec, cluster.nodes()));
  cluster.topology = std::move(modelled.topology);
  cluster.cost = std::move(modelled.cost);
  cluster.has_measurements = false;
  return cluster;
}

void note_once(std::vector<Finding>& findings, Finding finding) {
  if (std::ranges::find(findings, finding) == findings.end()) findings.push_back(std::move(finding));
}

}  // namespace busgauge::analysis

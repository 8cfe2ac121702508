#include <cmath>

#include "cluster/healthy_topology.hpp"
#include "core/lists.hpp"
#include "model/training/conventions.hpp"
#include "report/predict_report.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {
namespace {

Json whole_bytes(double bytes) {
  constexpr double largest_integer = 9e18;
  return bytes < largest_integer ? Json(std::llround(bytes)) : Json(bytes);
}

Json prediction_json(const PredictAnswer& answer, const analysis::RankedJob& ranked) {
  const model::Prediction& prediction = ranked.prediction;
  const model::Job& job = prediction.job;
  const model::StepTimes times = prediction.times.value_or(model::StepTimes{});
  const auto timed = [&](auto value) { return prediction.times ? Json(value) : Json(); };
  const auto if_sent = [&](auto value) { return job.gpus > 1 ? Json(value) : Json(); };
  Json json{{"system", prediction.system},
            {"model", job.model.name},
            {"strategy", job.strategy},
            {"gpus", job.gpus},
            {"shard_size", job.shard_size},
            {"tp", job.tensor_ranks()},
            {"cp", job.context},
            {"ep", job.expert},
            {"pp", job.pipeline},
            {"parameters", prediction.parameters},
            {"trainable_parameters", prediction.trainable_parameters},
            {"step_s", timed(times.step)},
            {"step_s_low", timed(times.low)},
            {"step_s_high", timed(times.high)},
            {"tokens_per_step", job.tokens_per_step()},
            {"tokens_per_s", timed(times.tokens_per_s)},
            {"scaling_efficiency", timed(times.scaling_efficiency)},
            {"compute_s", timed(times.compute)},
            {"grad_sync_s", prediction.communication.sync()},
            {"gather_s", prediction.communication.gather},
            {"activation_sync_s", prediction.communication.activation_sync},
            {"exposed_grad_sync_s", timed(times.exposed.sync())},
            {"exposed_gather_s", timed(times.exposed.gather)},
            {"exposed_activation_sync_s", timed(times.exposed.activation_sync)},
            {"received_bytes_per_gpu", whole_bytes(prediction.received_bytes)},
            {"state_bytes_per_gpu", whole_bytes(prediction.memory.states)},
            {"activation_bytes_per_gpu", whole_bytes(prediction.memory.activations)},
            {"peak_bytes_per_gpu", whole_bytes(prediction.memory.peak)},
            {"fits", prediction.fits},
            {"price", ranked.cluster->price ? Json(ranked.cluster->price->amount) : Json()},
            {"tokens_per_s_per_price", ranked.tokens_per_s_per_price()},
            {"run_s", answer.run_length(prediction)},
            {"limited_by", if_sent(prediction.limited_by)},
            {"communication_basis", if_sent(prediction.basis)},
            {"compute_basis", timed(job.compute ? Basis::measured : Basis::modelled)},
            {"caveat", text_or_null(caveat_of(ranked.cluster->kind))},
            {"launch_wait_s", timed(times.launch_wait)},
            {"seq_len", job.seq_len},
            {"micro_batch", job.micro_batch},
            {"grad_accum", job.grad_accum},
            {"recompute", job.recompute},
            {"virtual_stages", job.virtual_stages},
            {"sequence_parallel", model::is_sequence_parallel(job)},
            {"cp_kind", job.context > 1 ? Json(model::context_kind_of(job)) : Json()},
            {"bubble_s", timed(times.bubble)},
            {"offload_s", prediction.communication.offload},
            {"exposed_offload_s", timed(times.exposed.offload)},
            {"host_bytes_per_node", whole_bytes(prediction.host_bytes)},
            {"peak_bytes_by_stage", mapped(prediction.stage_peaks, whole_bytes)},
            {"unvalidated", prediction.unvalidated}};
  if (!answer.trace) return json;
  Json& collectives = json["collectives"] = Json::array();
  for_each_collective(prediction.schedule, [&](const model::Task& task, const model::Stream& stream) {
    collectives.push_back({{"collective", task.collective},
                           {"bytes", task.bytes},
                           {"ranks", stream.ranks.size},
                           {"group", stream.group}});
  });
  return json;
}

Json system_best_json(const analysis::Purchase& purchase, const analysis::SystemBest& best) {
  const model::Prediction& prediction = purchase.ranking[best.rank].prediction;
  Json json{{"system", prediction.system},
            {"model", prediction.job.model.name},
            {"prediction", best.rank},
            {"framework_settings",
             model::framework_offers(prediction.job) ? Json(framework_settings(prediction.job)) : Json()},
            {"what_ifs", Json::array()},
            {"scaling", Json::array()}};
  for (const analysis::WhatIf& what_if : best.what_ifs) {
    json["what_ifs"].push_back({{"change", message_of(what_if.change)}, {"speedup", what_if.speedup}});
  }
  for (const analysis::ScalingPoint& point : best.scaling) {
    json["scaling"].push_back({{"gpus", point.gpus},
                               {"tokens_per_s", point.times.tokens_per_s},
                               {"scaling_efficiency", point.times.scaling_efficiency},
                               {"fits", point.fits}});
  }
  return json;
}

}  // namespace

Json predict_json(const PredictAnswer& answer) {
  const analysis::Purchase& purchase = answer.purchase;
  Json json{{"predictions", Json::array()}, {"best_by_system", Json::array()},       {"job", Json::array()},
            {"systems", Json::array()},     {"findings", worded(purchase.findings)}, {"caveat", nullptr}};
  for (const analysis::RankedJob& ranked : purchase.ranking)
    json["predictions"].push_back(prediction_json(answer, ranked));
  for (const analysis::SystemBest& best : purchase.bests)
    json["best_by_system"].push_back(system_best_json(purchase, best));
  for (const model::Setting& setting : answer.request.settings) {
    json["job"].push_back({{"setting", setting.name},
                           {"value", setting.value},
                           {"origin", setting.origin},
                           {"applies", setting.applies}});
  }
  for (const model::ClusterModel& cluster : answer.clusters) {
    json["systems"].push_back(
        {{"name", cluster.name()},
         {"hardware", cluster.modelled ? Json(message_of(cluster::hardware_of(cluster.topology))) : Json()},
         {"assumed", messages_of(cluster.topology.assumptions)}});
    if (cluster.kind != RunKind::gpu_interconnect) json["caveat"] = caveat_of(cluster.kind);
  }
  return json;
}

}  // namespace busgauge::report

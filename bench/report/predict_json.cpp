#include <fmt/ranges.h>

#include <cmath>
#include <optional>

#include "cluster/healthy_topology.hpp"
#include "core/lists.hpp"
#include "model/training/conventions.hpp"
#include "report/predict_report.hpp"
#include "report/quote_table.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {
namespace {

Json whole_bytes(double bytes) {
  constexpr double largest_integer = 9e18;
  return bytes < largest_integer ? Json(std::llround(bytes)) : Json(bytes);
}

Json amount_json(const std::optional<model::Price>& price) { return price ? Json(price->amount) : Json(); }

Json prediction_json(const PredictAnswer& answer, const analysis::RankedJob& ranked) {
  const model::Prediction& prediction = ranked.prediction;
  const model::Job& job = prediction.job;
  const model::StepTimes times = prediction.times.value_or(model::StepTimes{});
  const auto timed = [&](auto value) { return prediction.times ? Json(value) : Json(); };
  const auto if_sent = [&](auto value) { return job.gpus > 1 ? Json(value) : Json(); };
  const model::ClusterModel& cluster = *ranked.cluster;
  const std::optional<Seconds> run = ranked.run_length(answer.purchase.terms.tokens);
  const analysis::RunCosts costs =
      run ? analysis::run_costs(cluster, *run, answer.purchase.terms) : analysis::RunCosts{};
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
            {"price", amount_json(cluster.price)},
            {"tokens_per_s_per_price", ranked.tokens_per_s_per_price()},
            {"run_s", run},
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
            {"unvalidated", prediction.unvalidated},
            {"bottleneck", prediction.times ? Json(bottleneck_of(times)) : Json()},
            {"memory_filled", cluster.gpu() ? Json(prediction.filled) : Json()},
            {"price_per_hour", amount_json(cluster.price_per_hour)},
            {"currency", text_or_null(analysis::currency_of(cluster))},
            {"run_cost", costs.rented},
            {"run_cost_if_bought", costs.bought},
            {"run_kwh", costs.kwh}};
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
    json["what_ifs"].push_back({{"change", message_of(what_if.change)},
                                {"speedup", what_if.speedup},
                                {"kind", what_if.kind},
                                {"unvalidated", what_if.unvalidated},
                                {"speedup_after_settings", what_if.speedup_after_settings},
                                {"tokens_per_s", what_if.tokens_per_s},
                                {"side_effects", messages_of(what_if.side_effects)}});
  }
  for (const analysis::ScalingPoint& point : best.scaling) {
    json["scaling"].push_back({{"gpus", point.gpus},
                               {"tokens_per_s", point.times.tokens_per_s},
                               {"scaling_efficiency", point.times.scaling_efficiency},
                               {"fits", point.fits}});
  }
  return json;
}

Json recommendation_json(const PredictAnswer& answer, const analysis::QuoteComparison& comparison) {
  const auto rank_of = [&](std::optional<std::size_t> offer) {
    return offer ? Json(comparison.offers[*offer].rank) : Json();
  };
  const auto offer_json = [&](const analysis::Offer& offer) {
    const bool pays = offer.break_even_hours && std::isfinite(*offer.break_even_hours);
    return Json{{"system", answer.purchase.ranking[offer.rank].prediction.system},
                {"prediction", offer.rank},
                {"over_budget", offer.over_budget},
                {"misses_deadline", offer.late},
                {"break_even_hours", pays ? Json(offer.break_even_hours) : Json()}};
  };
  const analysis::Choice& choice = comparison.choice;
  const std::optional<analysis::Doubt>& doubt = comparison.doubt;
  const model::Job& job = answer.purchase.ranking[comparison.offers.front().rank].prediction.job;
  const Json quotes = mapped(comparison.offers, offer_json);
  return {{"model", job.model.name},
          {"seq_len", job.seq_len},
          {"system", choice.pick ? quotes[*choice.pick]["system"] : Json()},
          {"prediction", rank_of(choice.pick)},
          {"merit", choice.pick ? Json(choice.merit) : Json()},
          {"best_to_buy", rank_of(choice.to_buy)},
          {"best_to_rent", rank_of(choice.to_rent)},
          {"margin", comparison.margin},
          {"doubt", doubt ? Json{{"kind", doubt->kind},
                                 {"instead", rank_of(doubt->instead)},
                                 {"changed", rank_of(doubt->changed)},
                                 {"change", text_or_null(message_of(doubt->change))}}
                          : Json()},
          {"text", recommendation_of(answer, comparison).text},
          {"quotes", quotes}};
}

// The unknown's own key holds the answer.
Json limit_json(const PredictAnswer& answer, const analysis::Limit& limit) {
  using analysis::Unknown;
  const Unknown unknown = answer.goal.value().unknown;
  const analysis::RankedJob* const ranked = limit.rank ? &answer.purchase.ranking[*limit.rank] : nullptr;
  const bool runs = ranked != nullptr && ranked->speed() > 0;
  const auto whole = [](std::optional<double> value) { return value ? Json(std::llround(*value)) : Json(); };
  const bool names_model = unknown == Unknown::model && limit.value && ranked != nullptr;
  return {{"system", answer.clusters[limit.system].name()},
          {"solved_for", unknown},
          {"value", whole(limit.value)},
          {"model", text_or_null(names_model ? ranked->prediction.job.model.name : limit.model)},
          {"seq_len", unknown == Unknown::seq_len ? whole(limit.value) : Json(limit.seq_len)},
          {"gpus", unknown == Unknown::gpus ? whole(limit.value) : Json(limit.gpus)},
          {"flags", fmt::format("{}", fmt::join(command_words(limit.flags), " "))},
          {"safe_value", whole(limit.safe_value)},
          {"safe_model", text_or_null(limit.safe_model)},
          {"tokens_per_s", runs ? Json(ranked->speed()) : Json()},
          {"speed_kept", limit.speed_kept},
          {"prediction", limit.rank}};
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
  json["recommendations"] = mapped(purchase.comparisons, [&](const analysis::QuoteComparison& each) {
    return recommendation_json(answer, each);
  });
  json["limits"] =
      mapped(purchase.limits, [&](const analysis::Limit& each) { return limit_json(answer, each); });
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

// What predict --solve found.

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/lists.hpp"
#include "core/text.hpp"
#include "report/predict_report.hpp"
#include "report/quote_table.hpp"

namespace busgauge::report {
namespace {

using analysis::Limit;
using analysis::Unknown;

// One system's limits for one job.
using SystemLimits = std::vector<const Limit*>;

class LimitWords {
 public:
  explicit LimitWords(const PredictAnswer& answer)
      : answer_(answer), purchase_(answer.purchase), goal_(answer.goal.value()), unknown_(goal_.unknown) {}

  // On the last job that was listed; the table has the others.
  Verdict verdict() const {
    constexpr std::size_t most_systems_worded = 3;
    const Limit& last = purchase_.limits.back();
    model::Job job = answer_.request.common;
    job.model.name = last.model;
    job.seq_len = last.seq_len;
    Verdict verdict{Tone::good, fmt::format("For {}", job_text(job))};
    for (std::size_t system = 0; system < std::min(answer_.clusters.size(), most_systems_worded); ++system) {
      SystemLimits limits;
      for (const Limit& limit : purchase_.limits) {
        if (limit.system == system && limit.model == last.model && limit.seq_len == last.seq_len)
          limits.push_back(&limit);
      }
      if (std::ranges::any_of(limits, [](const Limit* limit) { return !limit->value; }))
        verdict.tone = Tone::doubtful;
      verdict.text += (system == 0 ? ", " : "; ") + clause_on(limits);
    }
    verdict.text += '.';
    if (std::ranges::none_of(purchase_.limits, [](const Limit& limit) { return limit.value.has_value(); }))
      verdict.tone = Tone::bad;
    return verdict;
  }

  void add_table(Document& document) const {
    static constexpr auto first_titles =
        name_list("Largest model", "Longest context", "Fewest GPUs", "Slowest NIC", "Jobs at once");
    const std::string spare =
        fmt::format("With {} of memory to spare", share_text(1 - analysis::tight_fit_share));
    Table table{{{"Quote", Align::left},
                 {"Job", Align::left, true},
                 {unknown_ == Unknown::jobs ? "GPUs per job" : "GPUs"},
                 {"Flags to add", Align::left, true},
                 {std::string(first_titles.at(static_cast<std::size_t>(unknown_)))},
                 {purchase_.terms.deadline ? "At the range's slow end" : spare},
                 {"Speed kept"},
                 {"Layout", Align::left, true},
                 {unknown_ == Unknown::jobs ? "Tokens/s of all" : "Tokens/s"},
                 {"Run time"},
                 {"Run cost"}}};
    for (const Limit& limit : purchase_.limits) table.rows.push_back(cells_of(limit));
    drop_columns_of(table, "");
    for (std::vector<std::string>& cells : table.rows)
      std::ranges::replace(cells, std::string(), std::string("-"));
    document.add(std::move(table));
    document.add(Paragraph{caption()});
  }

 private:
  const analysis::RankedJob* job_at(const Limit& limit) const {
    return limit.rank ? &purchase_.ranking[*limit.rank] : nullptr;
  }
  double speed_at(const Limit& limit) const { return limit.rank ? job_at(limit)->speed() : 0; }
  double total_speed(const Limit& limit) const {
    return speed_at(limit) * (unknown_ == Unknown::jobs ? limit.value.value_or(0) : 1);
  }

  // A bare GPU's name would count the GPUs that it was loaded with.
  std::string system_name(const Limit& limit) const {
    const model::ClusterModel& cluster = answer_.clusters[limit.system];
    return cluster.bare_gpu && unknown_ == Unknown::gpus ? cluster.spec().gpu.title : cluster.name();
  }

  std::string value_text(std::optional<double> value, const std::string& model) const {
    if (!value) return "none";
    if (unknown_ == Unknown::model) return model;
    return grouped_text(*value) + (unknown_ == Unknown::nic ? " Gb/s" : "");
  }
  std::string value_text(const Limit& limit) const {
    return value_text(limit.value, limit.rank ? job_at(limit)->prediction.job.model.name : "");
  }

  std::vector<std::string> cells_of(const Limit& limit) const {
    const model::JobRequest& request = answer_.request;
    std::vector<std::string> job;
    if (!limit.model.empty() && request.models.size() > 1) job.push_back(limit.model);
    if (limit.seq_len > 0 && request.seq_lens.size() > 1)
      job.push_back(fmt::format("{} tokens", limit.seq_len));
    const bool shows_gpus = limit.gpus > 0 && (unknown_ >= Unknown::nic || request.gpus.size() > 1);
    std::vector<std::string> cells{system_name(limit),
                                   fmt::format("{}", fmt::join(job, " at ")),
                                   shows_gpus ? std::to_string(limit.gpus) : "",
                                   fmt::format("{}", fmt::join(command_words(limit.flags), " ")),
                                   value_text(limit),
                                   limit.safe_value ? value_text(limit.safe_value, limit.safe_model) : "",
                                   limit.speed_kept ? share_text(*limit.speed_kept) : ""};
    const analysis::RankedJob* const ranked = job_at(limit);
    constexpr std::size_t cells_of_a_job = 4;
    if (ranked == nullptr || ranked->speed() == 0) {
      cells.resize(cells.size() + cells_of_a_job);
      if (ranked != nullptr) cells[cells.size() - cells_of_a_job] = "does not fit";
      return cells;
    }
    const model::Prediction& prediction = ranked->prediction;
    const std::optional<Seconds> run = ranked->run_length(purchase_.terms.tokens);
    const std::optional<double> cost =
        run && unknown_ != Unknown::jobs
            ? analysis::run_costs(*ranked->cluster, *run, purchase_.terms).lowest()
            : std::nullopt;
    const bool elsewhere = unknown_ == Unknown::gpus && !limit.value;
    append(cells, std::vector<std::string>{
                      layout_text(prediction.job, request) +
                          (elsewhere ? " on " + counted(prediction.job.gpus, "GPU") : ""),
                      rounded_text(total_speed(limit)) + (prediction.unvalidated.empty() ? "" : "*"),
                      run ? run_length_text(*run) : "",
                      cost ? money_text(*cost, analysis::currency_of(*ranked->cluster)) : ""});
    return cells;
  }

  std::string caption() const {
    std::string text = "These limits are modelled.";
    using analysis::AdvisedFlag;
    const auto has_flag = [&](AdvisedFlag flag) {
      return std::ranges::any_of(purchase_.limits, [&](const Limit& limit) {
        return std::ranges::count(limit.flags, flag, &analysis::AddedFlag::flag) > 0;
      });
    };
    if (unknown_ == Unknown::model && answer_.request.models.size() == 1)
      text += " A size stands for a dense model with Llama's shape.";
    if (has_flag(AdvisedFlag::lora_rank)) text += " With --lora-rank, only adapters are trained.";
    if (has_flag(AdvisedFlag::optimizer)) text += " The optimizer's state is less exact in 8 bits.";
    if (has_flag(AdvisedFlag::qlora) || has_flag(AdvisedFlag::frozen_dtype))
      text += " Frozen weights are less exact in 4 bits.";
    if (has_flag(AdvisedFlag::strategy))
      text += " Another strategy may keep its weights in another precision.";
    if (unknown_ == Unknown::nic) {
      text +=
          " The speed kept is that of the best layout on these NICs, against the best on NICs that are no "
          "limit.";
    }
    if (unknown_ == Unknown::jobs)
      text += " Separate jobs train separate models, and are taken not to slow each other down.";
    std::set<model::Unvalidated> parts;
    for (const analysis::RankedJob& ranked : purchase_.ranking) {
      if (ranked.speed() > 0)
        parts.insert(ranked.prediction.unvalidated.begin(), ranked.prediction.unvalidated.end());
    }
    return parts.empty() ? text : fmt::format("{} * Unvalidated: {}.", text, fmt::join(parts, ", "));
  }

  std::string clause_on(const SystemLimits& limits) const {
    if (unknown_ == Unknown::gpus) return on_gpus(*limits.front());
    if (unknown_ == Unknown::nic) return on_nics(limits);
    if (unknown_ == Unknown::jobs) return on_jobs(limits);
    const auto size = [&](const Limit* limit) {
      return !limit->value ? "nothing"
                           : value_text(*limit) + (unknown_ == Unknown::model ? "" : " tokens of context");
    };
    const Limit* const given = *std::ranges::max_element(
        limits, {}, [](const Limit* limit) { return std::pair(limit->flags.empty(), limit->value); });
    const Limit* const most = *std::ranges::max_element(limits, {}, &Limit::value);
    const std::string text =
        fmt::format("{} holds {}{}", system_name(*given), given->value ? "up to " : "", size(given));
    return most->flags.empty() ? text
                               : fmt::format("{}, and up to {} with {}", text, size(most),
                                             fmt::join(command_words(most->flags), " "));
  }

  std::string on_gpus(const Limit& limit) const {
    const bool deadline = purchase_.terms.deadline.has_value();
    const std::string goal = deadline ? "meet the deadline" : "hold it";
    if (!limit.value)
      return fmt::format("no number of GPUs that was tried lets {} {}", system_name(limit), goal);
    std::string text = fmt::format("{} needs {} to {}", system_name(limit),
                                   counted(static_cast<std::size_t>(*limit.value), "GPU"), goal);
    if (limit.safe_value == limit.value) return text;
    return limit.safe_value ? fmt::format("{}, or {} to be safe", text, grouped_text(*limit.safe_value))
                            : text + ", without any margin";
  }

  std::string on_nics(const SystemLimits& limits) const {
    const Limit& first = *limits.front();
    const std::string name = system_name(first);
    const auto [fewest, most] = std::ranges::minmax(mapped(limits, &Limit::gpus));
    const std::string gpus =
        fewest == most ? counted(most, "GPU") : fmt::format("{} to {} GPUs", fewest, most);
    const std::string nics =
        counted(answer_.clusters[first.system].spec().network.value().nics_per_node, "NIC");
    const std::string scaling = share_text(goal_.scaling);
    for (const Limit* limit : limits) {
      if (limit->value) continue;
      return limit->speed_kept
                 ? fmt::format("no NIC of up to {:g} Gb/s lets {} keep {} of its speed on {}",
                               analysis::nic_rates_gbps.back(), name, scaling, counted(limit->gpus, "GPU"))
                 : fmt::format("the job does not fit {} of {}", counted(limit->gpus, "GPU"), name);
    }
    return fmt::format("{} needs {} of {:g} Gb/s in each node to keep {} of its speed on {}", name, nics,
                       std::ranges::max(mapped(limits, &Limit::value)).value(), scaling, gpus);
  }

  std::string on_jobs(const SystemLimits& limits) const {
    const Limit& whole = *limits.front();
    const Limit& best =
        **std::ranges::max_element(limits, {}, [&](const Limit* limit) { return total_speed(*limit); });
    if (!best.value) return fmt::format("the job does not fit {}", system_name(best));
    std::string text = fmt::format("{} does most with {} of {}: {} tokens/s", system_name(best),
                                   counted(static_cast<std::size_t>(*best.value), "job"),
                                   counted(best.gpus, "GPU"), rounded_text(total_speed(best)));
    if (&best == &whole || !whole.value) return text;
    return fmt::format("{}, which is {} times what it does with jobs of {}", text,
                       format_figure(total_speed(best) / total_speed(whole)), whole.gpus);
  }

  const PredictAnswer& answer_;
  const analysis::Purchase& purchase_;
  const analysis::Goal& goal_;
  Unknown unknown_;
};

}  // namespace

Verdict limits_verdict(const PredictAnswer& answer) { return LimitWords(answer).verdict(); }

void add_limits(Document& document, const PredictAnswer& answer) { LimitWords(answer).add_table(document); }

}  // namespace busgauge::report

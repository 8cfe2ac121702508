// The recommendation that opens predict's report.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "core/text.hpp"
#include "report/predict_report.hpp"
#include "report/quote_table.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {
namespace {

using analysis::Doubt;
using analysis::Merit;
using analysis::RankedJob;

class RecommendationWords {
 public:
  RecommendationWords(const PredictAnswer& answer, const analysis::QuoteComparison& comparison)
      : answer_(answer), comparison_(comparison), choice_(comparison.choice), terms_(answer.purchase.terms) {}

  Verdict verdict() const {
    if (job_of(0).prediction.fits == false) return {Tone::bad, without_a_fit()};
    if (!job_of(0).prediction.times) return {Tone::neutral, without_times()};
    const std::string opening =
        fmt::format("For {}, ", job_of(0).profiled ? "the profiled job" : job_text(job_of(0).prediction.job));
    if (!choice_.pick) return {Tone::bad, opening + without_a_pick()};
    const std::string reason = choice_.to_buy && choice_.to_rent ? buy_or_rent() : on_merit();
    return {comparison_.doubt ? Tone::doubtful : Tone::good,
            fmt::format("{}{}.{}", opening, reason, doubt())};
  }

  // "rent Cloud", to go after another job's whole sentence.
  std::string in_short() const {
    if (!choice_.pick) return "";
    const char* const verb =
        choice_.merit == Merit::lowest_rent ? "rent" : (choice_.to_rent ? "buy" : "take");
    return fmt::format("{} {}", verb, name_at(*choice_.pick));
  }

 private:
  const RankedJob& job_of(std::size_t offer) const {
    return answer_.purchase.ranking[comparison_.offers[offer].rank];
  }

  std::string name_at(std::size_t offer) const {
    const model::Prediction& prediction = job_of(offer).prediction;
    return answer_.request.gpus.size() > 1
               ? fmt::format("{} with {}", prediction.system, counted(prediction.job.gpus, "GPU"))
               : prediction.system;
  }

  std::string speed_at(std::size_t offer) const {
    const RankedJob& job = job_of(offer);
    return job.profiled && !job.profiled->tokens_per_step
               ? format_figure(job.speed()) + " times the recorded throughput"
               : rounded_text(job.speed()) + " tokens/s";
  }

  std::string without_a_fit() const {
    const RankedJob& closest = job_of(0);
    const model::Prediction& prediction = closest.prediction;
    std::string text = fmt::format(
        "{} does not fit at {} tokens of context. At best ({}, {} on {}) ", prediction.job.model.name,
        grouped_text(static_cast<double>(prediction.job.seq_len)), prediction.system,
        layout_text(prediction.job, answer_.request), counted(prediction.job.gpus, "GPU"));
    const double needed = model::needed_memory(prediction.memory);
    text += prediction.filled <= 1
                ? fmt::format("each node needs {} of host memory, and has {}.",
                              gigabytes_text(prediction.host_bytes),
                              gigabytes_text(closest.cluster->host_memory.value_or(0)))
                : fmt::format("each GPU needs {}, with the runtime's share, and has {}.",
                              gigabytes_text(needed), gigabytes_text(needed / prediction.filled));
    const auto& bests = answer_.purchase.bests;
    const auto best = std::ranges::find(bests, comparison_.offers.front().rank, &analysis::SystemBest::rank);
    if (best == bests.end() || best->what_ifs.empty())
      return text + " No setting that was tried makes it fit.";
    return fmt::format("{} It fits with {}.", text, advice_text(best->what_ifs.front()));
  }

  std::string without_times() const {
    const model::Prediction& best = job_of(0).prediction;
    return fmt::format("{}{}: {} of collectives per step.",
                       answer_.purchase.ranking.size() > 1 ? "Least communication for each token: " : "",
                       job_label(best, answer_.request), format_seconds(best.communication.total()));
  }

  std::string without_a_pick() const {
    const char* const terms = terms_.budget && terms_.deadline
                                  ? "the budget and the deadline"
                                  : (terms_.budget ? "the budget" : "the deadline");
    std::string text = fmt::format("no quote that fits keeps to {}.", terms);
    if (!terms_.deadline) return text;
    return fmt::format("{} The fastest, {}, takes {}; --solve gpus finds how many GPUs would do.", text,
                       name_at(0), run_length_text(job_of(0).run_length(terms_.tokens).value()));
  }

  // Of the best offer to buy, or of the fastest where prices are lacking.
  std::string merit_text() const {
    if (terms_.deadline && choice_.to_buy) return "the cheapest to buy that meets the deadline";
    return terms_.budget ? "the fastest within the budget"
                         : (choice_.to_rent ? "the fastest that is for sale" : "the fastest");
  }

  std::string buy_or_rent() const {
    const std::string bought =
        fmt::format("{} ({}, at {})", name_at(*choice_.to_buy), merit_text(), speed_at(*choice_.to_buy));
    const std::string rented = choice_.to_buy == choice_.to_rent ? "it" : name_at(*choice_.to_rent);
    const double hours = comparison_.offers[*choice_.to_buy].break_even_hours.value();
    if (std::isinf(hours))
      return fmt::format("rent {}: the power for {} alone would cost more", name_at(*choice_.to_rent),
                         bought);
    constexpr double hours_per_year = 8766;
    const std::string even = hours_text(hours) + " hours";
    if (!terms_.hours) {
      return fmt::format(
          "buy {} if you will keep it busy for more than {} ({:.1f} years), and otherwise rent {}", bought,
          even, hours / hours_per_year, rented);
    }
    const std::string expected = grouped_text(*terms_.hours);
    if (choice_.merit == Merit::lowest_rent) {
      return fmt::format("rent {}: buying {} pays only after {} of use, and you expect {}",
                         name_at(*choice_.to_rent), bought, even, expected);
    }
    return fmt::format("buy {}: against renting {}, it pays after {} of use, and you expect {}", bought,
                       rented, even, expected);
  }

  // The fastest other offer that could be taken.
  std::optional<std::size_t> rival() const {
    for (std::size_t offer = 0; offer < comparison_.offers.size(); ++offer) {
      const analysis::Offer& other = comparison_.offers[offer];
      const bool unpriced = terms_.budget && !job_of(offer).cluster->price;
      if (offer != choice_.pick && job_of(offer).speed() > 0 && !other.late && !other.over_budget &&
          !unpriced)
        return offer;
    }
    return std::nullopt;
  }

  std::string better_for_the_price(std::size_t pick) const {
    constexpr double least_gain = 1.1;
    const std::optional<double> own = job_of(pick).tokens_per_s_per_price();
    std::size_t best = pick;
    for (std::size_t offer = 0; own && offer < comparison_.offers.size(); ++offer) {
      if (job_of(offer).speed() > 0 && !comparison_.offers[offer].over_budget &&
          !comparison_.offers[offer].late &&
          job_of(offer).tokens_per_s_per_price() > job_of(best).tokens_per_s_per_price())
        best = offer;
    }
    const double gain = own ? job_of(best).tokens_per_s_per_price().value() / *own : 1;
    return gain < least_gain
               ? ""
               : fmt::format(", but {} does {:.1f} times as much for the price", name_at(best), gain);
  }

  std::string on_merit() const {
    const std::size_t pick = choice_.pick.value();
    const RankedJob& job = job_of(pick);
    const std::optional<Seconds> run = job.run_length(terms_.tokens);
    std::string figures = speed_at(pick);
    if (run) figures += fmt::format(" and {} for the run", run_length_text(*run));
    if (run && choice_.merit == Merit::lowest_rent) {
      figures += ", which costs " + money_text(analysis::run_costs(*job.cluster, *run, terms_).rented.value(),
                                               analysis::currency_of(*job.cluster));
    }
    if (comparison_.offers.size() == 1)
      return fmt::format("{} gives {}, with a step of {}", name_at(pick), figures,
                         format_seconds(job.prediction.times.value().step));
    if (job_of(1).prediction.fits == false)
      return fmt::format("take {}, the only one that fits: it gives {}", name_at(pick), figures);
    if (choice_.merit == Merit::lowest_rent)
      return fmt::format("rent {}, which has the lowest rent per token: it gives {}", name_at(pick), figures);
    std::string text = fmt::format("{} is {}: it gives {}", name_at(pick), merit_text(), figures);
    const std::optional<std::size_t> next = rival();
    if (choice_.merit != Merit::fastest || !next) return text;
    return fmt::format("{}, {} times the speed of {}{}", text,
                       format_figure(job.speed() / job_of(*next).speed()), name_at(*next),
                       better_for_the_price(pick));
  }

  std::string doubt() const {
    if (!comparison_.doubt) {
      if (!comparison_.margin) return "";
      return fmt::format(" That changes if {} is {:.1f} times slower than predicted.",
                         name_at(choice_.pick.value()), *comparison_.margin);
    }
    const Doubt& found = *comparison_.doubt;
    const std::string instead = found.instead ? name_at(*found.instead) : "";
    switch (found.kind) {
      case Doubt::Kind::memory:
        return fmt::format(" That rests on a tight fit, at {} of each GPU's memory{}.",
                           share_text(job_of(found.changed).prediction.filled),
                           found.instead ? "; if it fails, take " + instead : "");
      case Doubt::Kind::close_call:
        return fmt::format(
            " {}: that changes if it is {} slower than predicted, which is within the range.",
            found.instead ? "Too close to call against " + instead : "It may not keep to your terms",
            share_text(comparison_.margin.value() - 1));
      case Doubt::Kind::assumed_value:
        return fmt::format(" {} if {} has `{}`, which its quote leaves open: ask the vendor.",
                           found.instead ? "The choice changes to " + instead : "No quote will do",
                           job_of(found.changed).prediction.system, message_of(found.change));
      case Doubt::Kind::free_fix:
        return fmt::format(" The choice changes to {} once each has its best settings, which there are {}.",
                           instead, message_of(found.change));
    }
    return "";
  }

  const PredictAnswer& answer_;
  const analysis::QuoteComparison& comparison_;
  const analysis::Choice& choice_;
  const analysis::Terms& terms_;
};

}  // namespace

const analysis::QuoteComparison& leading_comparison(const analysis::Purchase& purchase) {
  return *std::ranges::max_element(
      purchase.comparisons, {}, [&](const analysis::QuoteComparison& comparison) {
        const model::Prediction& best = purchase.ranking[comparison.offers.front().rank].prediction;
        return std::tuple(comparison.choice.pick.has_value(), best.parameters, best.job.seq_len);
      });
}

Verdict recommendation_of(const PredictAnswer& answer, const analysis::QuoteComparison& comparison) {
  return RecommendationWords(answer, comparison).verdict();
}

// A smaller model is always faster, so each has its own choice.
Verdict predict_verdict(const PredictAnswer& answer) {
  const analysis::QuoteComparison& leading = leading_comparison(answer.purchase);
  Verdict verdict = recommendation_of(answer, leading);
  const std::string chosen = RecommendationWords(answer, leading).in_short();
  std::map<std::string, std::vector<std::string>> jobs_by_sentence;
  for (const analysis::QuoteComparison& other : answer.purchase.comparisons) {
    const model::Prediction& best = answer.purchase.ranking[other.offers.front().rank].prediction;
    if (&other == &leading || !best.times || (other.choice.pick && other.offers.size() == 1)) continue;
    const std::string choice = RecommendationWords(answer, other).in_short();
    const std::string job = question_text(best.job, answer.request);
    if (choice.empty()) verdict.tone = Tone::bad;
    if (best.fits == false) {
      jobs_by_sentence[""].push_back(job);
    } else {
      jobs_by_sentence[choice.empty() ? "no quote will do"
                                      : (choice == chosen ? "the choice is the same" : choice)]
          .push_back(job);
    }
  }
  for (const auto& [choice, jobs] : jobs_by_sentence) {
    const std::string listed = jobs.size() == 2 ? jobs.front() + " and " + jobs.back() : list_some(jobs);
    verdict.text += choice.empty() ? fmt::format(" {} {} not fit.", listed, jobs.size() == 1 ? "does" : "do")
                                   : fmt::format(" For {}, {}.", listed, choice);
  }
  return verdict;
}

}  // namespace busgauge::report

#include "report/quote_table.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <set>
#include <utility>

namespace busgauge::report {
namespace {

constexpr double least_limiting_share = 0.1;
constexpr std::size_t most_quotes_charted = 24;

double to_digits(double value, int digits) {
  if (value <= 0 || !std::isfinite(value)) return value;
  const double unit = std::pow(10.0, std::floor(std::log10(value)) + 1 - digits);
  return std::round(value / unit) * unit;
}

// In the order of Bottleneck.
std::array<Seconds, 5> losses_of(const model::StepTimes& times) {
  return {times.step * least_limiting_share, times.exposed.total(), times.bubble, times.exposed.offload,
          times.launch_wait};
}

std::string limit_text(const QuoteRow& row) {
  if (!row.lacks.empty() || !row.times) return row.lacks.empty() ? row.link : row.lacks;
  const Bottleneck bottleneck = bottleneck_of(*row.times);
  if (bottleneck == Bottleneck::compute) return "compute";
  const auto index = static_cast<std::size_t>(bottleneck);
  const auto names = name_list("", row.link.empty() ? "communication" : row.link.c_str(), "pipeline bubble",
                               "offload", "kernel launches");
  return fmt::format("{} ({})", names.at(index),
                     share_text(losses_of(*row.times).at(index) / row.times->step));
}

std::string speed_text(const QuoteRow& row) {
  if (!row.lacks.empty()) return "does not fit";
  if (!row.times) return "";
  const model::StepTimes& times = *row.times;
  const char* const mark = row.unvalidated.empty() ? "" : "*";
  if (times.tokens_per_s > 0) {
    return fmt::format("{}{} ({}-{})", rounded_text(times.tokens_per_s), mark,
                       rounded_text(times.tokens_per_s_at(times.high), 2),
                       rounded_text(times.tokens_per_s_at(times.low), 2));
  }
  if (times.high <= times.low) return format_seconds(times.step);
  return fmt::format("{}{} ({} to {})", format_seconds(times.step), mark, format_seconds(times.low),
                     format_seconds(times.high));
}

std::string quoted_price_text(const QuoteRow& row) {
  if (row.cluster == nullptr) return "";
  std::vector<std::string> prices;
  if (row.cluster->price) prices.push_back(grouped_text(row.cluster->price->amount));
  if (row.cluster->price_per_hour) prices.push_back(grouped_text(row.cluster->price_per_hour->amount) + "/h");
  return fmt::format("{}", fmt::join(prices, " or "));
}

std::vector<std::string> quote_cells(const QuoteRow& row, const analysis::Terms& terms) {
  const bool runs = row.lacks.empty();
  const auto time_text = [&](Seconds time) { return runs && time > Seconds{} ? format_seconds(time) : ""; };
  std::optional<double> cost;
  if (runs && row.run && row.cluster != nullptr)
    cost = analysis::run_costs(*row.cluster, *row.run, terms).lowest();
  std::string pays;
  if (row.break_even_hours)
    pays = std::isinf(*row.break_even_hours) ? "never" : hours_text(*row.break_even_hours) + " h";
  std::string limits = limit_text(row);
  if (row.late) limits += "; too late";
  if (row.over_budget) limits += "; over budget";
  return {row.name,
          row.layout,
          speed_text(row),
          time_text(row.communication.sync()),
          time_text(row.communication.gather),
          quoted_price_text(row),
          runs && row.run ? run_length_text(*row.run) : "",
          cost ? money_text(*cost, "") : "",
          pays,
          limits};
}

std::string quote_caption(std::span<const QuoteRow> rows) {
  std::set<Basis> of_compute;
  std::set<Basis> of_collectives;
  std::set<model::Unvalidated> unvalidated;
  bool any_limit = false;
  for (const QuoteRow& row : rows) {
    if (row.times) of_compute.insert(row.compute_basis);
    if (row.communication.total() > Seconds{}) of_collectives.insert(row.basis);
    if (!row.lacks.empty()) continue;
    unvalidated.insert(row.unvalidated.begin(), row.unvalidated.end());
    any_limit = any_limit || (row.times && bottleneck_of(*row.times) != Bottleneck::compute);
  }
  std::vector<std::string> sentences;
  if (!of_compute.empty() && (of_collectives.empty() || of_collectives == of_compute)) {
    sentences.push_back(fmt::format("Times are {}.", fmt::join(of_compute, " or ")));
  } else if (!of_collectives.empty()) {
    if (!of_compute.empty())
      sentences.push_back(fmt::format("Compute is {}.", fmt::join(of_compute, " or ")));
    sentences.push_back(fmt::format("Sync and gather are {}.", fmt::join(of_collectives, " or ")));
  }
  if (!of_compute.empty() && !of_collectives.empty())
    sentences.emplace_back("Compute may hide sync and gather.");
  if (any_limit) sentences.emplace_back("A limit's percentage is its share of the step.");
  if (!unvalidated.empty())
    sentences.push_back(fmt::format("* Unvalidated: {}.", fmt::join(unvalidated, ", ")));
  return fmt::format("{}", fmt::join(sentences, " "));
}

BarChart quote_chart(std::span<const QuoteRow> rows) {
  BarChart chart{"Predicted throughput", "tokens/s"};
  for (const QuoteRow& row : rows) {
    if (!row.times || row.times->tokens_per_s == 0 || !row.lacks.empty() ||
        chart.bars.size() == most_quotes_charted)
      continue;
    const model::StepTimes& times = *row.times;
    chart.bars.push_back({row.job.empty() ? row.name : fmt::format("{}, {}", row.name, row.job),
                          to_digits(times.tokens_per_s, 3), times.tokens_per_s_at(times.high),
                          times.tokens_per_s_at(times.low),
                          row.late || row.over_budget ? Tone::doubtful : Tone::neutral});
  }
  return chart;
}

}  // namespace

Bottleneck bottleneck_of(const model::StepTimes& times) {
  const auto losses = losses_of(times);
  return static_cast<Bottleneck>(std::ranges::max_element(losses) - losses.begin());
}

void add_quote_table(Document& document, std::span<const QuoteRow> rows, const analysis::Terms& terms,
                     std::span<const Finding> notes) {
  std::string currency;
  for (const QuoteRow& row : rows) {
    if (currency.empty() && row.cluster != nullptr) currency = analysis::currency_of(*row.cluster);
  }
  const auto in_money = [&](const char* title) {
    return currency.empty() ? title : fmt::format("{}, {}", title, currency);
  };
  const bool by_step = std::ranges::any_of(
      rows, [](const QuoteRow& row) { return row.times && row.times->tokens_per_s == 0; });
  Table table{{{"Quote", Align::left},
               {"Best layout", Align::left, true},
               {by_step ? "Step time (range)" : "Tokens/s (range)"},
               {"Sync per step"},
               {"Gather per step"},
               {in_money("Price")},
               {"Run time"},
               {in_money("Run cost")},
               {"Buying pays after"},
               {"Limited by", Align::left, true}}};
  for (const QuoteRow& row : rows) table.rows.push_back(quote_cells(row, terms));
  drop_columns_of(table, "");
  for (std::vector<std::string>& cells : table.rows)
    std::ranges::replace(cells, std::string(), std::string("-"));
  for (std::size_t i = rows.size(); i-- > 0;) {
    if (!rows[i].job.empty() && (i == 0 || rows[i].job != rows[i - 1].job))
      table.rows.insert(table.rows.begin() + static_cast<std::ptrdiff_t>(i), std::vector{rows[i].job + ":"});
  }
  document.add(std::move(table));
  if (const std::string caption = quote_caption(rows); !caption.empty()) document.add(Paragraph{caption});
  if (!notes.empty()) document.add(FindingList{worded(notes)});
  if (BarChart chart = quote_chart(rows); chart.bars.size() > 1) document.add(std::move(chart));
}

std::string grouped_text(double value) {
  constexpr std::ptrdiff_t group = 3;
  if (value < 1000 && value != std::round(value))
    return value < 0.1 ? format_figure(value) : fmt::format("{:.2f}", value);
  std::string text = fmt::format("{:.0f}", value);
  for (std::ptrdiff_t at = std::ssize(text) - group; at > 0; at -= group) text.insert(at, ",");
  return text;
}

std::string rounded_text(double value, int digits) {
  value = to_digits(value, digits);
  if (value < 1000) return fmt::format("{:g}", value);
  if (value < 1e4) return grouped_text(value);
  for (const auto& [unit, mark] : {std::pair{1e12, 'T'}, {1e9, 'B'}, {1e6, 'M'}}) {
    if (value >= unit) return fmt::format("{:g}{}", value / unit, mark);
  }
  return fmt::format("{:g}k", value / 1e3);
}

std::string money_text(double amount, const std::string& currency) {
  amount = to_digits(amount, 3);
  return (amount >= 1e6 ? rounded_text(amount)
                        : (amount < 10 || amount >= 100 ? grouped_text(amount) : format_figure(amount))) +
         (currency.empty() ? "" : " " + currency);
}

std::string hours_text(double hours) { return grouped_text(to_digits(hours, 2)); }

std::string run_length_text(Seconds length) {
  const double hours = length / std::chrono::hours(1);
  if (hours < 1) return format_figure(60 * hours) + " min";
  return hours < 48 ? format_figure(hours) + " h" : rounded_text(hours / 24) + " days";
}

std::string share_text(double share) { return fmt::format("{:.0f}%", 100 * share); }

}  // namespace busgauge::report

#pragma once

// The table that opens predict's report: one row for each quote, whatever the source of its steps.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/ranking/money.hpp"
#include "model/training/prediction.hpp"
#include "report/document.hpp"

namespace busgauge::report {

// What is unset is left out, with its column if no row has it.
struct QuoteRow {
  std::string job;  // the title of its rows, where the table has several jobs
  std::string name;
  std::string layout;
  const model::ClusterModel* cluster = nullptr;  // with settled prices; null for a row that is no system
  std::optional<model::StepTimes> times;         // without tokens per second, the step's time is shown
  model::CommunicationTimes communication;
  std::string link;  // behind most of that time
  Basis basis = Basis::modelled;
  Basis compute_basis = Basis::modelled;
  std::vector<model::Unvalidated> unvalidated;
  std::string lacks;  // why the job does not fit; empty if it does
  std::optional<Seconds> run;
  std::optional<double> break_even_hours;
  bool late = false;
  bool over_budget = false;
};

// Adds the table, a caption that says what is modelled or unvalidated, the notes and a chart.
void add_quote_table(Document& document, std::span<const QuoteRow> rows, const analysis::Terms& terms = {},
                     std::span<const Finding> notes = {});

// What takes most of a step from the GPU's arithmetic; `compute` if nothing takes a tenth.
BUSGAUGE_ENUM(Bottleneck, compute, communication, pipeline, offload, launches)
Bottleneck bottleneck_of(const model::StepTimes& times);

std::string rounded_text(double value, int digits = 3);              // "7,600", "123k", "1.25M"
std::string grouped_text(double value);                              // "149,990"
std::string money_text(double amount, const std::string& currency);  // "1,230 EUR"
std::string hours_text(double hours);                                // "15,000"
std::string run_length_text(Seconds length);
std::string share_text(double share);

}  // namespace busgauge::report

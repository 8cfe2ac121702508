#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/ranking/limits.hpp"
#include "analysis/ranking/purchase.hpp"
#include "report/quote_table.hpp"
#include "report/report.hpp"

namespace busgauge::report {

struct PredictAnswer {
  model::JobRequest request;
  std::vector<model::ClusterModel> clusters;
  analysis::Purchase purchase;
  std::optional<analysis::Goal> goal;  // of --solve
  bool trace = false;
  bool details = false;  // more than the first screen
};

// The report refers to `answer`. Throws InputError for a trace too long to list.
Report predict_report(const PredictAnswer& answer);

std::vector<QuoteRow> quote_rows(const PredictAnswer& answer);

Json predict_json(const PredictAnswer& answer);

// The sentences that open predict's report: on all its jobs, on one of them, and on what was solved for.
Verdict predict_verdict(const PredictAnswer& answer);
Verdict recommendation_of(const PredictAnswer& answer, const analysis::QuoteComparison& comparison);
Verdict limits_verdict(const PredictAnswer& answer);

// That of the largest job for which a quote will do.
const analysis::QuoteComparison& leading_comparison(const analysis::Purchase& purchase);

void add_limits(Document& document, const PredictAnswer& answer);
void add_all_layouts(Document& document, const PredictAnswer& answer);
void add_predict_details(Document& document, const PredictAnswer& answer, std::span<const Finding> notes);

struct AdviceRow {
  const model::Prediction* prediction = nullptr;
  const analysis::WhatIf* what_if = nullptr;
};

Table advice_table(std::span<const AdviceRow> rows, const model::JobRequest& request);
std::string advice_text(const analysis::WhatIf& what_if);  // with its side effects

std::string job_text(const model::Job& job);  // "LoRA on qwen3-8b at 4,096 tokens of context"

std::string mesh_text(const model::Job& job);  // "hsdp 2x4, tp 2"

// Each says only what tells the request's jobs apart.
std::string question_text(const model::Job& job, const model::JobRequest& request);  // "qwen3-8b", or nothing
std::string layout_text(const model::Job& job, const model::JobRequest& request);    // "ddp, micro-batch 4"
std::string job_place(const model::Prediction& prediction,
                      const model::JobRequest& request);  // "Quote A, qwen3-8b"
std::string job_label(const model::Prediction& prediction,
                      const model::JobRequest& request);  // "Quote A, ddp on 4 GPUs"
std::string gigabytes_text(double bytes);

// The job's layout as its framework's arguments or files have it.
std::string framework_settings(const model::Job& job);

// The parts of predict's report that only list things: what it was asked, and the collectives.

// The job as resolved, with where each value came from.
Table job_settings_table(const std::vector<model::Setting>& settings);

void add_predict_inputs(Document& document, const PredictAnswer& answer);

// Throws InputError if the jobs have too many collectives to list.
void require_listable(const analysis::Purchase& purchase);

Table trace_table(const model::Schedule& schedule);

// Calls `visit` with each collective of the step and its stream, in issue order.
template <class Visit>
void for_each_collective(const model::Schedule& schedule, Visit visit) {
  for (const model::Stage& stage : schedule.stages) {
    for (int repeat = 0; repeat < stage.repeats; ++repeat) {
      for (const model::Task& task : stage.tasks) {
        if (task.is_collective()) visit(task, schedule.streams[task.stream]);
      }
    }
  }
}

}  // namespace busgauge::report

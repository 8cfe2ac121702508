#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/inputs.hpp"
#include "cli/job_options.hpp"
#include "cli/predict_profile.hpp"
#include "core/lists.hpp"
#include "formats/quoted_values.hpp"
#include "formats/training/load_model.hpp"
#include "report/predict_report.hpp"

namespace busgauge::cli {
namespace {

using analysis::Unknown;

std::vector<Option> buyer_options() {
  std::vector<Option> options{
      {"--tokens", "N", "The tokens of one run, such as 2B, for its time and cost"},
      {"--deadline", "TIME", "By when that run must end, such as 36h or 14d"},
      {"--budget", "PRICE", "The most to spend on a purchase, or on one rented run, such as 150000EUR"},
      {"--hours", "N", "How many hours of use a system that you buy will get"},
      {"--power-price", "PRICE", "Of one kWh, such as 0.25EUR; it applies to a system file's power_w"},
      {"--solve", "NAME",
       "model or seq-len: the largest that fits; gpus: the fewest that fit and meet --deadline; nic: the "
       "slowest that "
       "keeps --scaling; jobs: one job on all GPUs against several side by side"},
      {"--scaling", "PERCENT",
       "What --solve nic must keep of the speed with NICs that are no limit (default: 90)"}};
  return under_heading("Money and limits", std::move(options));
}

std::optional<formats::YamlValue> flag_as_quoted(const Arguments& arguments, const char* flag) {
  const std::optional<std::string> text = arguments.one(flag);
  if (!text) return std::nullopt;
  return formats::YamlValue{.kind = formats::YamlValue::Kind::scalar, .where = flag, .scalar = *text};
}

analysis::Terms read_terms(const Arguments& arguments) {
  analysis::Terms terms;
  if (const auto tokens = arguments.one("--tokens"))
    terms.tokens = formats::parse_quantity(*tokens, "--tokens");
  if (const auto deadline = arguments.one("--deadline")) {
    if (!terms.tokens) throw InputError("--deadline needs --tokens, the length of the run");
    if (deadline->ends_with('m') || (!deadline->empty() && is_ascii_digit(deadline->back())))
      throw InputError("--deadline: give '{:.40}' in d, h or min, as in 14d", *deadline);
    terms.deadline = parse_duration(*deadline, "--deadline");
  }
  if (const auto budget = flag_as_quoted(arguments, "--budget"))
    terms.budget = formats::quoted_price(*budget);
  if (const auto power = flag_as_quoted(arguments, "--power-price"))
    terms.power_price = formats::quoted_price_per(*power, name_list("kWh"));
  if (const auto hours = flag_as_quoted(arguments, "--hours")) {
    terms.hours = formats::quoted_figure(*hours, {{"hours"}, {"h"}, {"k", 1e3}});
    if (*terms.hours <= 0) throw InputError("--hours must be above zero");
  }
  return terms;
}

std::optional<analysis::Goal> read_goal(const Arguments& arguments) {
  const std::optional<std::string> name = arguments.one("--solve");
  analysis::Goal goal{.model_of_size = formats::load_model};
  if (name) goal.unknown = located("--solve", [&] { return parse_name<Unknown>(*name, "value"); });
  if (const auto percent = flag_as_quoted(arguments, "--scaling")) {
    if (goal.unknown != Unknown::nic) throw InputError("--scaling goes with --solve nic");
    const double given = formats::quoted_figure(*percent, {{"%"}});
    if (given <= 1 || given >= 100)
      throw InputError("--scaling: give a percentage above 1 and below 100, such as 90");
    goal.scaling = given / 100;
  }
  if (!name) return std::nullopt;
  std::vector<std::string> refused{"--budget"};
  if (goal.unknown != Unknown::gpus) refused.emplace_back("--deadline");
  if (goal.unknown == Unknown::gpus || goal.unknown == Unknown::seq_len)
    refused.push_back(fmt::format("--{}", goal.unknown));
  if (goal.unknown == Unknown::model || goal.unknown == Unknown::seq_len) refused.emplace_back("--compute");
  for (const std::string& flag : refused) {
    if (arguments.has(flag)) throw InputError("{} does not go with --solve {}", flag, goal.unknown);
  }
  return goal;
}

model::Job job_with_flags(Arguments arguments, const std::vector<model::ModelShape>& models,
                          const analysis::AddedFlags& flags) {
  for (const analysis::AddedFlag& added : flags) arguments.set(added.option(), added.value);
  return read_job_request(arguments, models).common;
}

ExitStatus run_predict(Arguments arguments) {
  if (arguments.has("--profile")) return predict_from_profile(arguments, read_terms(arguments));
  if (arguments.has("--step-tokens")) throw InputError("--step-tokens goes with --profile");
  if (!arguments.has("--system")) throw InputError("predict needs --system, or a --profile to report on");
  report::PredictAnswer answer{.goal = read_goal(arguments), .trace = arguments.has("--trace")};
  answer.details = answer.trace || arguments.has("--details") ||
                   arguments.render_options().format != report::Format::table;
  const analysis::Terms terms = read_terms(arguments);
  // Any size stands in for those that will be tried.
  const bool tries_sizes = answer.goal && answer.goal->unknown == Unknown::model && !arguments.has("--model");
  if (tries_sizes) arguments.set("--model", "1B");
  answer.request = read_job_request(arguments);
  if (answer.goal && answer.goal->unknown == Unknown::model && !tries_sizes &&
      answer.request.models.size() == 1)
    throw InputError("--solve model chooses among several of --model; leave --model out to try every size");
  if (answer.goal && answer.goal->unknown == Unknown::seq_len) answer.request.seq_lens.clear();
  for (model::Setting& setting : answer.request.settings) {
    if (answer.goal && setting.name == name_of(answer.goal->unknown))
      setting = {setting.name, "the limit", "solved for"};
  }
  const analysis::ReadJob read_job = std::bind_front(job_with_flags, arguments, answer.request.models);
  if (answer.goal) answer.goal->read_job = read_job;
  const std::vector<int>& gpus = answer.request.gpus;
  report::HostAliases aliases = arguments.host_aliases();
  answer.clusters = load_systems(arguments.many("--system"), aliases,
                                 gpus.empty() ? std::nullopt : std::optional(std::ranges::max(gpus)));
  aliases.hide(answer.request.findings);
  answer.purchase = answer.goal
                        ? analysis::solve_for_purchase(*answer.goal, answer.request, answer.clusters, terms)
                        : analysis::rank_for_purchase(answer.request, answer.clusters, terms, read_job);
  aliases.hide(answer.request.settings);
  arguments.print(report::predict_report(answer));
  return ExitStatus::fine;
}

Command describe_predict() {
  std::vector<Option> options{
      {"--system", "SYSTEM", "A catalog name, a system file, or measurements; several are ranked",
       Arity::many},
      {"--profile", "TRACE", "Take the job from PyTorch profiler traces, of one rank or of all", Arity::many},
      {"--step-tokens", "N", "The tokens in the profiled step, on all GPUs, for tokens per second"},
      {"--details", "", "Also print every layout, all advice, the job's settings and what was assumed",
       Arity::flag},
      {"--trace", "", "List the step's collectives in issue order", Arity::flag}};
  append(options, buyer_options());
  append(options, under_heading("The job", job_options()));
  return {"predict", "Price a training step, and rank systems and strategies for it", options, run_predict};
}

const CommandEntry predict_entry(7, describe_predict);

}  // namespace
}  // namespace busgauge::cli

#include "report/verdict_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "core/text.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {
namespace {

constexpr auto check_titles =
    name_list("Data arrived intact", "Minimum bandwidth", "GPU model as quoted",
              "GPUs, links and ports as quoted", "As fast as healthy hardware", "As fast as identical parts",
              "Link states and error counters", "Steady under lasting load");
static_assert(check_titles.size() == enum_names<analysis::CheckKind>.size());

std::string first_sentence(std::string text) {
  text.erase(std::min({text.find(". "), text.find('\n'), text.size()}));
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string fault_in_brief(const Finding& fault) {
  const Subject& subject = fault.subject;
  const auto* shortfall = analysis::evidence_named<Statement>(fault.evidence, "shortfall");
  if (const auto* share =
          shortfall != nullptr ? analysis::evidence_named<Share>(shortfall->evidence, "share") : nullptr) {
    return fmt::format(
        "{} reaches {:.0f}% of {}", subject.label(), 100 * share->value,
        subject.kind == SubjectKind::host ? "the other hosts' bandwidth" : "its peers' bandwidth");
  }
  const std::string sentence = first_sentence(wording_of(fault).message);
  // These subjects are what to try or where to look, not what failed.
  const bool is_lead = subject.kind == SubjectKind::setting ||
                       (subject.kind == SubjectKind::part && fault.code != Code::recorded);
  const bool plain = is_lead || contains(sentence, subject.label());
  return plain ? sentence : fmt::format("{}: {}", subject.label(), sentence);
}

std::string check_detail(const analysis::Check& check) {
  return check.detail ? message_of(*check.detail) : "";
}

}  // namespace

std::string verdict_word(analysis::Verdict verdict) {
  return verdict == analysis::Verdict::not_judged ? "not judged" : std::string(name_of(verdict));
}

Verdict verdict_line(const analysis::Conclusion& conclusion, std::string_view passed) {
  const auto count = [&](Severity severity) {
    return static_cast<std::size_t>(std::ranges::count(conclusion.findings, severity, &Finding::severity));
  };
  if (conclusion.verdict == analysis::Verdict::fail) {
    const std::size_t more = count(Severity::fault) - 1;
    return {Tone::bad,
            fmt::format("FAIL: {}{}{}", conclusion.finished ? "" : "the job did not finish; ",
                        fault_in_brief(conclusion.findings.front()),
                        more > 0 ? fmt::format(" (and {})", counted(more, "more fault")) : ""),
            true};
  }
  const std::size_t warnings = count(Severity::warning);
  const std::string warned = warnings > 0 ? fmt::format(" ({})", counted(warnings, "warning")) : "";
  if (!conclusion.doubt) return {Tone::good, fmt::format("PASS: {}{}", passed, warned), true};
  return {conclusion.finished ? Tone::doubtful : Tone::bad,
          fmt::format("NOT JUDGED: {}{}", first_sentence(message_of(*conclusion.doubt)), warned), true};
}

void add_checks(Document& document, const analysis::Conclusion& conclusion) {
  constexpr std::size_t most_checks_shown = 40;
  constexpr std::size_t most_hosts_shown = 32;
  Table table{.columns = {{"Check", Align::left}, {"Result", Align::left}, {"Detail", Align::left}}};
  for (const analysis::Check& check : conclusion.checks) {
    table.rows.push_back(
        {fmt::format("{}{}{}", check_titles.at(static_cast<std::size_t>(check.kind)),
                     check.tier.empty() ? "" : ": ", check.tier),
         check.verdict == analysis::Verdict::not_judged ? "not checked" : verdict_word(check.verdict),
         first_sentence(check_detail(check))});
  }
  if (!table.rows.empty()) document.add(Heading{"What was and was not checked"});
  add_trimmed_table(document, std::move(table), most_checks_shown);

  Facts hosts;
  for (const analysis::Verdict verdict :
       {analysis::Verdict::fail, analysis::Verdict::not_judged, analysis::Verdict::pass}) {
    std::vector<std::string> names;
    for (const analysis::HostVerdict& host : conclusion.hosts) {
      if (host.verdict == verdict) names.push_back(host.name);
    }
    if (!names.empty()) hosts.rows.emplace_back(verdict_word(verdict), list_some(names, most_hosts_shown));
  }
  if (hosts.rows.empty()) return;
  document.add(Heading{"Verdict by host"});
  document.add(std::move(hosts));
}

Json conclusion_json(const analysis::Conclusion& conclusion) {
  Json json{{"verdict", conclusion.verdict},
            {"exit_status", static_cast<int>(conclusion.exit_status())},
            {"complete", conclusion.finished},
            {"hosts", conclusion.hosts},
            {"findings", worded(conclusion.findings)}};
  for (const analysis::Check& check : conclusion.checks) {
    json["checks"].push_back({{"check", check.kind},
                              {"tier", text_or_null(check.tier)},
                              {"verdict", check.verdict},
                              {"detail", text_or_null(check_detail(check))}});
  }
  return json;
}

}  // namespace busgauge::report

#pragma once

#include <gmock/gmock.h>

#include <map>
#include <string>

#include "analysis/triage/triage.hpp"
#include "formats/job/job_files.hpp"
#include "report/reports.hpp"
#include "support/report_text.hpp"
#include "support/staged_jobs.hpp"

namespace busgauge::test {

using JobFiles = std::map<std::string, std::string>;

struct Triaged : analysis::Triage {
  std::string text;

  Code cause() const { return findings.front().finding.code; }
  bool has(Code code) const {
    return std::ranges::any_of(findings, [&](const auto& found) { return found.finding.code == code; });
  }
};

// Every test that comes through here also checks that each finding has the evidence for its words.
inline Triaged triaged(const JobFiles& files) {
  JobEvidence evidence;
  for (const auto& [path, bytes] : files) formats::add_job_file(path, bytes, evidence);
  Triaged result{analysis::triage_job(evidence), ""};
  result.text = test::report_text(report::triage_report(result), {});
  EXPECT_THAT(result.text, testing::Not(testing::HasSubstr("(unknown)")));
  return result;
}

inline Triaged triaged_log(const std::string& log) { return triaged({{"job.log", log}}); }

}  // namespace busgauge::test

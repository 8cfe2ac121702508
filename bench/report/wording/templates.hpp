#pragma once

// The words for each Code. A template is text with these marks:
//
//   {name}        the evidence of that name; a list is joined with commas, and a statement gives its message
//   {name:HOW}    `some` shortens a list, `ranges` gives "0-3,6", `and`, `semicolons`, `spaces` and `commas`
//                 join it otherwise; `quoted` makes one word of a shell command; `#noun` gives "3 nouns";
//                 `bits` gives a rate in Gbit/s or Mbit/s; `coarse` gives a time as "8 h 5 min"; `fix` gives
//                 a statement's fix; anything else is fmt's format for a number, and a share is then in
//                 percent
//   {name?}       nothing, but it needs the evidence
//   [one|other]   the first choice that has all of its evidence, or nothing. False and empty count as absent
//   \x            the character x itself
//
// {subject} and {host} are the finding's subject and that subject's host, unless the evidence has these
// names.

#include <span>
#include <string_view>

#include "core/finding_codes.hpp"

namespace busgauge::report {

struct Template {
  Code code;
  std::string_view message;
  std::string_view fix{};
};

std::span<const Template> health_templates();
std::span<const Template> switch_templates();
std::span<const Template> xid_templates();
std::span<const Template> doctor_templates();
std::span<const Template> runtime_templates();
std::span<const Template> measuring_templates();
std::span<const Template> grading_templates();
std::span<const Template> verdict_templates();
std::span<const Template> burn_in_templates();
std::span<const Template> file_templates();
std::span<const Template> regression_templates();
std::span<const Template> prediction_templates();
std::span<const Template> trainer_templates();
std::span<const Template> triage_templates();

// A job's log shows the causes that the doctor and the watchdog know, with other evidence. These are the
// words for a finding whose evidence has `in_log`. Where one has no fix, the code's own stands.
std::span<const Template> in_log_templates();

// Null for Code::recorded alone.
const Template* template_of(Code code);

}  // namespace busgauge::report

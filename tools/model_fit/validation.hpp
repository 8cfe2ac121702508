#pragma once

// The figures of docs/model.md, as Markdown.

#include <span>
#include <string>

#include "tools/model_fit/published.hpp"

namespace busgauge {

// Each machine against constants that were fitted without it.
std::string left_out_errors(std::span<const PublishedRow> rows);

// How the program's own constants grade the rows that their sources call faulty or healthy.
std::string grading_outcomes(std::span<const PublishedRow> rows);

}  // namespace busgauge

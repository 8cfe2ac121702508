#pragma once

// What NCCL, the launcher and the job script print around an nccl-tests table.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "formats/nccl_tests/launch.hpp"

namespace busgauge {

// Where "NCCL INFO", "NCCL WARN" or the like starts on the line; npos if nowhere.
std::size_t find_debug_mark(std::string_view line);

// Records NCCL's version, a setting that NCCL says it has read, or one that a traced script exports.
void note_version_or_setting(std::string_view line, NcclTestsLog& log);

// The nccl-tests program that the line names, as a command or a banner does. Empty text for a list of
// several.
std::optional<std::string_view> program_mentioned(std::span<const std::string_view> line);

// The words with which nccl-tests or a launcher reports that a job failed; empty on any other line.
std::string_view failure_notice(std::string_view line);

// NCCL_VERSION_CODE as "2.28.9".
std::string dotted_nccl_version(int code);

}  // namespace busgauge

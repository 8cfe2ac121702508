#include "measure/progress_line.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "core/text.hpp"

namespace busgauge::measure {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

}  // namespace

ProgressLine::ProgressLine(bool shown) : shown_(shown), terminal_(::isatty(STDERR_FILENO) == 1) {}

ProgressLine::~ProgressLine() {
  if (shown_ && terminal_) std::fputs(erase_line, stderr);
}

void ProgressLine::update(std::string_view activity, std::optional<Seconds> left) {
  const auto now = std::chrono::steady_clock::now();
  // A burn-in of days must not fill a job's log.
  const Seconds period =
      terminal_ ? Seconds(0.2) : std::clamp(left.value_or(Seconds(0)) / 20, Seconds(3), Seconds(300));
  if (!shown_ || now - printed_ < period) return;
  printed_ = now;
  const std::string estimate =
      left ? fmt::format(", about {} left", format_duration(Seconds(std::ceil(left->count())))) : "";
  const std::string line = fmt::format("{}busgauge: {}{}{}", terminal_ ? erase_line : "", activity, estimate,
                                       terminal_ ? "" : "\n");
  std::fputs(line.c_str(), stderr);
}

std::string describe_round(std::span<const Group> groups) {
  const Group& first = groups.front();
  switch (first.scope) {
    case Scope::nvlink:
      return counted(groups.size(), "NVLink domain");
    case Scope::pcie:
      return counted(groups.size(), "group") + " of GPUs over PCIe";
    case Scope::node:
      return "each host on its own";
    case Scope::leaf_switch:
      return "the hosts under each switch";
    case Scope::rail:
      return counted(groups.size(), "network rail");
    case Scope::pairs:
      return counted(groups.size(), "pair") + (first.tier.between_hosts ? " of hosts" : " of GPUs");
    case Scope::world:
      break;
  }
  return groups.size() == 1 ? fmt::format("all {} ranks together", first.size())
                            : fmt::format("{} groups of ranks", groups.size());
}

}  // namespace busgauge::measure

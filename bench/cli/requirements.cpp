#include "cli/requirements.hpp"

#include <algorithm>
#include <utility>

#include "cli/inputs.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "formats/minimum_busbw.hpp"

namespace busgauge::cli {

std::vector<Option> requirement_options() {
  return under_heading(
      "What a pass requires",
      {{"--system", "SYSTEM",
        "The hardware that was promised, as a system file or a name from `busgauge catalog`"},
       {"--min-busbw", "GB/S",
        "The least bus bandwidth of all_reduce on all ranks, or a list such as "
        "400,rail=45,node:all_gather=330"},
       {"--strict", "", "Exit 0 only on a pass without warnings", Arity::flag}});
}

analysis::Requirements read_requirements(const Arguments& arguments, report::HostAliases& aliases) {
  analysis::Requirements requirements{.strict = arguments.has("--strict")};
  const auto add_unless_given = [&](const std::vector<MinimumBusbw>& minimums) {
    for (const MinimumBusbw& minimum : minimums) {
      if (std::ranges::none_of(requirements.minimums, [&](const MinimumBusbw& given) {
            return given.scope == minimum.scope && given.collective == minimum.collective;
          }))
        requirements.minimums.push_back(minimum);
    }
  };
  if (const auto list = arguments.one("--min-busbw"))
    add_unless_given(formats::parse_minimums(*list, "--min-busbw"));
  if (const auto name = arguments.one("--system")) {
    formats::SystemFile system = load_hardware(*name, aliases);
    requirements.system = std::move(system.topology);
    add_unless_given(system.minimums);
  }
  // To nccl-tests, 0 means no minimum.
  const std::string variable(trim(environment_variable("NCCL_TESTS_MIN_BW").value_or("")));
  if (!variable.empty() && whole_number<double>(variable) != 0.0)
    add_unless_given({{.rate = Bandwidth::from_gbs(parse_positive(variable, "NCCL_TESTS_MIN_BW"))}});
  return requirements;
}

}  // namespace busgauge::cli

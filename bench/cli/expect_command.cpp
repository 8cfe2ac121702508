#include <algorithm>

#include "cli/command.hpp"
#include "cli/inputs.hpp"
#include "core/lists.hpp"
#include "formats/read_points.hpp"
#include "report/reports.hpp"

namespace busgauge::cli {
namespace {

constexpr std::size_t most_expected_points = 1'000'000;

constexpr int most_expected_ranks = 1 << 20;

// Ascending.
std::vector<int> distinct_numbers(const Arguments& arguments, const char* option) {
  const auto list = arguments.one(option);
  std::vector<int> numbers = list ? parse_ranges(*list, option, most_expected_ranks) : std::vector<int>{};
  std::ranges::sort(numbers);
  if (const auto twice = std::ranges::adjacent_find(numbers); twice != numbers.end())
    throw InputError("{}: {} is given twice", option, *twice);
  return numbers;
}

std::vector<model::ExpectedGroup> groups_asked_for(const Arguments& arguments,
                                                   const model::ClusterModel& cluster) {
  std::vector<model::ExpectedGroup> groups;
  const std::vector<int> members = distinct_numbers(arguments, "--ranks");
  if (members.size() == 1) {
    throw InputError(
        "--ranks names the members of a group, which needs two or more; for a group of {0} ranks, write "
        "--group-sizes {0}",
        members[0]);
  }
  if (!members.empty())
    groups.push_back(located("--ranks", [&] { return model::group_of_ranks(cluster, members); }));
  const std::vector<int> sizes = distinct_numbers(arguments, "--group-sizes");
  if (!sizes.empty() && (sizes.front() == 0 || sizes.back() == 1))
    throw InputError("--group-sizes: a collective needs two ranks or more");
  for (const int size : sizes) {
    // One rank sends nothing, but 1,2,4,8 is a natural list to write.
    if (size > 1)
      groups.push_back(located("--group-sizes", [&] { return model::group_of_size(cluster, size); }));
  }
  const bool world_given = !groups.empty();
  for (const Scope scope : parse_names<Scope>(arguments.one("--scopes").value_or("world"), "scope")) {
    if (scope != Scope::world || !world_given) append(groups, model::groups_of_scope(cluster, scope));
  }
  return groups;
}

ExitStatus run_expect(const Arguments& arguments) {
  const auto sizes = parse_sizes(arguments.one("--sizes").value_or("1K:1G:4"), "--sizes");
  const auto named = arguments.one("--collectives");
  const auto collectives = named ? formats::parse_collectives(*named)
                                 : std::vector(main_collectives.begin(), main_collectives.end());
  std::vector<model::Expectation> expectations;
  report::HostAliases aliases = arguments.host_aliases();
  for (model::ClusterModel& cluster : load_systems(arguments.many("--system"), aliases)) {
    const auto groups = groups_asked_for(arguments, cluster);
    if (groups.size() * collectives.size() * sizes.size() > most_expected_points) {
      throw InputError(
          "that is more than {} figures for one system; ask for fewer sizes, collectives or groups",
          most_expected_points);
    }
    expectations.push_back(model::expect_on(std::move(cluster), groups, collectives, sizes));
  }
  if (std::ranges::all_of(expectations, [](const model::Expectation& each) { return each.curves.empty(); })) {
    const model::ClusterModel& first = expectations.front().cluster;
    if (first.gpus() == 1) {
      throw InputError(
          "nothing to expect: {} has one GPU; a system file gives it more with gpus_per_node or nodes",
          first.name());
    }
    throw InputError(
        "nothing to expect: these scopes hold no group of two or more ranks, or the sizes are too small to "
        "divide among them");
  }
  arguments.print(report::expect_report(expectations));
  return ExitStatus::fine;
}

Command describe_expect() {
  std::vector<Option> options = under_heading(
      "What to estimate",
      {{"--system", "SYSTEM", "A catalog name, a system file, or measurements; several are compared",
        Arity::many, true},
       {"--collectives", "LIST", "Default: all_reduce,all_gather,reduce_scatter; or all"},
       {"--sizes", "SIZES", "A range as FIRST:LAST[:FACTOR], or a list such as 25M,1G. Default: 1K:1G:4"}});
  append(options,
         under_heading(
             "Which ranks take part (default: all of them)",
             {{"--scopes", "LIST",
               "The groups that `run` measures: nvlink, pcie, node, rail, world, pairs, or all"},
              {"--ranks", "LIST", "The members of one group: 0,1,4,5 or 0-7"},
              {"--group-sizes", "LIST", "A group of each of these sizes, on the first GPUs: 8 or 2,4,8"}}));
  return {"expect", "Estimate the times of collectives on hardware that you do not have", options,
          run_expect};
}

const CommandEntry expect_entry(6, describe_expect);

}  // namespace
}  // namespace busgauge::cli

#include <algorithm>
#include <array>

#include "cli/command.hpp"

namespace busgauge::cli {
namespace {

struct HelpFooter {
  std::string_view command;
  std::string_view examples;
  std::string_view fine;
  std::string_view fault{};
  std::string_view unfinished{};
};

constexpr std::string_view on_pass =
    "The verdict is pass, or it is not_judged without --system, --min-busbw or --strict.";
constexpr std::string_view on_fail =
    "The verdict is fail, or it is not_judged with --system, --min-busbw or --strict.";
constexpr std::string_view on_answer = "The answer was printed.";

constexpr std::array help_footers{
    HelpFooter{"run",
               "  mpirun -np 16 --hostfile hosts busgauge run --out today.jsonl\n"
               "  mpirun -np 16 --hostfile hosts busgauge run --system hgx-h100 --format hostlist\n"
               "  mpirun -np 16 --hostfile hosts busgauge run --duration 8h --out burn-in.jsonl\n",
               on_pass, on_fail, "The job hung, crashed or was interrupted."},
    HelpFooter{"doctor", "  mpirun -np 16 --hostfile hosts busgauge doctor\n", "No fault was found.",
               "A fault was found.", "The doctor itself could not finish."},
    HelpFooter{"triage", "  busgauge triage slurm-1234.out\n  busgauge triage logs/ dumps/ --format json\n",
               "The files show no failure.", "A failure was found."},
    HelpFooter{"replay", "  mpirun -np 8 busgauge replay --model llama-3.1-8b --strategy fsdp2\n", on_answer,
               "A fault was found.", "The job hung, crashed or was interrupted."},
    HelpFooter{"topo", "  busgauge topo\n  nvidia-smi topo -m | busgauge topo -\n", on_answer},
    HelpFooter{"show",
               "  busgauge show today.jsonl --format html >today.html\n"
               "  busgauge show all_reduce.log --system hgx-h100\n",
               on_pass, on_fail, "The run did not finish."},
    HelpFooter{"expect",
               "  busgauge expect --system hgx-h100\n  busgauge expect --system quote.yaml --ranks 0,1,4,5\n",
               on_answer},
    HelpFooter{"predict",
               "  busgauge predict --system hgx-h100 --model llama-3.1-8b\n"
               "  busgauge predict --system a.yaml b.yaml --config job.yml --tokens 2B\n",
               on_answer},
    HelpFooter{"compare",
               "  busgauge compare tonight.jsonl --baseline runs/\n"
               "  busgauge compare tonight.jsonl --baseline runs/ --config job.yml\n",
               "The run is the same or better, or it is unclear without --strict.",
               "It regressed, has a fault or lacks measurements, or it is unclear with --strict.",
               "The run did not finish."},
    HelpFooter{"history", "  busgauge history runs/ --format html >history.html\n",
               "No slowdown is outstanding.",
               "A slowdown is in effect, or the latest run is slow or has wrong data."},
    HelpFooter{"accept", "  busgauge accept runs/2027-01-04.jsonl --reason \"node7 lent out one NIC\"\n",
               "The run is marked."},
    HelpFooter{"catalog", "  busgauge catalog servers\n  busgauge catalog hgx-h100 >quote.yaml\n", on_answer},
    HelpFooter{"completion", "  source <(busgauge completion bash)\n  busgauge completion fish | source\n",
               on_answer}};

}  // namespace

std::string help_footer(std::string_view command) {
  const auto footer = std::ranges::find(help_footers, command, &HelpFooter::command);
  if (footer == help_footers.end()) return "";
  std::string text = fmt::format("Examples:\n{}\nExit status:", footer->examples);
  const std::array<std::string_view, 4> meanings{footer->fine, footer->fault,
                                                 "The usage or an input is wrong.", footer->unfinished};
  for (std::size_t status = 0; status < meanings.size(); ++status) {
    if (!meanings[status].empty()) text += fmt::format("\n  {}  {}", status, meanings[status]);
  }
  return text;
}

}  // namespace busgauge::cli

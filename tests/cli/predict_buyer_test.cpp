// What predict tells a buyer: money, the recommendation, advice and limits. Advice and limits are given back
// to the command, and must hold there.

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/text.hpp"
#include "support/process.hpp"

namespace busgauge::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// Later flags replace earlier ones of the same name, as a user would edit the command.
Outcome ask_predict(const Scratch& scratch, const std::string& flags, const std::string& format = "json") {
  std::map<std::string, std::string> values;
  std::string* last = nullptr;
  for (const std::string_view word : words(flags)) {
    if (word.starts_with("--")) {
      (last = &values[std::string(word)])->clear();
    } else if (last != nullptr) {
      *last += fmt::format(" {}", word);
    }
  }
  std::string command = "busgauge predict --format " + format;
  for (const auto& [flag, value] : values) command += fmt::format(" {}{}", flag, value);
  return scratch.shell(command);
}

Json answer_to(const Scratch& scratch, const std::string& flags) {
  const Outcome outcome = ask_predict(scratch, flags);
  EXPECT_EQ(outcome.status, 0) << flags << outcome;
  return outcome.json();
}

Json fastest_job(const Scratch& scratch, const std::string& flags) {
  return answer_to(scratch, flags).at("predictions").at(0);
}

double figure_of(const Json& object, const char* key) { return object.at(key).get<double>(); }
std::string text_at(const Json& object, const char* key) { return object.at(key).get<std::string>(); }

// Each has the same GPU and one card, so that their speeds are equal and only money decides.
class BuyerMoney : public testing::Test {
 protected:
  BuyerMoney() {
    scratch.write("own.yaml", "gpu: l40s\nprice: 9,000 EUR\npower_w: 0.5 kW");
    scratch.write("rent.yaml", "gpu: l40s\nprice_per_hour: 2 EUR/h");
    scratch.write("fast.yaml", "gpu: b200\ngpus_per_node: 1\nprice: 50k EUR");
    scratch.write("dollars.yaml", "gpu: l40s\nprice_per_hour: $1.50 per hour");
    scratch.write("bare.yaml", "gpu: l40s\nprice: 8000");
  }

  const Scratch scratch;
  const std::string job = "--model llama-3.2-1b --strategy ddp --kernels fused --tokens 100M ";
};

TEST_F(BuyerMoney, PricesARunAndFindsWhenBuyingPays) {
  const Json answer =
      answer_to(scratch, job + "--system own.yaml rent.yaml --power-price 0.400EUR/kWh --hours 9000");
  const Json& own = answer.at("predictions").at(0);
  const double hours = figure_of(own, "run_s") / 3600;
  EXPECT_TRUE(own.at("run_cost").is_null());
  EXPECT_NEAR(figure_of(own, "run_kwh"), hours / 2, 1e-9);
  EXPECT_NEAR(figure_of(own, "run_cost_if_bought"), hours * (1 + 0.2), 1e-9);
  EXPECT_NEAR(figure_of(answer.at("predictions").at(1), "run_cost"), hours * 2, 1e-9);
  EXPECT_NEAR(figure_of(answer.at("recommendations").at(0).at("quotes").at(0), "break_even_hours"),
              9000 / (2 - 0.2), 1e-6);
}

TEST_F(BuyerMoney, AtTheBreakEvenARunCostsTheSameOnSystemsOfDifferentSpeeds) {
  const std::string flags = job + "--system fast.yaml rent.yaml";
  const double even =
      figure_of(answer_to(scratch, flags).at("recommendations").at(0).at("quotes").at(0), "break_even_hours");
  const Json jobs = answer_to(scratch, fmt::format("{} --hours {}", flags, even)).at("predictions");
  EXPECT_NEAR(figure_of(jobs.at(0), "run_cost_if_bought") / figure_of(jobs.at(1), "run_cost"), 1, 1e-6);
}

TEST_F(BuyerMoney, RecommendsByTheTerms) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--system own.yaml fast.yaml", "fast is the fastest"},
      {"--system own.yaml fast.yaml --budget 10000EUR", "own is the fastest within the budget"},
      {"--system own.yaml fast.yaml --deadline 30d", "own is the cheapest to buy that meets the deadline"},
      {"--system own.yaml fast.yaml --deadline 1min", "no quote that fits keeps to the deadline"},
      {"--system own.yaml rent.yaml", "for more than 4,500 hours"},
      {"--system own.yaml rent.yaml --hours 4000", "rent rent: buying own"},
      {"--system own.yaml rent.yaml --hours 6000", "buy own"},
      {"--system own.yaml rent.yaml --power-price 5EUR", "rent rent: the power for own"},
      {"--system own.yaml rent.yaml --budget 500EUR", "rent rent, which has the lowest rent"},
      {"--system own.yaml rent.yaml --budget 0.01EUR", "no quote that fits keeps to the budget"},
      {"--system own.yaml bare.yaml", "Too close to call against bare"},
      {"--system own.yaml bare.yaml", "bare: It names no currency, and is taken to be in EUR"},
      {"--system own.yaml dollars.yaml", "Prices are left out: they are in EUR and USD"},
      {"--system own.yaml b200 --budget 10000EUR", "It has no price"}};
  for (const auto& [flags, expected] : cases)
    EXPECT_THAT(ask_predict(scratch, job + flags, "table").out, HasSubstr(expected)) << flags;
}

TEST_F(BuyerMoney, RefusesWhatItCannotCompareOrWouldIgnore) {
  scratch.write("each.yaml", "gpu: l40s\nprice_per_hour: $2/GPU/h");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--system own.yaml --budget 10000USD", "EUR and USD"},
      {"--system dollars.yaml --power-price 0.2EUR", "EUR and USD"},
      {"--system l40s --budget 10000", "--budget needs prices"},
      {"--system each.yaml", "whole price per hour"},
      {"--system own.yaml --budget 150.000EUR", "thousands or as a fraction"},
      {"--system own.yaml --deadline 3m", "d, h or min"},
      {"--system own.yaml --hours 0", "--hours"},
      {"--system own.yaml --scaling 90", "--solve nic"},
      {"--system own.yaml --solve nic", "needs a network"},
      {"--system hgx-h100 --solve nic", "several nodes"},
      {"--system hgx-h100 --solve nic --scaling 0.9", "percentage"},
      {"--system own.yaml --solve gpus --gpus 2", "--gpus does not go with"},
      {"--system own.yaml --solve model", "leave --model out"}};
  for (const auto& [flags, expected] : cases) {
    const Outcome outcome = ask_predict(scratch, job + flags);
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_THAT(outcome.err, HasSubstr(expected)) << flags;
  }
}

TEST(BuyerReport, NamesAnAssumptionThatChangesTheChoice) {
  const Scratch scratch;
  const char* const node =
      "gpu: h100-sxm\nnodes: 2\nnetwork: {fabric: infiniband, gbps: 100, nics_per_node: ";
  scratch.write("stated.yaml", fmt::format("{}2}}", node));
  scratch.write("open.yaml", fmt::format("{}}}", node));
  const std::string job = "--system stated.yaml open.yaml --model 8B --strategy fsdp2";
  const Json before = answer_to(scratch, job).at("recommendations").at(0);
  EXPECT_EQ(before.at("system"), "open");
  EXPECT_THAT(text_at(before, "text"), HasSubstr("changes to stated if open has `network.nics_per_node: 1`"));
  scratch.write("open.yaml", fmt::format("{}1}}", node));
  EXPECT_EQ(answer_to(scratch, job).at("recommendations").at(0).at("system"), "stated");
}

TEST(BuyerReport, FourQuotesAndThreeModelsFitOneScreen) {
  const Outcome outcome =
      Scratch().shell(fmt::format("busgauge predict --system {}/*.yaml --model "
                                  "llama-3.1-8b,qwen3-32b,llama-3.3-70b --lora-rank 16 --tokens 100M "
                                  "--budget 150000EUR --power-price 0.25EUR",
                                  (source_folder() / "docs/examples/offers").string()));
  ASSERT_EQ(outcome.status, 0) << outcome;
  std::size_t lines = 0;
  for (const std::string_view line : split(outcome.out, '\n')) {
    EXPECT_TRUE(line.size() <= 120 || !contains(line, "  ")) << line;
    lines += 1 + line.size() / 121;
  }
  EXPECT_LE(lines, 42U) << outcome.out;
  for (const char* text : {"modelled", "over budget", "Cloud 8 x H100"})
    EXPECT_THAT(outcome.out, HasSubstr(text));
}

TEST(BuyerAdvice, HoldsWhenItIsGivenBack) {
  const Scratch scratch;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--system rtx-4090 --model llama-3.2-3b --lora-rank 16 --seq-len 16k", "--kernels fused-loss"},
      {"--system rtx-5090-x2-tcp --model 3B --lora-rank 16 --strategy fsdp2 --checkpointing --framework "
       "axolotl",
       "--strategy"},
      {"--system l40s-x4 --model 13B --strategy ddp --framework transformers --micro-batch 4 --seq-len 4k",
       "--strategy fsdp2"},
      {"--system l40s-x4 --model 1B --strategy fsdp2 --grad-accum 8", "--sync-each-batch off"},
      {"--system l40s-x4 --model 1B --strategy zero1 --framework megatron --global-batch 8",
       "--global-batch 32"},
      {"--system l40s-x4 --model 1B --strategy ddp --framework torchtitan", "--grad-accum 4"},
      {"--system l40s-x4 --model gpt-oss-20b --framework axolotl --strategy ddp --checkpointing",
       "--strategy fsdp2"},
      {"--system l40s-x4 --model 3B --framework llama-factory", "--kernels fused"},
      {"--system hgx-h100 --model 70B --strategy fsdp2 --framework megatron --checkpointing", "GPUs"}};
  for (const auto& [job, expected] : cases) {
    const Json answer = answer_to(scratch, job);
    const Json& best = answer.at("best_by_system").at(0);
    const Json& before = answer.at("predictions").at(best.at("prediction").get<std::size_t>());
    EXPECT_THAT(best.at("what_ifs").dump(), HasSubstr(expected)) << job;
    bool paid = false;
    for (const Json& advice : best.at("what_ifs")) {
      std::string change = text_at(advice, "change");
      SCOPED_TRACE(fmt::format("{} with {}", job, change));
      EXPECT_TRUE(!paid || advice.at("kind") == "hardware");
      paid = advice.at("kind") == "hardware";
      if (change.ends_with(" GPUs")) change = fmt::format("--gpus {}", text_until(change, " "));
      if (!change.starts_with("--")) continue;
      const Json after = fastest_job(scratch, fmt::format("{} {}", job, change));
      EXPECT_EQ(after.at("fits"), true);
      EXPECT_THAT(after.at("unvalidated").dump(), Not(HasSubstr("does not offer")));
      // A search gives up 3% for a simpler layout.
      EXPECT_GT(figure_of(after, "tokens_per_s"), 0.97 * figure_of(advice, "tokens_per_s"));
      if (before.at("fits") == true) {
        EXPECT_GT(figure_of(after, "tokens_per_s"), figure_of(before, "tokens_per_s"));
      }
      const std::string effects = advice.at("side_effects").dump();
      if (contains(job, "--strategy")) {
        EXPECT_EQ(contains(effects, "global batch"),
                  after.at("tokens_per_step") != before.at("tokens_per_step"));
      }
      if (contains(change, "--qlora") || contains(change, "8bit")) {
        EXPECT_THAT(effects, HasSubstr("precision"));
        EXPECT_THAT(job, Not(HasSubstr("megatron")));
      }
    }
  }
}

TEST(BuyerLimits, TheLargestModelAndContextFitAndMuchLargerOnesDoNot) {
  const Scratch scratch;
  scratch.write("cards.yaml", "{gpu: rtx-4090, gpus_per_node: 2, host_memory_gb: 64}");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--system cards.yaml", "model"},
      {"--system l40s-x4 --framework megatron --global-batch 8", "model"},
      {"--system cards.yaml --strategy ddp --framework trl --micro-batch 2", "model"},
      {"--system cards.yaml --model llama-3.2-3b --lora-rank 8", "seq-len"},
      {"--system l40s-x4 --model qwen3-4b --strategy zero3 --framework axolotl", "seq-len"}};
  for (const auto& [job, unknown] : cases) {
    const Json limits = answer_to(scratch, fmt::format("{} --solve {}", job, unknown)).at("limits");
    ASSERT_FALSE(limits.empty());
    for (const Json& limit : limits) {
      const std::string flags = fmt::format("{} {} --{} ", job, text_at(limit, "flags"), unknown);
      SCOPED_TRACE(flags);
      const std::string value = unknown == "model" ? text_at(limit, "model") : limit.at("seq_len").dump();
      EXPECT_EQ(fastest_job(scratch, flags + value).at("tokens_per_s"), limit.at("tokens_per_s"));
      EXPECT_EQ(fastest_job(scratch, flags + value).at("fits"), true);
      EXPECT_LT(figure_of(limit, "safe_value"), figure_of(limit, "value") * 1.001);
      EXPECT_EQ(
          fastest_job(scratch, fmt::format("{}{:.0f}", flags, 1.25 * figure_of(limit, "value"))).at("fits"),
          false);
    }
  }
  const Json named =
      answer_to(scratch, "--system cards.yaml --solve model --model llama-3.1-405b,llama-3.2-1b,gpt2")
          .at("limits");
  EXPECT_EQ(named.at(0).at("model"), "llama-3.2-1b");
}

// Over TCP a second node is slower than one, and a global batch of 24 rules most counts out.
TEST(BuyerLimits, NoFewerGpusMeetTheDeadline) {
  const Scratch scratch;
  scratch.write("tcp.yaml", "{gpu: l40s, gpus_per_node: 4, network: {fabric: tcp, gbps: 10}}");
  scratch.write("ib.yaml", "{gpu: h100-sxm, gpus_per_node: 4, network: {fabric: infiniband}}");
  for (const char* job : {"--system tcp.yaml --model 1B --strategy fsdp2 --grad-accum 8",
                          "--system ib.yaml --model 8B --strategy fsdp2 --global-batch 24",
                          "--system ib.yaml --model 3B --framework llama-factory --global-batch 48"}) {
    const Json all = answer_to(scratch, fmt::format("{} --tokens 100M --gpus 1,2,3,4,8,12,16,20,24", job))
                         .at("predictions");
    std::map<int, double> runs;
    for (const Json& each : all) {
      if (each.at("fits") == true) runs.emplace(each.at("gpus").get<int>(), figure_of(each, "run_s"));
    }
    ASSERT_GE(runs.size(), 3U) << job;
    for (const auto& [gpus, run] : runs) {
      const double deadline = run + 1;
      const int fewest =
          std::ranges::find_if(runs, [&](const auto& other) { return other.second <= deadline; })->first;
      const Json limit =
          answer_to(scratch, fmt::format("{} --tokens 100M --solve gpus --deadline {}s", job, deadline))
              .at("limits")
              .at(0);
      EXPECT_EQ(limit.at("gpus"), fewest) << job << " for the time on " << gpus;
    }
    EXPECT_EQ(answer_to(scratch, fmt::format("{} --solve gpus", job)).at("limits").at(0).at("gpus"),
              runs.begin()->first)
        << job;
    EXPECT_TRUE(answer_to(scratch, fmt::format("{} --tokens 1T --solve gpus --deadline 1s", job))
                    .at("limits")
                    .at(0)
                    .at("gpus")
                    .is_null());
  }
}

TEST(BuyerLimits, TheSlowestNicKeepsItsShareAndTheNextDoesNot) {
  const Scratch scratch;
  const std::vector<int> rates{1, 10, 25, 50, 100, 200, 400, 800};
  for (const char* job : {"--model 8B --strategy fsdp2 --seq-len 4k --checkpointing",
                          "--model 3B --framework llama-factory --global-batch 64"}) {
    const auto speed_at = [&](int gbps) {
      scratch.write("nodes.yaml", fmt::format("{{gpu: h100-sxm, nodes: 2, network: {{gbps: {}}}}}", gbps));
      return figure_of(fastest_job(scratch, fmt::format("--system nodes.yaml {}", job)), "tokens_per_s");
    };
    const double full = speed_at(10000);
    const Json limit = answer_to(scratch, fmt::format("--system nodes.yaml {} --solve nic --scaling 80", job))
                           .at("limits")
                           .at(0);
    const auto found = std::ranges::find(rates, limit.at("value").get<int>());
    ASSERT_TRUE(found != rates.end() && found != rates.begin());
    EXPECT_NEAR(speed_at(*found) / full, figure_of(limit, "speed_kept"), 1e-9);
    EXPECT_GE(figure_of(limit, "speed_kept"), 0.8);
    EXPECT_LT(speed_at(*(found - 1)), 0.8 * full);
  }
}

TEST(BuyerLimits, ComparesJobsOnEachCardAndBridgeWithOneOnAll) {
  const Scratch scratch;
  const std::string job = "--system h100-nvl-x4-pairs --model 8B --strategy fsdp2 --checkpointing";
  const Json limits = answer_to(scratch, job + " --solve jobs").at("limits");
  ASSERT_EQ(limits.size(), 3U);
  EXPECT_EQ(limits.at(1).at("value"), 2);
  EXPECT_EQ(limits.at(1).at("tokens_per_s"), fastest_job(scratch, job + " --gpus 2").at("tokens_per_s"));
  EXPECT_TRUE(limits.at(2).at("value").is_null());
  EXPECT_THAT(ask_predict(scratch, job + " --solve jobs", "table").out,
              HasSubstr("does most with 2 jobs of 2 GPUs"));
}

}  // namespace
}  // namespace busgauge::test

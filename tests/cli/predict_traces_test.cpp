// predict --trace against what PyTorch and DeepSpeed really issued.

#include <gmock/gmock.h>

#include <fstream>
#include <map>
#include <sstream>

#include "support/process.hpp"

namespace busgauge::test {
namespace {

// Entries such as "AG:4096" or, where fewer ranks than the job's take part, "AG:4096/2".
using TraceEntries = std::vector<std::string>;

TraceEntries recorded_entries(const std::string& line) {
  TraceEntries entries;
  std::istringstream words(line);
  for (std::string word; words >> word;) {
    const std::size_t star = word.find('*');
    entries.insert(entries.end(), star == std::string::npos ? 1 : std::stoul(word.substr(star + 1)),
                   word.substr(0, star));
  }
  return entries;
}

TraceEntries predicted_entries(const Json& prediction) {
  const std::map<std::string, std::string> codes{{"all_reduce", "AR"},
                                                 {"all_gather", "AG"},
                                                 {"reduce_scatter", "RS"},
                                                 {"all_to_all", "A2A"},
                                                 {"sendrecv", "SR"}};
  TraceEntries entries;
  for (const Json& call : prediction.at("collectives")) {
    entries.push_back(codes.at(call.at("collective")) + ":" + call.at("bytes").dump() +
                      (call.at("ranks") == prediction.at("gpus") ? "" : "/" + call.at("ranks").dump()));
  }
  return entries;
}

double traced_total(const TraceEntries& entries, std::string_view code) {
  double total = 0;
  for (const std::string& entry : entries) total += entry.starts_with(code) ? std::stod(entry.substr(3)) : 0;
  return total;
}

class PredictTraces : public testing::TestWithParam<const char*> {};

TEST_P(PredictTraces, MatchTheRecording) {
  const Scratch scratch;
  std::ifstream file(source_folder() / "tests/data/training" / (std::string(GetParam()) + ".txt"));
  std::string model;
  int cases = 0;
  for (std::string word, rest; file >> word && std::getline(file, rest);) {
    if (word == "#") continue;
    if (word == "model") {
      model = rest.starts_with(" {") ? scratch.write("model.json", rest).string() : rest;
      continue;
    }
    SCOPED_TRACE(testing::Message() << "case " << ++cases << ":" << rest);
    std::string line;
    std::getline(file, line);
    const Outcome outcome = scratch.shell(
        fmt::format("busgauge predict --system hgx-h100 --format json --trace --model {} {}", model, rest));
    ASSERT_EQ(outcome.status, 0) << outcome;
    const TraceEntries recorded = recorded_entries(line);
    const TraceEntries predicted = predicted_entries(outcome.json().at("predictions").at(0));
    if (word == "exact") {
      EXPECT_EQ(predicted, recorded);
    }
    for (const char* code : {"AR", "AG", "RS"}) {
      EXPECT_NEAR(traced_total(predicted, code), traced_total(recorded, code),
                  0.02 * traced_total(recorded, code))
          << code;
    }
  }
  EXPECT_GT(cases, 10);
}

INSTANTIATE_TEST_SUITE_P(Recorded, PredictTraces,
                         testing::Values("full_size", "small_llama", "families", "meshes", "frameworks"),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace busgauge::test

#pragma once

// The configurations of configurations.yaml, with their measurements from the corpus.

#include <filesystem>
#include <string>
#include <vector>

#include "model/collective_cost.hpp"
#include "model/cost/constants.hpp"
#include "model/system.hpp"

namespace busgauge {

enum class RowUse { scored, loose, sound, faulty };
constexpr auto names_of(RowUse) { return name_list("scored", "loose", "sound", "faulty"); }

enum class MachineClass { pcie, bridge, nvswitch, network };
constexpr auto names_of(MachineClass) { return name_list("pcie", "bridge", "nvswitch", "network"); }

struct PublishedPoint {
  Collective collective = Collective::all_reduce;
  Bytes bytes = 0;
  Seconds time{};

  // A size of 1 MiB may have been rounded down to whole chunks.
  bool is_scored() const { return bytes + 4 * kib >= mib; }
};

struct PublishedRow {
  std::string id;
  std::string machine;
  MachineClass machine_class = MachineClass::pcie;
  RowUse use = RowUse::scored;
  bool known_cause = false;
  bool healthy = false;  // by its source's own word
  System system;
  Footprint footprint;
  std::vector<PublishedPoint> points;  // those of one collective are adjacent
};

std::vector<PublishedRow> read_published(const std::filesystem::path& configurations,
                                         const std::filesystem::path& corpus);

// One for each of the row's points.
std::vector<Estimate> estimates_for(const PublishedRow& row, const CostConstants& constants);

}  // namespace busgauge

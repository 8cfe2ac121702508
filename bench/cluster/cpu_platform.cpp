#include "cluster/cpu_platform.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "cluster/catalog.hpp"

namespace busgauge::cluster {
namespace {

struct CpuSeries {
  std::string_view brand;
  std::string_view model;  // how its number starts: '?' is any character, and '#' a Xeon Scalable's tier
  std::string_view code_name;
  int pcie_generation;
  int memory_channels;
  int megatransfers;  // per second, of 8 bytes each
};

// General knowledge, not checked against the datasheets.
constexpr std::array cpu_series{
    CpuSeries{"epyc", "7??1", "naples", 3, 8, 2666},     CpuSeries{"epyc", "7??2", "rome", 4, 8, 3200},
    CpuSeries{"epyc", "7??3", "milan", 4, 8, 3200},      CpuSeries{"epyc", "8??4", "siena", 5, 6, 4800},
    CpuSeries{"epyc", "9??4", "genoa", 5, 12, 4800},     CpuSeries{"epyc", "9??5", "turin", 5, 12, 6000},
    CpuSeries{"xeon", "#1??", "skylake", 3, 6, 2666},    CpuSeries{"xeon", "#2??", "cascade", 3, 6, 2933},
    CpuSeries{"xeon", "#3??", "ice", 4, 8, 3200},        CpuSeries{"xeon", "#4??", "sapphire", 5, 8, 4800},
    CpuSeries{"xeon", "#5??", "emerald", 5, 8, 5600},    CpuSeries{"xeon", "67??", "granite", 5, 8, 6400},
    CpuSeries{"xeon", "69??", "", 5, 12, 6400},          CpuSeries{"threadripper", "39??wx", "", 4, 8, 3200},
    CpuSeries{"threadripper", "59??wx", "", 4, 8, 3200}, CpuSeries{"threadripper", "79??wx", "", 5, 8, 5200},
    CpuSeries{"threadripper", "99??wx", "", 5, 8, 6400}, CpuSeries{"threadripper", "39??x", "", 4, 4, 3200},
    CpuSeries{"threadripper", "79??x", "", 5, 4, 5200},  CpuSeries{"threadripper", "99??x", "", 5, 4, 6400},
    CpuSeries{"ryzen", "5???x", "", 4, 2, 3200},         CpuSeries{"ryzen", "7???x", "", 5, 2, 5200},
    CpuSeries{"ryzen", "9???x", "", 5, 2, 5600}};

bool starts_as_model(std::string_view word, std::string_view model) {
  return std::ranges::equal(word.substr(0, model.size()), model, [](char given, char wanted) {
    if (wanted == '#') return std::string_view("4568").find(given) != std::string_view::npos;
    return wanted == '?' || wanted == given;
  });
}

}  // namespace

std::optional<CpuPlatform> cpu_platform(std::string_view name) {
  std::vector<std::string> given = product_words(name);
  std::erase_if(given,
                [](const std::string& word) { return word == "r" || word == "tm"; });  // lscpu's "Xeon(R)"
  for (const CpuSeries& series : cpu_series) {
    const auto brand = std::ranges::find(given, series.brand);
    const auto names_series = [&](const std::string& word) {
      return word == series.code_name || starts_as_model(word, series.model);
    };
    // The model follows the brand closely; later numbers may be the memory's speed.
    const auto last = brand + std::min<std::ptrdiff_t>(given.end() - brand, 3);
    if (std::any_of(brand, last, names_series))
      return CpuPlatform{series.pcie_generation, series.memory_channels * series.megatransfers * 8 / 1e3};
  }
  return std::nullopt;
}

}  // namespace busgauge::cluster

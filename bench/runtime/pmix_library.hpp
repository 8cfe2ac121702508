#pragma once

// PMIx's client, loaded at run time. What is declared here is the same in its versions 3 to 6, which are all
// libpmix.so.2. A test holds it against pmix.h.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "core/handles.hpp"

namespace busgauge::runtime::pmix {

using Status = int;
using Key = std::array<char, 512>;

inline constexpr Status success = 0;
inline constexpr std::uint8_t global_scope = 3;
inline constexpr std::uint16_t bool_type = 1;
inline constexpr std::uint16_t string_type = 3;
inline constexpr const char* collect_data_key = "pmix.collect";
inline constexpr const char* optional_key = "pmix.optional";
inline constexpr const char* hostname_key = "pmix.hname";

struct Process {
  std::array<char, 256> name_space{};
  std::uint32_t rank = 0;
};

struct Value {
  std::uint16_t type = 0;
  union {
    std::array<void*, 3> largest;
    bool flag;
    char* string;
  } data{};
};

struct Info {
  Key key{};
  std::uint32_t flags = 0;
  Value value;
};

struct PublishedData {
  Process process;
  Key key{};
  Value value;
};

class Library {
  SharedLibrary library_;  // first, for the members below are looked up in it
  std::string prefix_;

 public:
  Library(SharedLibrary library, std::string prefix)
      : library_(std::move(library)), prefix_(std::move(prefix)) {}

#define BUSGAUGE_PMIX(member, symbol, ...)                   \
  decltype(library_.require<__VA_ARGS__>("")) const member = \
      library_.require<__VA_ARGS__>((prefix_ + #symbol).c_str())
  BUSGAUGE_PMIX(init, PMIx_Init, Status(Process*, Info*, std::size_t));
  BUSGAUGE_PMIX(finalize, PMIx_Finalize, Status(const Info*, std::size_t));
  BUSGAUGE_PMIX(error_string, PMIx_Error_string, const char*(Status));
  BUSGAUGE_PMIX(put, PMIx_Put, Status(std::uint8_t, const char*, Value*));
  BUSGAUGE_PMIX(commit, PMIx_Commit, Status());
  BUSGAUGE_PMIX(get, PMIx_Get, Status(const Process*, const char*, const Info*, std::size_t, Value**));
  BUSGAUGE_PMIX(publish, PMIx_Publish, Status(const Info*, std::size_t));
  BUSGAUGE_PMIX(fence_nb, PMIx_Fence_nb,
                Status(const Process*, std::size_t, const Info*, std::size_t, void (*)(Status, void*),
                       void*));
  BUSGAUGE_PMIX(lookup_nb, PMIx_Lookup_nb,
                Status(char**, const Info*, std::size_t, void (*)(Status, PublishedData*, std::size_t, void*),
                       void*));
#undef BUSGAUGE_PMIX
};

}  // namespace busgauge::runtime::pmix

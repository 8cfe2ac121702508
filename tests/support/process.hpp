#pragma once

// Running busgauge as users do.

#include <filesystem>
#include <optional>
#include <string>

#include "core/json.hpp"

namespace busgauge::test {

struct Outcome {
  int status = 0;  // as the shell gives it: 128 plus the signal for a killed program
  std::string out;
  std::string err;

  Json json() const { return Json::parse(out); }
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// A folder that is removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::string& name, const std::string& content) const;
  std::string read(const std::string& name) const;

  // Runs a bash command here, with the build folder and tests/testbed on PATH and mpirun allowed to
  // run as root and to oversubscribe.
  Outcome shell(const std::string& command) const;

 private:
  std::filesystem::path path_;
};

std::filesystem::path source_folder();

// The folder named by BUSGAUGE_CORPUS, which holds curves/, traces/ and the like. Skip the test without it.
std::optional<std::filesystem::path> corpus_folder();

}  // namespace busgauge::test

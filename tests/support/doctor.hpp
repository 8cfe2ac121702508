#pragma once

// Staging a fault, running the doctor on it and judging the answer.

#include <gtest/gtest.h>

#include <string>

namespace busgauge::test {

struct DoctorCase {
  std::string name;
  std::string command;  // prints the doctor's JSON
  int status = 0;
  std::string faults;  // their subjects, joined by "; "
  std::string text;    // a regular expression, found in some line "severity subject: message fix"
};

inline void PrintTo(const DoctorCase& each, std::ostream* stream) { *stream << each.name; }  // NOLINT

// Starts a command so that `./busgauge` drives the scripted workers of tests/fake_gpu.
inline const std::string with_fake_gpus =
    "cp \"$(command -v busgauge)\" . && ln -s \"$(command -v busgauge-fake-gpu)\" busgauge-gpu && ";

// The subject of a fault that lies with the only host is that host's name.
std::string own_host_name();

void expect_diagnosis(const DoctorCase& each);

// The same for output that is already there.
void expect_findings(const DoctorCase& each, const std::string& json);

}  // namespace busgauge::test

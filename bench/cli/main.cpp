#include <fmt/format.h>

#include "cli/command_line.hpp"

int main(int argc, char** argv) {
  using busgauge::ExitStatus;
  const auto fail = [](const std::exception& error, ExitStatus status) {
    fmt::print(stderr, "busgauge: {}\n", error.what());
    return static_cast<int>(status);
  };
  try {
    return static_cast<int>(busgauge::run_command_line(argc, argv));
  } catch (const busgauge::InputError& error) {
    return fail(error, ExitStatus::bad_input);
  } catch (const std::exception& error) {
    return fail(error, ExitStatus::unfinished);
  }
}

#pragma once

// The rows of an nccl-tests table. A row is printed in three pieces (what is run, out of place, in place)
// with collectives in between, so debug lines and launcher prefixes can land between the pieces, or touch
// them.

#include <span>
#include <string>
#include <string_view>

#include "formats/nccl_tests/launch.hpp"

namespace busgauge {

using LineWords = std::span<const std::string_view>;

// The position of a row's size among the words, if a row starts on this line.
std::optional<std::size_t> find_row_start(LineWords line);

// Gathers the pieces into LoggedLaunch::rows. A row that cannot be read sets LoggedLaunch::damage.
class RowGatherer {
 public:
  explicit RowGatherer(const std::string& label) : label_(label) {}

  // `row` starts at the size.
  void start(LineWords row, std::size_t line_number, LoggedLaunch& launch);

  // Takes the pieces of an open row that this line may hold.
  void resume(LineWords line, LoggedLaunch& launch);
  bool is_open() const { return next_ != Piece::none; }

  // `more_follows`: the launch went on after the open row, so a missing piece is no truncation.
  void close(bool more_follows, LoggedLaunch& launch);

 private:
  enum class Piece { none, out_of_place, in_place };

  void take_pieces(LineWords line, bool on_first_line, LoggedLaunch& launch);
  void report_damage(std::string_view cause, LoggedLaunch& launch);

  const std::string& label_;
  LoggedRow row_;
  std::size_t line_number_ = 0;
  Piece next_ = Piece::none;
};

}  // namespace busgauge

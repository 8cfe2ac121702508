#pragma once

// Keeps account of a trainer's file, so that no key is dropped in silence. A key is read by a reader, or
// listed in a table in the catalog's trainers/ folder, or named in the report as unknown.

#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/yaml_reader.hpp"

namespace busgauge::formats {

struct TrainerFile {
  std::string path;
  YamlValue root;
  std::set<const YamlValue*> read;
  std::set<std::pair<const YamlValue*, std::string>>
      missed;  // a map, and a key that it was asked for in vain
  std::vector<std::string> not_modelled;
  std::vector<std::string> unknown;
};

// One map of a file, which may be absent. A key that is found counts as read, with all that it holds.
class Section {
 public:
  explicit Section(TrainerFile& file) : Section(file, &file.root, "") {}

  bool exists() const { return map_ != nullptr; }
  const std::string& path() const { return file_->path; }
  const YamlValue& value() const { return exists() ? *map_ : file_->root; }

  // The map under `key`, whose keys may also start with `prefix`.
  Section section(std::string_view key, std::string_view prefix = "") const;
  Section with_prefix(std::string_view prefix) const { return {*file_, map_, prefix}; }

  // Null when the key is absent or has no value. Of several keys, the first that has one.
  const YamlValue* find(std::string_view key) const;
  const YamlValue* find(std::initializer_list<std::string_view> keys) const;
  const YamlValue& require(std::string_view key) const;
  // As find, but also null for false, zero, "none" and what is empty.
  const YamlValue* enabled(std::string_view key) const;
  const YamlValue* enabled(std::initializer_list<std::string_view> keys) const;
  bool flag(std::string_view key, bool otherwise = false) const;
  // A size of a parallel axis, if it is above 1.
  const YamlValue* axis(std::string_view key) const;

  // These do not count as reading.
  const YamlValue* peek(std::string_view key) const;
  bool has_any(std::initializer_list<std::string_view> keys) const;

  // For a value that was read and turned out not to be modelled. Does nothing for null.
  void not_modelled(const YamlValue* value) const;

  // Looks up the keys that nobody read in that table. Throws InputError for one that it refuses, and for a
  // slip of the pen.
  void account(std::string_view table) const;

 private:
  Section(TrainerFile& file, const YamlValue* map, std::string_view prefix)
      : file_(&file), map_(map), prefix_(prefix) {}

  TrainerFile* file_;
  const YamlValue* map_;
  std::string_view prefix_;
};

// The size that Section::axis found, or 1.
std::int64_t axis_size(const YamlValue* axis);

bool is_one_of(const YamlValue* value, std::initializer_list<std::string_view> names);

// The entries of a list, or the pieces of a text between commas.
std::vector<std::string> items_of(const YamlValue* value);

// What a table holds under `part` and `name`: a model's usual name, or a file that the trainer ships.
std::optional<YamlValue> table_entry(std::string_view table, std::string_view part, std::string_view name);

// Whether the table says that the key, with dots between its levels, has no effect on a step.
bool is_ignored_key(std::string_view table, const std::string& key);

[[noreturn]] void refuse_setting(const YamlValue& setting);

}  // namespace busgauge::formats

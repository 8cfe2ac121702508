#include "formats/training/trainer_keys.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "cluster/catalog.hpp"
#include "core/error.hpp"
#include "core/lists.hpp"
#include "core/text.hpp"
#include "formats/training/config_map.hpp"

namespace busgauge::formats {
namespace {

constexpr int largest_axis = 1 << 20;

enum class KeyEffect { refused, not_modelled, ignored };

struct KeyRule {
  std::string pattern;
  std::string usual;  // the value that changes nothing; empty: any that means "off"
  KeyEffect effect;
};

YamlValue key_table(std::string_view name) {
  const cluster::CatalogFile file = cluster::require_in_catalog("trainers", name, "trainer");
  return parse_yaml(file.text, std::string(file.name));
}

// The first rule that matches holds.
std::vector<KeyRule> key_rules(std::string_view name) {
  const YamlValue table = key_table(name);
  table.allow_only(name_list("like", "refused", "not_modelled", "ignored", "models", "files"));
  std::vector<KeyRule> rules;
  for (const auto& [part, effect] : {std::pair{"refused", KeyEffect::refused},
                                     {"not_modelled", KeyEffect::not_modelled},
                                     {"ignored", KeyEffect::ignored}}) {
    const YamlValue* list = table.find(part);
    if (list == nullptr) continue;
    for (const std::string_view word : words(list->text()))
      rules.push_back({std::string(text_until(word, "=")), std::string(rest_after(word, "=")), effect});
  }
  if (const YamlValue* like = table.find("like")) append(rules, key_rules(like->text()));
  return rules;
}

const KeyRule* rule_for(const std::vector<KeyRule>& rules, const std::string& key) {
  const auto found = std::ranges::find_if(
      rules, [&](const KeyRule& rule) { return fnmatch(rule.pattern.c_str(), key.c_str(), 0) == 0; });
  return found != rules.end() ? &*found : nullptr;
}

bool means_off(const YamlValue& value) {
  if (value.kind != YamlValue::Kind::scalar) return value.children.empty();
  return is_one_of(&value, {"", "false", "no", "off", "none", "0"});
}

// "fsdp_config.offload_params", from "train.yml:12: fsdp_config.offload_params".
std::string key_label(const YamlValue& value) { return value.where.substr(value.where.rfind(' ') + 1); }

void refuse_slip(const TrainerFile& file, const YamlValue& map, const YamlValue& typed) {
  for (const auto& [asked, wanted] : file.missed) {
    if (asked == &map && is_one_slip_apart(typed.key, wanted))
      throw InputError("{}: unknown key; did you mean '{}'?", typed.where, wanted);
  }
}

void account_keys(TrainerFile& file, const YamlValue& map, const std::vector<KeyRule>& rules,
                  const std::string& above, std::string_view prefix) {
  for (const YamlValue& value : map.children) {
    if (value.kind == YamlValue::Kind::null || file.read.contains(&value)) continue;
    std::string key = lower_case(value.key);
    std::ranges::replace(key, '-', '_');
    key.replace(0, key.starts_with(prefix) ? prefix.size() : 0, above);
    const KeyRule* rule = rule_for(rules, key);
    if (rule == nullptr && value.kind == YamlValue::Kind::map) {
      account_keys(file, value, rules, key + ".", "");
    } else if (rule == nullptr) {
      refuse_slip(file, map, value);
      file.unknown.push_back(key_label(value));
    } else if (rule->effect != KeyEffect::ignored &&
               !(rule->usual.empty() ? means_off(value) : is_one_of(&value, {rule->usual, "auto"}))) {
      if (rule->effect == KeyEffect::refused) refuse_setting(value);
      file.not_modelled.push_back(key_label(value));
    }
  }
}

}  // namespace

Section Section::section(std::string_view key, std::string_view prefix) const {
  const YamlValue* found = peek(key);
  if (found != nullptr && found->kind == YamlValue::Kind::map) return {*file_, found, prefix};
  if (enabled(key) != nullptr) throw InputError("{}: expected keys with values", found->where);
  return {*file_, nullptr, prefix};
}

const YamlValue* Section::peek(std::string_view key) const {
  if (!exists()) return nullptr;
  const YamlValue* found = map_->find(key);
  return found != nullptr || prefix_.empty() ? found : map_->find(fmt::format("{}{}", prefix_, key));
}

bool Section::has_any(std::initializer_list<std::string_view> keys) const {
  return std::ranges::any_of(keys, [&](std::string_view key) { return peek(key) != nullptr; });
}

const YamlValue* Section::find(std::string_view key) const {
  const YamlValue* found = peek(key);
  if (found != nullptr) {
    file_->read.insert(found);
  } else {
    file_->missed.emplace(map_, key);
    file_->missed.emplace(map_, fmt::format("{}{}", prefix_, key));
  }
  return found;
}

const YamlValue* Section::find(std::initializer_list<std::string_view> keys) const {
  const YamlValue* first = nullptr;
  for (const std::string_view key : keys) {
    const YamlValue* found = find(key);
    if (first == nullptr) first = found;
  }
  return first;
}

const YamlValue& Section::require(std::string_view key) const {
  const YamlValue* found = find(key);
  if (found != nullptr) return *found;
  for (const YamlValue& other : value().children) {
    if (is_one_slip_apart(other.key, key)) refuse_slip(*file_, value(), other);
  }
  throw InputError("{}: '{}' is missing", value().where, key);
}

const YamlValue* Section::enabled(std::string_view key) const {
  const YamlValue* found = find(key);
  return found != nullptr && !means_off(*found) ? found : nullptr;
}

const YamlValue* Section::enabled(std::initializer_list<std::string_view> keys) const {
  const YamlValue* first = nullptr;
  for (const std::string_view key : keys) {
    const YamlValue* found = enabled(key);
    if (first == nullptr) first = found;
  }
  return first;
}

bool Section::flag(std::string_view key, bool otherwise) const {
  const YamlValue* found = find(key);
  return found != nullptr ? found->boolean() : otherwise;
}

const YamlValue* Section::axis(std::string_view key) const {
  const YamlValue* size = find(key);
  return size != nullptr && size->integer(-1, largest_axis) > 1 ? size : nullptr;
}

void Section::not_modelled(const YamlValue* value) const {
  if (value == nullptr) return;
  const bool in_list = value->key.empty();
  file_->not_modelled.push_back(in_list ? fmt::format("{}: {:.80}", key_label(*value), value->scalar)
                                        : key_label(*value));
}

void Section::account(std::string_view table) const {
  if (!exists()) return;
  account_keys(*file_, *map_, key_rules(table), "", prefix_);
  file_->read.insert(map_);
}

std::int64_t axis_size(const YamlValue* axis) { return axis != nullptr ? axis->count(largest_axis) : 1; }

bool is_one_of(const YamlValue* value, std::initializer_list<std::string_view> names) {
  return value != nullptr && value->kind == YamlValue::Kind::scalar &&
         find_name(value->bare_text(), std::span(names.begin(), names.size()));
}

std::vector<std::string> items_of(const YamlValue* value) {
  if (value == nullptr) return {};
  if (value->kind != YamlValue::Kind::scalar) return mapped(value->children, &YamlValue::text);
  return mapped(split(value->scalar, ','), [](std::string_view item) { return std::string(item); });
}

std::optional<YamlValue> table_entry(std::string_view table, std::string_view part, std::string_view name) {
  const YamlValue all = key_table(table);
  const YamlValue* entries = all.find(part);
  const YamlValue* entry = entries != nullptr ? entries->find(name) : nullptr;
  return entry != nullptr ? std::optional(*entry) : std::nullopt;
}

bool is_ignored_key(std::string_view table, const std::string& key) {
  const std::vector<KeyRule> rules = key_rules(table);
  const KeyRule* rule = rule_for(rules, key);
  return rule != nullptr && rule->effect == KeyEffect::ignored;
}

void refuse_setting(const YamlValue& setting) {
  throw InputError(
      "{}{}{:.80} is not modelled, and would change the answer. Remove it to price the job without it",
      setting.where, setting.scalar.empty() ? "" : ": ", setting.scalar);
}

}  // namespace busgauge::formats

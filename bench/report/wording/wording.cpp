#include "report/wording/wording.hpp"

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "report/wording/templates.hpp"

namespace busgauge::report {
namespace {

std::string link_rate_text(Bandwidth rate) {
  const double gigabits = rate.gbps();
  return gigabits < 1 ? format_figure(gigabits * 1e3) + " Mbit/s" : format_figure(gigabits) + " Gbit/s";
}

// Fills in the templates of one finding or statement.
class TemplateFiller {
 public:
  explicit TemplateFiller(std::span<const Field> evidence) : evidence_(evidence) {}

  std::string fill(std::string_view pattern) { return take_choice(pattern, false, complete_); }
  // False once a template has needed evidence that is not there.
  bool complete() const { return complete_; }

 private:
  // Takes text up to the end of the pattern or, inside brackets, of the choice.
  std::string take_choice(std::string_view& rest, bool bracketed, bool& filled) {
    std::string text;
    while (!rest.empty() && !(bracketed && (rest[0] == '|' || rest[0] == ']'))) {
      const char mark = take(rest, 1)[0];
      if (mark == '[') {
        text += take_choices(rest);
      } else if (mark == '{') {
        const std::string_view placeholder = take(rest, rest.find('}') + 1);
        text += fill_placeholder(placeholder.substr(0, placeholder.size() - 1), bracketed, filled);
      } else {
        text += mark == '\\' ? take(rest, 1)[0] : mark;
      }
    }
    return text;
  }

  std::string take_choices(std::string_view& rest) {
    std::optional<std::string> chosen;
    do {
      bool filled = true;
      std::string text = take_choice(rest, true, filled);
      if (filled && !chosen) chosen = std::move(text);
    } while (take(rest, 1) == "|");
    return chosen.value_or("");
  }

  static std::string_view take(std::string_view& rest, std::size_t count) {
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    return taken;
  }

  std::string fill_placeholder(std::string_view how, bool optional, bool& filled) {
    const std::string_view name = take(how, how.find_first_of(":?"));
    const bool silent = take(how, 1) == "?";
    const auto field = std::ranges::find(evidence_, name, &Field::name);
    if (field == evidence_.end() || field->value == Value()) {
      filled = false;
      return "(unknown)";
    }
    const std::string text = text_of(field->value, how);
    if (optional && (text.empty() || field->value == Value(false))) filled = false;
    return silent ? "" : text;
  }

  std::string text_of(const Value& value, std::string_view how) {
    const std::string text = std::visit([&](const auto& held) { return text_as(held, how); }, value.held);
    return how == "quoted" && !std::holds_alternative<std::vector<Value>>(value.held) ? shell_quote(text)
                                                                                      : text;
  }

  static std::string number_text(double number, std::string_view how) {
    // A file's evidence may hold a number where the template expects a list or a name.
    const bool for_numbers = !how.empty() && how[0] != '#' && (how.back() == 'f' || how.back() == 'g');
    return for_numbers ? fmt::format(fmt::runtime(fmt::format("{{:{}}}", how)), number)
                       : format_figure(number);
  }

  template <class Type>
  std::string text_as(const Type& held, std::string_view how) {
    if constexpr (std::is_same_v<Type, std::monostate>) {
      return "";
    } else if constexpr (std::is_same_v<Type, std::int64_t>) {
      return how.starts_with('#') ? counted(held, how.substr(1)) : std::to_string(held);
    } else if constexpr (std::is_same_v<Type, double>) {
      return number_text(held, how);
    } else if constexpr (std::is_same_v<Type, Share>) {
      return number_text(100 * held.value, how.empty() ? ".0f" : how) + '%';
    } else if constexpr (std::is_same_v<Type, ByteCount>) {
      return format_bytes(held.value);
    } else if constexpr (std::is_same_v<Type, Seconds>) {
      if (how == "coarse") return format_duration(held);
      return how.empty() ? format_seconds(held) : number_text(held.count(), how) + " s";
    } else if constexpr (std::is_same_v<Type, Bandwidth>) {
      return how == "bits" ? link_rate_text(held) : format_bandwidth(held);
    } else if constexpr (requires { held.value; }) {
      return held.value;
    } else {
      return fmt::format("{}", held);
    }
  }

  std::string text_as(const Statement& statement, std::string_view how) {
    const Template* const words = template_of(statement.code);
    TemplateFiller inner(statement.evidence);
    std::string text = words == nullptr ? "" : inner.fill(how == "fix" ? words->fix : words->message);
    complete_ = complete_ && words != nullptr && inner.complete();
    return text;
  }

  std::string text_as(const std::vector<Value>& list, std::string_view how) {
    std::vector<std::string> items;
    std::vector<int> numbers;
    for (const Value& item : list) {
      items.push_back(text_of(item, how));
      if (const auto* number = std::get_if<std::int64_t>(&item.held))
        numbers.push_back(static_cast<int>(*number));
    }
    if (how == "some") return list_some(items);
    if (how == "ranges") return format_ranges(numbers);
    const char* const between = how == "and"          ? " and "
                                : how == "semicolons" ? "; "
                                : how == "spaces"     ? " "
                                : how == "commas"     ? ","
                                                      : ", ";
    return fmt::format("{}", fmt::join(items, between));
  }

  std::span<const Field> evidence_;
  bool complete_ = true;
};

std::optional<Template> template_for(const Finding& finding) {
  const Template* const own = template_of(finding.code);
  if (own == nullptr) return std::nullopt;
  const auto variants = in_log_templates();
  const auto variant = std::ranges::find(variants, finding.code, &Template::code);
  if (variant == variants.end() || std::ranges::count(finding.evidence, "in_log", &Field::name) == 0)
    return *own;
  return Template{finding.code, variant->message, variant->fix.empty() ? own->fix : variant->fix};
}

}  // namespace

const Template* template_of(Code code) {
  static const auto by_code = [] {
    std::array<const Template*, enum_names<Code>.size()> all{};
    for (const auto templates :
         {health_templates, switch_templates, xid_templates, trainer_templates, doctor_templates,
          runtime_templates, measuring_templates, grading_templates, verdict_templates, file_templates,
          regression_templates, prediction_templates, triage_templates, burn_in_templates}) {
      for (const Template& each : templates()) all[static_cast<std::size_t>(each.code)] = &each;
    }
    return all;
  }();
  return by_code[static_cast<std::size_t>(code)];
}

Wording wording_of(const Finding& finding) {
  std::vector<Field> evidence = finding.evidence;
  evidence.insert(evidence.end(), {{"subject", finding.subject.label()}, {"host", finding.subject.host}});
  TemplateFiller filler(evidence);
  Wording wording = finding.recorded;
  if (const std::optional<Template> words = template_for(finding)) {
    Wording filled{filler.fill(words->message), filler.fill(words->fix)};
    if (filler.complete() || wording.message.empty()) wording = std::move(filled);
  }
  // Any finding may gain these, also one that a file stored as words only.
  wording.message += filler.fill(
      "[ It is set in {set_in}.][ Likewise on {likewise_on:some}.][ ({from_file})][{in_baseline?} (already "
      "so in the accepted run)]");
  return wording;
}

std::string message_of(const Statement& statement) {
  const std::array evidence{Field{"statement", statement}};
  return TemplateFiller(evidence).fill("{statement}");
}

std::vector<std::string> messages_of(std::span<const Statement> statements) {
  std::vector<std::string> messages(statements.size());
  std::ranges::transform(statements, messages.begin(), message_of);
  return messages;
}

std::vector<WordedFinding> worded(std::span<const Finding> findings) {
  std::vector<WordedFinding> list;
  for (const Finding& finding : findings) {
    auto [message, fix] = wording_of(finding);
    list.push_back(
        {finding.severity, finding.subject.label(), std::move(message), std::move(fix), finding.code});
  }
  return list;
}

std::string_view caveat_of(RunKind kind) {
  if (kind == RunKind::host_memory)
    return "Measured on host memory: these are not a GPU interconnect's numbers.";
  if (kind == RunKind::shared_gpu)
    return "Measured with ranks on a shared GPU: these are not a GPU interconnect's numbers.";
  return "";
}

}  // namespace busgauge::report

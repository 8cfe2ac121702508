#include "core/measurements.hpp"

#include <algorithm>

namespace busgauge {

namespace {

constexpr std::string_view across_domains_prefix = "across domains, ";
constexpr std::string_view alone_suffix = ", alone";
constexpr std::string_view survey_suffix = ", survey";
constexpr std::string_view one_way_suffix = ", one way";
constexpr std::string_view uplinks_prefix = "across uplinks of level ";
constexpr std::string_view between_hosts_name = "between hosts";
constexpr auto path_tier_names =
    std::to_array<std::pair<PathKind, std::string_view>>({{PathKind::pix, "one switch"},
                                                          {PathKind::pxb, "one switch tree"},
                                                          {PathKind::node, "one socket"},
                                                          {PathKind::sys, "across sockets"},
                                                          {PathKind::unknown, "one host"}});

}  // namespace

std::string format_tier(const Tier& tier) {
  std::string name = tier.between_hosts ? std::string(between_hosts_name) : tier.other;
  if (tier.uplink_level > 0) name = fmt::format("{}{}", uplinks_prefix, tier.uplink_level);
  if (tier.path) name = format_path(*tier.path);
  for (const auto& [kind, known] : path_tier_names) {
    if (tier.path == Path{kind}) name = known;
  }
  return fmt::format("{}{}{}{}{}", tier.across_domains ? across_domains_prefix : "", name,
                     tier.survey ? survey_suffix : "", tier.one_way ? one_way_suffix : "",
                     tier.alone ? alone_suffix : "");
}

Tier parse_tier(std::string_view text) {
  Tier tier{.across_domains = text.starts_with(across_domains_prefix)};
  if (tier.across_domains) text.remove_prefix(across_domains_prefix.size());
  const auto take_suffix = [&](std::string_view suffix) {
    const bool present = text.ends_with(suffix);
    if (present) text.remove_suffix(suffix.size());
    return present;
  };
  tier.alone = take_suffix(alone_suffix);
  tier.one_way = take_suffix(one_way_suffix);
  tier.survey = take_suffix(survey_suffix);
  if (text.starts_with(uplinks_prefix))
    tier.uplink_level = std::max(whole_number<int>(text.substr(uplinks_prefix.size())).value_or(0), 0);
  tier.between_hosts = text == between_hosts_name || tier.uplink_level > 0;
  if (text.starts_with("NV")) tier.path = parse_path(text);
  for (const auto& [kind, known] : path_tier_names) {
    if (text == known) tier.path = {kind};
  }
  if (!tier.path && !tier.between_hosts) tier.other = text;
  return tier;
}

std::string Group::tier_name() const {
  return fmt::format("{}{}{}", scope, tier == Tier{} ? "" : ", ", format_tier(tier));
}

Transports::Transports(std::initializer_list<Transport> used) {
  for (const Transport transport : used) bits_ |= 1U << static_cast<unsigned>(transport);
}

Transports Transports::parse(std::string_view text) {
  Transports transports;
  if (text.empty()) return transports;
  for (const std::string_view word : split(text, '+')) {
    if (const auto index = find_name(word, enum_names<Transport>)) {
      transports.bits_ |= 1U << *index;
    } else {
      transports.other_.append(transports.other_.empty() ? "" : "+").append(word);
    }
  }
  return transports;
}

std::string Transports::format() const {
  std::string text = other_;
  for (const Transport transport : all_values<Transport>()) {
    if (has(transport)) text.append(text.empty() ? "" : "+").append(name_of(transport));
  }
  return text;
}

void Transports::add(const Transports& more) {
  const bool some_staged = wholly_staged() || more.wholly_staged();
  bits_ |= more.bits_;
  if (some_staged && has(Transport::gpudirect)) bits_ |= Transports{Transport::staged}.bits_;
  if (other_.empty()) other_ = more.other_;
}

bool Run::has_wrong_data() const {
  const auto failed = [](const auto& measured) { return measured.check == DataCheck::failed; };
  return std::ranges::any_of(points, failed) || std::ranges::any_of(probes, failed);
}

std::vector<Curve> curves_of(const Run& run) {
  std::vector<const Point*> ordered;
  ordered.reserve(run.points.size());
  for (const Point& point : run.points) ordered.push_back(&point);
  if (!std::ranges::is_sorted(ordered, {}, &Point::identity))
    std::ranges::stable_sort(ordered, {}, &Point::identity);
  std::vector<Curve> curves;
  for (const Point* point : ordered) {
    if (curves.empty() || curves.back().group != point->group ||
        curves.back().largest().operation != point->operation)
      curves.push_back({point->group});
    curves.back().points.push_back(point);
  }
  return curves;
}

std::set<std::string> Run::hosts_of(const Group& group) const {
  std::set<std::string> hosts;
  for (const int rank : group.members) {
    if (rank < std::ssize(ranks)) hosts.insert(ranks[rank].host);
  }
  return hosts;
}

std::size_t Run::rank_count() const {
  std::size_t count = ranks.size();
  for (const Group& group : groups) count = std::max(count, group.members.size());
  return count;
}

}  // namespace busgauge

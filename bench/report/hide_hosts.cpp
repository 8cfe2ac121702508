#include "report/hide_hosts.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "core/lists.hpp"
#include "core/text.hpp"

namespace busgauge::report {
namespace {

// "node1" ends in "node1-ib" and "node1b", but not in "node10"; "spark" does not end in "sparkle".
bool name_ends_at(std::string_view text, std::size_t end) {
  if (end == text.size() || !is_ascii_alphanumeric(text[end]) || !is_ascii_alphanumeric(text[end - 1])) {
    return true;
  }
  return is_ascii_digit(text[end - 1]) && !is_ascii_digit(text[end]);
}

// The length of a leading ".example.com". One label alone is more likely a file's extension.
std::size_t domain_length(std::string_view text) {
  std::size_t end = 0;
  int labels = 0;
  for (; end + 1 < text.size() && text[end] == '.' && is_ascii_alphanumeric(text[end + 1]); ++labels) {
    ++end;
    while (end < text.size() && (is_ascii_alphanumeric(text[end]) || text[end] == '-')) ++end;
  }
  return labels >= 2 ? end : 0;
}

// The length of a leading IP address. Loopback and "any" tell nothing about a site, and often are the fault.
std::size_t address_length(std::string_view text) {
  text = text.substr(0, INET6_ADDRSTRLEN);
  for (const int family : {AF_INET6, AF_INET}) {
    const char* characters = family == AF_INET ? "0123456789." : "0123456789abcdef:.";
    std::string address(text.substr(0, text.find_first_not_of(characters)));
    while (address.ends_with('.') || (address.ends_with(':') && !address.ends_with("::"))) address.pop_back();
    in6_addr parsed{};
    if (inet_pton(family, address.c_str(), &parsed) != 1 || !name_ends_at(text, address.size())) continue;
    const bool local =
        address.starts_with("127.") || address == "0.0.0.0" || address == "::1" || address == "::";
    return local ? 0 : address.size();
  }
  return 0;
}

void add_hosts_in(const Value& value, std::vector<std::string>& hosts) {
  if (const auto* host = std::get_if<HostName>(&value.held)) {
    hosts.push_back(host->value);
  } else if (const auto* statement = std::get_if<Statement>(&value.held)) {
    for (const Field& field : statement->evidence) add_hosts_in(field.value, hosts);
  } else if (const auto* list = std::get_if<std::vector<Value>>(&value.held)) {
    for (const Value& item : *list) add_hosts_in(item, hosts);
  }
}

std::vector<std::string> hosts_named_in(std::span<const Finding> findings) {
  std::vector<std::string> hosts;
  for (const Finding& finding : findings) {
    hosts.push_back(finding.subject.host);
    for (const Field& field : finding.evidence) add_hosts_in(field.value, hosts);
  }
  return hosts;
}

// Such a setting holds one of NCCL's words, which grading reads: "Ring", "SYS".
bool takes_a_keyword(std::string_view setting) {
  return setting == "NCCL_ALGO" || setting == "NCCL_PROTO" || setting.ends_with("_LEVEL");
}

}  // namespace

void HostAliases::learn(std::span<const std::string> hosts) {
  if (!enabled_) return;
  if (std::ranges::any_of(hosts, [](const auto& host) { return lower_case(host).starts_with("host"); }))
    alias_stem_ = "hidden";
  for (const std::string& host : hosts) {
    const std::string name = lower_case(host);
    if (name.empty() || aliases_.contains(name)) continue;
    const bool is_address = address_length(name) > 0;
    const std::string short_name = is_address ? name : name.substr(0, name.find('.'));
    // nccl-tests leaves out the domain that a result file may have. With a second domain, it is another host.
    const bool same =
        name != short_name && known_with_domain_.insert(short_name).second && aliases_.contains(short_name);
    const std::string alias = same ? aliases_[short_name] : fmt::format("{}-{}", alias_stem_, ++hosts_);
    add_alias(name, alias);
    add_alias(short_name, alias);
    if (short_name.size() + 1 < name.size()) add_alias(name.substr(short_name.size()), ".domain");
    // Slurm lists gpu01 and gpu02 as "gpu[01-02]".
    const std::string stem = short_name.substr(0, short_name.find_last_not_of("0123456789") + 1);
    if (!is_address && !stem.empty() && stem != short_name) add_alias(stem + '[', "hosts[");
  }
}

void HostAliases::learn(std::span<const Run> runs) {
  if (!enabled_) return;
  std::vector<std::string> hosts;
  for (const Run& run : runs) {
    for (const Rank& rank : run.ranks) hosts.push_back(rank.host);
    for (const Node& node : run.topology.nodes) hosts.push_back(node.host);
    for (const Counter& counter : run.counters) hosts.push_back(counter.host);
    append(hosts, hosts_named_in(run.findings));
  }
  learn(hosts);
}

void HostAliases::hide(std::span<Run> runs) {
  if (!enabled_) return;
  learn(runs);
  for (Run& run : runs) hide_run(run);
}

void HostAliases::hide_run(Run& run) {
  hide(run.label);
  for (auto& [name, version] : run.versions) hide(version);
  for (auto& [name, value] : run.settings) {
    if (!takes_a_keyword(name)) hide(value);
  }
  hide(run.topology);
  for (Rank& rank : run.ranks) hide_host(rank.host);
  for (Counter& counter : run.counters) hide_host(counter.host);
  for (Group& group : run.groups) {
    // A node's group has its host's name, which may be "world".
    if (group.scope == Scope::node && aliases_.contains(group.name)) {
      hide_host(group.name);
    } else if (group.scope == Scope::leaf_switch) {
      hide_switch(group.name);
    } else {
      hide_group_name(group.name);
    }
    hide(group.tier.other);
  }
  hide(run.findings);
}

void HostAliases::hide(ClusterTopology& topology) {
  if (!enabled_) return;
  std::vector<std::string> hosts;
  std::ranges::transform(topology.nodes, std::back_inserter(hosts), &Node::host);
  learn(hosts);
  hide(topology.given_in);
  for (Node& node : topology.nodes) {
    hide_host(node.host);
    hide(node.topology_file);
    for (std::string& name : node.switches) hide_switch(name);
    // A clique's name holds the identifier of the site's NVLink switches.
    if (!node.nvlink_clique.empty()) hide_switch(node.nvlink_clique);
    for (Gpu& gpu : node.gpus) {
      if (!gpu.nvlink_clique.empty()) hide_switch(gpu.nvlink_clique);
    }
    for (Nic& nic : node.nics) {
      for (Gid& gid : nic.gids) hide(gid.address);
    }
  }
}

void HostAliases::hide(analysis::Diagnosis& diagnosis) {
  if (!enabled_) return;
  learn(diagnosis.hosts);
  for (std::string& host : diagnosis.hosts) hide_host(host);
  hide(diagnosis.findings);
  for (analysis::StageResult& stage : diagnosis.stages) {
    if (stage.detail) hide(*stage.detail);
  }
}

void HostAliases::hide(std::span<model::Setting> settings) {
  for (model::Setting& setting : settings) {
    hide(setting.value);
    hide(setting.origin);
  }
}

void HostAliases::hide(std::span<Finding> findings) {
  if (!enabled_) return;
  learn(hosts_named_in(findings));
  for (Finding& finding : findings) {
    Subject& subject = finding.subject;
    hide_host(subject.host);
    // A subject that a file stored as text is a host's, a device's or a group's name, or anything else.
    const bool untyped = subject.kind == SubjectKind::part && finding.code == Code::recorded;
    if (subject.kind == SubjectKind::group || untyped) hide_group_name(subject.name);
    if (subject.kind == SubjectKind::network_switch) hide_switch(subject.name);
    if (subject.kind == SubjectKind::file || subject.kind == SubjectKind::system) hide(subject.name);
    for (Field& field : finding.evidence) hide(field.value);
    hide(finding.recorded.message);
    hide(finding.recorded.fix);
  }
}

void HostAliases::hide(Statement& statement) {
  for (Field& field : statement.evidence) hide(field.value);
}

void HostAliases::hide(analysis::Triage& triage) {
  if (!enabled_) return;
  learn(triage.hosts);
  learn(triage.culprit_hosts);
  for (analysis::TriageFinding& found : triage.findings) hide(std::span(&found.finding, 1));
  for (analysis::TriageFinding& found : triage.findings) {
    for (std::string& host : found.culprit_hosts) hide_host(host);
    for (Quote& quote : found.quotes) {
      hide(quote.file);
      hide(quote.text);
    }
  }
  for (std::string& host : triage.hosts) hide_host(host);
  for (std::string& host : triage.culprit_hosts) hide_host(host);
}

void HostAliases::hide(Value& value) {
  if (auto* host = std::get_if<HostName>(&value.held)) {
    learn({&host->value, 1});
    hide_host(host->value);
  } else if (auto* network_switch = std::get_if<SwitchName>(&value.held)) {
    hide_switch(network_switch->value);
  } else if (auto* group = std::get_if<GroupName>(&value.held)) {
    hide_group_name(group->value);
  } else if (auto* text = std::get_if<ForeignText>(&value.held)) {
    hide(text->value);
  } else if (auto* statement = std::get_if<Statement>(&value.held)) {
    hide(*statement);
  } else if (auto* list = std::get_if<std::vector<Value>>(&value.held)) {
    for (Value& item : *list) hide(item);
  }
}

void HostAliases::hide_host(std::string& host) const {
  if (!host.empty()) host = aliases_.at(lower_case(host));
}

// A switch's name often tells the site.
void HostAliases::hide_switch(std::string& name) {
  name = fmt::format("switch-{}", switches_.try_emplace(name, switches_.size() + 1).first->second);
}

// busgauge makes a name of "world", of hosts, and of its own words, each before a number: "a gpu 0-3",
// "a + b rail 1". Those words stay, whatever the hosts are called. The rest is hosts, or a user's text.
void HostAliases::hide_group_name(std::string& name) {
  static constexpr auto own_words =
      name_list("gpu", "slot", "rail", "ranks", "group", "launch", "cycle", "clique");
  if (name == "world") return;
  if (switches_.contains(name)) return hide_switch(name);
  const std::vector<std::string_view> parts = words(name);
  std::string result = name.starts_with("world,") ? "world," : "";
  std::size_t done = result.size();
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    const std::string_view number = parts[i + 1];
    if (!find_name(parts[i], own_words) || number.find_first_not_of("0123456789,-") != std::string_view::npos)
      continue;
    const auto first = static_cast<std::size_t>(parts[i].data() - name.data());
    result += hidden(name.substr(done, first - done));
    done = static_cast<std::size_t>(number.data() - name.data()) + number.size();
    result += name.substr(first, done - first);
  }
  name = result + hidden(name.substr(done));
}

void HostAliases::add_alias(const std::string& name, const std::string& alias) {
  if (name.empty()) return;
  aliases_.try_emplace(name, alias);
  name_lengths_.insert(name.size());
}

HostAliases::Match HostAliases::match_host(std::string_view rest) const {
  for (const std::size_t length : name_lengths_) {
    if (length > rest.size() || !name_ends_at(rest, length)) continue;
    const auto found = aliases_.find(std::string(rest.substr(0, length)));
    if (found != aliases_.end()) return {length + domain_length(rest.substr(length)), found->second};
  }
  return {};
}

HostAliases::Match HostAliases::match_address(std::string_view rest) {
  const std::size_t length = address_length(rest);
  if (length == 0) return {};
  const auto entry = addresses_.try_emplace(std::string(rest.substr(0, length)), addresses_.size() + 1).first;
  return {length, fmt::format("address-{}", entry->second)};
}

void HostAliases::hide(std::string& text) {
  if (!enabled_) return;
  const std::string lowered = lower_case(text);
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    Match match;
    if (at == 0 || !is_ascii_alphanumeric(text[at - 1]) || !is_ascii_alphanumeric(text[at])) {
      const std::string_view rest = std::string_view(lowered).substr(at);
      match = match_host(rest);
      if (match.length == 0) match = match_address(rest);
    }
    result += match.length > 0 ? match.alias : text.substr(at, 1);
    at += std::max<std::size_t>(match.length, 1);
  }
  text = std::move(result);
}

}  // namespace busgauge::report

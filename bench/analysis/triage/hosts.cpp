// What logs show of hosts and their settings, in the doctor's findings.

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "analysis/health/nccl_choice.hpp"
#include "analysis/triage/causes.hpp"
#include "cluster/nccl_settings.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

Environment logged_settings(const LoggedProcess& process) {
  Environment settings;
  for (const ProcessLog* const log : process.logs)
    settings.insert(log->settings.begin(), log->settings.end());
  return settings;
}

using RanksByValue = std::map<std::string, std::vector<int>>;

// NCCL reads these in every rank as it starts, and ranks that differ in them cannot understand each other.
constexpr auto wire_settings = name_list("NCCL_ALGO", "NCCL_PROTO", "NCCL_BUFFSIZE");
constexpr const char* version_label = "NCCL's version";

// NCCL prints any other setting when it first needs it, if ever, so its absence says nothing.
std::map<std::string, RanksByValue> logged_values(const LoggedJob& job) {
  std::map<std::string, RanksByValue> values;
  for (const LoggedProcess& rank : job.ranks()) {
    Environment settings = logged_settings(rank);
    if (!rank.communicators.empty() && rank.communicators.front()->complete) {
      for (const std::string_view name : wire_settings) settings.emplace(name, "");
    }
    for (const ProcessLog* const log : rank.logs) {
      if (!log->nccl_version.empty()) settings.emplace(version_label, log->nccl_version);
    }
    for (const auto& [name, value] : settings) {
      if (cluster::must_agree(name) || name == version_label) values[name][value].push_back(rank.rank);
    }
  }
  std::erase_if(values, [](const auto& each) { return each.second.size() < 2; });
  return values;
}

struct LoggedNetwork {
  std::vector<std::string> ports;
  Transports transports;
  bool dgx_spark = false;
};

// What the doctor reads from the hardware, from what NCCL chose to use on each host.
TriageFindings rdma_findings(const LoggedJob& job) {
  static constexpr std::string_view gb10_bus_id = "f01000";
  std::map<std::string, LoggedNetwork> hosts;
  for (const LoggedProcess& process : job.processes) {
    for (const ProcessLog* const log : process.logs) {
      if (process.host.empty() || log->rdma_ports.empty()) continue;
      LoggedNetwork& host = hosts[process.host];
      append(host.ports, log->rdma_ports);
      host.ports = sorted_distinct(host.ports);
      host.transports.add(log->transports);
      host.dgx_spark = !log->communicators.empty() && log->communicators.front().bus_id == gb10_bus_id;
    }
  }
  std::size_t most_ports = 0;
  bool gpudirect = false;
  for (const auto& [name, host] : hosts) {
    most_ports = std::max(most_ports, host.ports.size());
    gpudirect = gpudirect || host.transports.has(Transport::gpudirect);
  }
  TriageFindings findings;
  for (const auto& entry : hosts) {
    const LoggedNetwork& host = entry.second;
    const auto warn = [&](Code code, std::vector<Field> evidence) {
      evidence.push_back({"in_log", true});
      findings.push_back({{code, Severity::warning, Subject::of_host(entry.first), std::move(evidence)}});
    };
    const bool over_rdma = host.transports.has(Transport::roce) || host.transports.has(Transport::infiniband);
    if (host.ports.size() < most_ports)
      warn(Code::port_sets_differ, {{"ports", host.ports.size()}, {"most", most_ports}});
    if (gpudirect && over_rdma && !host.transports.has(Transport::gpudirect))
      warn(Code::peer_memory_missing, {{"unused", true}});
    // A Spark's port is two devices, such as rocep1s0f0 and roceP2p1s0f0.
    const std::string& used = host.ports.front();
    if (!host.dgx_spark || host.ports.size() > 1 || !used.starts_with("roce") || !contains(used, "p1s0"))
      continue;
    const std::string idle = (used.starts_with("roceP") ? "roce" : "roceP2") + used.substr(used.find("p1s0"));
    warn(Code::spark_device_unused, {{"used", used}, {"idle", idle}, {"instead", use_ports({used, idle})}});
  }
  return findings;
}

// dmesg names no host, so its file's name may.
std::string host_of_xid(const LoggedJob& job, const XidLine& xid) {
  if (!xid.host.empty()) return std::string(text_until(xid.host, "."));
  std::string longest;
  for (const LoggedProcess& process : job.processes) {
    if (process.host.size() > longest.size() && contains(xid.quote.file, process.host))
      longest = process.host;
  }
  const std::string stem(text_until(std::filesystem::path(xid.quote.file).filename().native(), "."));
  return !longest.empty() || contains(stem, "dmesg") || contains(stem, "kern") || stem == "-" ? longest
                                                                                              : stem;
}

// NCCL prints 0000:1b:00.0 as "1b000".
bool is_same_gpu(std::string bus_id, std::string_view in_nccl) {
  std::erase_if(bus_id, [](char c) { return c == ':' || c == '.'; });
  return !in_nccl.empty() &&
         std::string_view(bus_id).substr(std::min(bus_id.size(), bus_id.find_first_not_of('0'))) == in_nccl;
}

}  // namespace

TriageFinding finding_of_symptom(const Symptom& symptom, const LoggedProcess& process) {
  Finding finding{symptom.code, Severity::fault,
                  process.host.empty() ? Subject() : Subject::of_host(process.host)};
  std::vector<Field>& evidence = finding.evidence;
  evidence = {{"in_log", true}, {"host", host_or_unnamed(process.host)}};
  for (const auto& [name, word] : symptom.details) {
    // An IPv4 address is easier to look for without the form that RoCE gives it.
    const std::string plain = word.starts_with("::ffff:") ? word.substr(7) : word;
    evidence.push_back({name, ForeignText{plain}});
    if (name == "device" && !process.host.empty()) finding.subject = Subject::of_device(process.host, word);
  }
  const auto settings = logged_settings(process);
  const auto add_setting = [&](const char* name) {
    if (settings.contains(name)) evidence.push_back({"value", ForeignText{settings.at(name)}});
  };
  if (symptom.code == Code::interface_setting_matches_none) add_setting("NCCL_SOCKET_IFNAME");
  if (symptom.code == Code::wrong_gid_index) add_setting("NCCL_IB_GID_INDEX");
  if (symptom.code == Code::interface_setting_matches_none)
    evidence.push_back({"instead", Statement{Code::find_an_interface}});
  if (symptom.code == Code::rank_threw) {
    const std::string_view line = symptom.quote.text;
    evidence.push_back(
        {"error", ForeignText{std::string(contains(line, "]: ") ? rest_after(line, "]: ") : line)}});
  }
  return {.finding = std::move(finding)};
}

TriageFindings differences_between_ranks(const LoggedJob& job, bool may_be_cause) {
  TriageFindings findings;
  for (const auto& [name, values] : logged_values(job)) {
    // A tie goes to NCCL's default, which is the empty value and so comes first.
    const auto usual =
        std::ranges::max_element(values, {}, [](const auto& value) { return value.second.size(); });
    const bool setting = name != version_label;
    const bool cause = may_be_cause && (!setting || find_name(name, wire_settings));
    TriageFinding found{{Code::ranks_differ, cause ? Severity::fault : Severity::warning,
                         setting ? Subject::of_setting(name) : Subject::of_part(name)}};
    std::vector<Statement> sides;
    for (const auto& [value, ranks] : values) {
      const Statement shown{Code::value_or_unset, {{"set", !value.empty()}, {"value", ForeignText{value}}}};
      if (sides.size() < 4)
        sides.push_back({Code::call_on_ranks, {{"call", shown}, {"ranks", job.ranks_statement(ranks)}}});
      if (!cause ||
          (ranks.size() == usual->second.size() && (value == usual->first || !usual->first.empty())))
        continue;
      for (const int rank : ranks) blame_process(job.processes[rank], found);
    }
    found.finding.evidence = {{"in_log", true},
                              {"name", name},
                              {"sides", sides},
                              {"setting", setting},
                              {"set", !usual->first.empty()},
                              {"value", ForeignText{usual->first}}};
    findings.push_back(std::move(found));
  }
  return findings;
}

TriageFindings lesser_findings(const LoggedJob& job) {
  std::set<std::string> hosts;
  Environment settings;
  Transports transports;
  for (const LoggedProcess& process : job.processes) {
    if (!process.host.empty()) hosts.insert(process.host);
    settings.merge(logged_settings(process));
    for (const ProcessLog* const log : process.logs) transports.add(log->transports);
  }
  TriageFindings findings = rdma_findings(job);
  for (Finding& leftover : cluster::leftover_findings(settings, {}))
    findings.push_back({std::move(leftover)});

  const bool tcp_unasked = transports.has(Transport::sockets) && hosts.size() > 1 &&
                           !cluster::setting_with(settings, {cluster::SettingEffect::sockets_only,
                                                             cluster::SettingEffect::verbs_off});
  for (TriageFinding& advice : reported_symptoms(job, {FailureRole::advice})) {
    advice.finding.severity = Severity::note;
    if (tcp_unasked || advice.finding.code == Code::few_channels_on_amd)
      findings.push_back(std::move(advice));
  }
  if (surely_failed(job)) return findings;

  std::set<Code> seen;
  for (const LoggedProcess& process : job.processes) {
    for (const Symptom* const symptom : process.symptoms) {
      const bool telling = symptom->role == FailureRole::path || symptom->role == FailureRole::host_event;
      if (!symptom->from_nccl || !symptom->outlived || !telling || !seen.insert(symptom->code).second)
        continue;
      TriageFinding& found = findings.emplace_back(finding_of_symptom(*symptom, process));
      found.finding.severity = Severity::warning;
      found.finding.evidence.push_back({"ranks", job.ranks_statement({})});
      add_quote(symptom->quote, found);
    }
  }
  return findings;
}

TriageFindings xid_findings(const LoggedJob& job) {
  std::map<std::pair<std::string, XidEvent>, std::vector<const XidLine*>> events;
  for (const JobLog& log : job.evidence.logs) {
    const std::string host_of_file = log.xids.empty() ? "" : host_of_xid(job, {.quote = {log.path}});
    for (const XidLine& xid : log.xids)
      events[{xid.host.empty() ? host_of_file : host_of_xid(job, xid), xid.event}].push_back(&xid);
  }
  TriageFindings findings;
  for (const auto& [key, lines] : events) {
    const auto& [host, event] = key;
    TriageFinding found{xid_finding(event, host.empty() ? Subject() : Subject::of_host(host), lines.size())};
    add_quote(lines.front()->quote, found);
    if (found.finding.severity == Severity::fault && !host.empty()) {
      found.culprit_hosts.push_back(host);
      for (const LoggedProcess& rank : job.ranks()) {
        if (rank.host == host && !rank.communicators.empty() &&
            is_same_gpu(event.bus_id, rank.communicators.front()->bus_id))
          blame_process(rank, found);
      }
    }
    findings.push_back(std::move(found));
  }
  return findings;
}

}  // namespace busgauge::analysis

#include "analysis/triage/logged_job.hpp"

#include <algorithm>
#include <set>

namespace busgauge::analysis {

const Symptom* LoggedProcess::symptom_of(std::initializer_list<FailureRole> roles) const {
  const auto found = std::ranges::find_if(
      symptoms, [&](const Symptom* symptom) { return std::ranges::count(roles, symptom->role) > 0; });
  return found == symptoms.end() ? nullptr : *found;
}

bool LoggedJob::shows(std::initializer_list<FailureRole> roles) const {
  return std::ranges::any_of(
      processes, [&](const LoggedProcess& process) { return process.symptom_of(roles) != nullptr; });
}

Statement LoggedJob::ranks_statement(const std::vector<int>& numbers) const {
  if (numbers.empty()) return {Code::unnamed_rank};
  std::set<std::string> names;
  for (const int rank : numbers) names.insert(processes[rank].host);
  if (names.contains("")) names.clear();
  std::vector<HostName> hosts;
  for (const std::string& name : names) hosts.push_back({name});
  return {Code::ranks_on_hosts,
          {{"ranks", numbers},
           {"several", numbers.size() > 1},
           hosts.size() > 2 ? Field{"host_count", hosts.size()} : Field{"hosts", hosts}}};
}

void blame_process(const LoggedProcess& process, TriageFinding& found) {
  if (process.rank >= 0) found.culprit_ranks.push_back(process.rank);
  if (process.host.empty()) return;
  found.culprit_hosts.push_back(process.host);
  if (found.finding.subject == Subject()) found.finding.subject = Subject::of_host(process.host);
}

void add_live_pid(const LoggedProcess& process, TriageFinding& found) {
  if (process.pid >= 0 && process.exit == nullptr)
    found.finding.evidence.push_back({"pid", ForeignText{std::to_string(process.pid)}});
}

Value host_or_unnamed(const std::string& host) {
  return host.empty() ? Value(Statement{Code::unnamed_host}) : Value(HostName{host});
}

void add_quote(const Quote& quote, TriageFinding& found) {
  static constexpr std::size_t most_quotes = 6;
  if (found.quotes.size() < most_quotes && std::ranges::count(found.quotes, quote) == 0)
    found.quotes.push_back(quote);
}

}  // namespace busgauge::analysis

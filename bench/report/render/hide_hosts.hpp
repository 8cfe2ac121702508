#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>

#include "core/json.hpp"
#include "report/document.hpp"

namespace busgauge {

// Replaces host names and IP addresses wherever they stand in text. A host keeps one alias throughout, so
// the report still shows which one is at fault.
class HostHider {
 public:
  explicit HostHider(std::span<const std::string> hosts);

  void hide(std::string& text);
  void hide(Json& value);
  void hide(Document& document);

 private:
  struct Match {
    std::size_t length = 0;
    std::string alias;
  };

  void learn(const std::string& name, const std::string& alias);
  Match match_host(std::string_view rest) const;
  Match match_address(std::string_view rest);

  std::unordered_map<std::string, std::string> aliases_;  // by name in lower case
  std::set<std::size_t, std::greater<>> name_lengths_;
  std::unordered_map<std::string, std::size_t> addresses_;
};

}  // namespace busgauge

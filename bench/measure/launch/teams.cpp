#include "measure/launch/teams.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "core/error.hpp"

namespace busgauge {
namespace {

class ChannelTeam : public Team {
 public:
  explicit ChannelTeam(Channel& channel) : channel_(channel) {}

  int process() const override { return channel_.launch().process; }
  int size() const override { return channel_.launch().processes; }

  std::vector<std::string> all_gather(const std::string& mine) override {
    const Label own{static_cast<std::uint64_t>(process()), mine.size()};
    const std::string all = combine(std::string(reinterpret_cast<const char*>(&own), sizeof own) + mine,
                                    [](std::string& sum, const std::string& part) { sum += part; });
    std::vector<std::string> texts(size());
    for (std::size_t at = 0; at + sizeof(Label) <= all.size();) {
      Label label;
      std::memcpy(&label, all.data() + at, sizeof label);
      texts.at(label.process) = all.substr(at + sizeof label, label.bytes);
      at += sizeof label + label.bytes;
    }
    return texts;
  }

  void maximum(std::span<double> values) override {
    const auto bytes = [&] {
      return std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    };
    const auto raise_to = [&](const std::string& theirs) {
      if (theirs.size() != values.size_bytes()) throw RunError("the ranks are out of step");
      for (std::size_t i = 0; i < values.size(); ++i) {
        double other = 0;
        std::memcpy(&other, theirs.data() + i * sizeof other, sizeof other);
        values[i] = std::max(values[i], other);
      }
    };
    raise_to(combine(bytes(), [&](std::string& greatest, const std::string& part) {
      raise_to(part);
      greatest = bytes();
    }));
  }

 private:
  struct Label {
    std::uint64_t process = 0;
    std::uint64_t bytes = 0;
  };

  // Folds every process's value on the way up the tree, and hands the result down.
  template <class Fold>
  std::string combine(std::string value, const Fold& fold) {
    for (const int child : channel_.children()) fold(value, channel_.receive(Topic::team, child).body);
    if (const std::optional<int> parent = channel_.parent()) {
      channel_.send(*parent, Topic::team, value);
      value = channel_.receive(Topic::team, parent).body;
    }
    for (const int child : channel_.children()) channel_.send(child, Topic::team, value);
    return value;
  }

  Channel& channel_;
};

class WatchedTeam : public Team {
 public:
  WatchedTeam(std::unique_ptr<Team> team, Whereabouts& whereabouts)
      : team_(std::move(team)), whereabouts_(whereabouts) {}

  int process() const override { return team_->process(); }
  int size() const override { return team_->size(); }

  std::vector<std::string> all_gather(const std::string& mine) override {
    whereabouts_.begin_team_call();
    std::vector<std::string> texts = team_->all_gather(mine);
    whereabouts_.end_team_call();
    return texts;
  }

  void maximum(std::span<double> values) override {
    whereabouts_.begin_team_call();
    team_->maximum(values);
    whereabouts_.end_team_call();
  }

 private:
  std::unique_ptr<Team> team_;
  Whereabouts& whereabouts_;
};

}  // namespace

std::unique_ptr<Team> channel_team(Channel& channel) { return std::make_unique<ChannelTeam>(channel); }

std::unique_ptr<Team> watched_team(std::unique_ptr<Team> team, Whereabouts& whereabouts) {
  return std::make_unique<WatchedTeam>(std::move(team), whereabouts);
}

}  // namespace busgauge

#pragma once

#include <memory>

#include "measure/launch/channel.hpp"
#include "measure/launch/whereabouts.hpp"
#include "measure/team.hpp"

namespace busgauge {

// A team over the channel's tree. It sleeps while it waits.
std::unique_ptr<Team> channel_team(Channel& channel);

// The same team, with each call marked as progress.
std::unique_ptr<Team> watched_team(std::unique_ptr<Team> team, Whereabouts& whereabouts);

}  // namespace busgauge

#pragma once

// Whether runs measured the same thing, so that their times can be compared at all.

#include <span>

#include "analysis/regression/tracks.hpp"

namespace busgauge {

// Throws InputError, naming the difference, unless both have the same backend and as many ranks and hosts.
void require_same_launch(const Run& baseline, const Run& run);

// Throws InputError unless the sizes agree up to the largest that both reach: memory or a time budget may cut
// a sweep short.
void require_same_sizes(const Track& track, std::span<const Run* const> runs);

// Throws InputError unless the last of the runs shares a track with another.
void require_common_tracks(std::span<const Track> tracks, std::span<const Run* const> runs);

}  // namespace busgauge

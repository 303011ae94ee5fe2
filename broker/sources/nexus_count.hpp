#pragma once

#include <cstdint>

#include "broker/sources/nexus_header.hpp"

namespace beambroker {

/// The most frames that anything in a master, apart from the frames themselves, says its series has; 0 if nothing does.
/// The caller holds the h5::Lock.
uint64_t announced_frames(const h5::Reader& file, const NexusGroups& groups);

/// The length of a list with a value for each frame; 0 if there is none that can be opened.
uint64_t frames_listed_in(const h5::Reader& file, const std::string& path);

}  // namespace beambroker

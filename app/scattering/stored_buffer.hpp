#pragma once

#include <string>

#include "core/file.hpp"

namespace beambroker::saxs {

/// The file with the buffer that a master's curves were reduced with. `name` is as the daemon knew it: a series' name
/// or run id, "latest", or a file. Where the master has curves, it is a file that reproduces them. Throws if there is
/// none.
Path find_stored_buffer(const Path& master, const std::string& name);

}  // namespace beambroker::saxs

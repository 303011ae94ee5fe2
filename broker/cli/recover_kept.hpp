#pragma once

#include "core/file.hpp"

namespace beambroker::cli {

/// Makes series of the frames in a recovery or rejected file, beside it, unless they have been made before. It shows
/// each, and gives the exit code. The file stays as it is.
int recover_kept_frames(const Path& file);

}  // namespace beambroker::cli

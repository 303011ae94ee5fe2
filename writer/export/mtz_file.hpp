#pragma once

#include "core/file.hpp"
#include "writer/export/mtz_format.hpp"

namespace beambroker {

/// With the name made to fit, and with this program's in its history.
MtzTable new_mtz_table(const std::string& name);

/// The file appears whole or not at all, and never in place of another.
void create_whole(const Path& path, const FileAccess& access, const std::function<void(const File&)>& fill);
void create_mtz(const Path& path, const FileAccess& access, MtzTable table);

}  // namespace beambroker

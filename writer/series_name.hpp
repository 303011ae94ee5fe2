#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "writer/series_paths.hpp"

/// Names come from the network, and must never lead out of the data directory.
namespace beambroker {

struct SeriesName {
    std::vector<std::string> folders;  ///< below the data directory
    std::string stem;                  ///< what its files' names begin with
};

/// Without ".h5" or "_master.h5".
std::string_view without_file_ending(std::string_view name);

/// Reads "visit/crystal_1", with or without "_master.h5", or the same as an absolute path in the data directory.
/// Throws an Error with the reason if it is not safe. It does not look at the disk.
SeriesName read_series_name(const Path& data_directory, std::string_view wanted);

/// Reads the name, and makes its folders where they are missing. It also throws if one is a link that leads outside.
SeriesPaths prepare_paths(const Path& data_directory, std::string_view wanted, const FileAccess& access);

}  // namespace beambroker

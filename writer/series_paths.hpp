#pragma once

#include <cstdint>
#include <string>

#include "core/file.hpp"

namespace beambroker {

/// The names of a series' files. Data files are indexed from 0 here, and numbered from 1 in their names.
struct SeriesPaths {
    Path directory;
    std::string name;

    Path master() const { return with("_master.h5"); }
    Path results() const { return with("_results.h5"); }
    Path rejected() const { return with("_rejected.cbor"); }
    Path record() const { return with(record_suffix); }
    Path data(uint64_t index) const { return with('_' + data_link(index) + ".h5"); }
    Path journal(uint64_t index) const { return with('_' + data_link(index) + ".journal"); }

    /// "data_000001"
    static std::string data_link(uint64_t index);
    static constexpr const char* record_suffix = "_series.journal";

private:
    Path with(const std::string& suffix) const { return directory / (name + suffix); }
};

/// The right to a name in a directory, which lasts as long as the series' record exists.
struct Claim {
    SeriesPaths paths;
    File record;  ///< empty at first; locked, so that others can tell that its series is still being written
};

/// Takes `wanted`, or else the first of `wanted`_2, `wanted`_3… that no file of the series would overwrite anything
/// under. Two programs that share a directory never get the same name.
Claim claim_name(const Path& directory, const std::string& wanted, uint64_t data_files);

}  // namespace beambroker

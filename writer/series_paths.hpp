#pragma once

#include <cstdint>
#include <string>

#include "core/file.hpp"

namespace beambroker {

/// The names of a series' files. Data files are indexed from 0 here, and numbered from 1 in their names.
struct SeriesPaths {
    Path directory;
    std::string name;
    FileAccess access;  ///< of every one of them

    Path master() const { return with("_master.h5"); }
    Path results() const { return with("_results.h5"); }
    Path rejected() const { return with("_rejected.cbor"); }
    Path extra() const { return with("_extra.cbor"); }
    Path geometry() const { return with(".geom"); }
    Path stream() const { return with(".stream"); }
    Path mtz() const { return with(".mtz"); }
    Path cansas() const { return with("_cansas.h5"); }
    Path curve() const { return with("_curve.dat"); }
    Path record() const { return with(record_suffix); }
    Path data(uint64_t index) const { return with('_' + data_link(index) + ".h5"); }
    Path journal(uint64_t index) const { return with('_' + data_link(index) + ".journal"); }

    /// "data_000001"
    static std::string data_link(uint64_t index);
    static constexpr const char* record_suffix = "_series.journal";

private:
    Path with(const std::string& suffix) const { return directory / (name + suffix); }
};

}  // namespace beambroker

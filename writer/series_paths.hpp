#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <fmt/core.h>

#include "core/file.hpp"

namespace beambroker {

/// The names of a series' files. Data files are indexed from 0 here, and numbered from 1 in their names.
struct SeriesPaths {
    Path directory;
    std::string name;
    FileAccess access;  ///< of every one of them
    /// With it, `data`, `journal` and `rejected` name the files of that rank of several.
    std::optional<size_t> rank;

    Path master() const { return with("_master.h5"); }
    Path results() const { return with("_results.h5"); }
    Path results_journal() const { return with("_results.journal"); }
    Path rejected() const { return with("_rejected" + (rank > 0U ? rank_suffix() : "") + ".cbor"); }
    Path extra() const { return with("_extra.cbor"); }
    Path geometry() const { return with(".geom"); }
    Path refined_geometry() const { return with("_refined.geom"); }
    Path stream() const { return with(".stream"); }
    Path mtz() const { return with(".mtz"); }
    Path merged_mtz() const { return with("_merged.mtz"); }
    Path merged_cif() const { return with("_merged.cif"); }
    Path scaled_mtz() const { return with("_scaled.mtz"); }
    Path cansas() const { return with("_cansas.h5"); }
    Path curve() const { return with("_curve.dat"); }
    Path further_curve(const std::string& kind) const { return with('_' + kind + ".dat"); }
    Path poni() const { return with(".poni"); }
    Path xye() const { return with(".xye"); }
    Path xye_folder() const { return with("_xye"); }
    Path slice(uint32_t row) const { return with(fmt::format("_slice_{:05}.tif", row)); }
    Path record() const { return with(record_suffix); }
    Path data(uint64_t index) const { return with(stem(index) + ".h5"); }
    Path journal(uint64_t index) const { return with(stem(index) + ".journal"); }
    /// A rank other than 0 holds its lock for as long as it may write. The file has the name of its host.
    Path lock() const { return with(rank_suffix() + ".lock"); }

    /// The paths of one rank's share. A single process has the plain ones.
    SeriesPaths part(size_t of_rank, size_t ranks) const {
        return {directory, name, access, ranks > 1 ? std::optional{of_rank} : std::nullopt};
    }

    /// "data_000001"
    static std::string data_link(uint64_t index) { return fmt::format("data_{:06}", index + 1); }
    static constexpr const char* record_suffix = "_series.journal";

private:
    Path with(const std::string& suffix) const { return directory / (name + suffix); }
    std::string rank_suffix() const { return "_rank" + std::to_string(rank.value_or(0)); }
    std::string stem(uint64_t index) const {
        return rank ? fmt::format("_part_{:06}{}", index + 1, rank_suffix()) : '_' + data_link(index);
    }
};

/// For a file that does no harm if it stays.
inline void try_remove(const Path& path) {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
}

}  // namespace beambroker

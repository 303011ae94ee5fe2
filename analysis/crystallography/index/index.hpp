#pragma once

#include <optional>

#include "analysis/crystallography/index/settings.hpp"
#include "analysis/crystallography/index/sweep_model.hpp"
#include "analysis/figures/ice.hpp"
#include "analysis/spots/spots.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

namespace indexing {
class Search;
struct Observation;
enum class Status;
}  // namespace indexing

/// Finds the lattices of a still. To a frame of a rotation series it applies the series' lattice, once there is one.
/// Only the search for lattice vectors differs between the processors.
class IndexStage {
public:
    static constexpr const char* name = "index";
    static constexpr const char* title = "indexing";
    /// It chooses which spots count, and the figures count them.
    static constexpr const char* runs_before = "roi";
    using Input = SweepInput;
    static bool wanted(const Settings& settings) { return settings.analysis.get<IndexSettings>().enabled; }

    explicit IndexStage(const StageSetup& setup);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    /// A failure is noted in the frame's status, and leaves its other results as they are.
    void index(FrameWork& work, indexing::Search& search) const;

private:
    /// Those outside the ice rings.
    std::vector<indexing::Observation> offered(const FrameWork& work, uint32_t min_pixels) const;
    indexing::Status index_still(FrameWork& work, indexing::Search& search) const;
    indexing::Status apply_sweep(FrameWork& work, const SweepModel& sweep) const;
    void report(FrameWork& work, indexing::Status status) const;

    IndexSettings settings_;
    std::vector<uint32_t> min_pixels_;  // to choose among, the usual one first
    IceRings ice_;
    Geometry geometry_;
    bool rotation_;
    std::optional<SpotColumns> spot_columns_;
    ColumnId indexed_ = 0, status_ = 0, lattice_count_ = 0, lattice_ = 0, all_lattices_ = 0, cell_ = 0, bravais_ = 0,
             spots_ = 0, share_ = 0, residual_ = 0, residual_px_ = 0, beam_center_ = 0, spot_lattice_ = 0,
             chosen_min_pixels_ = 0, too_large_ = 0;
};

}  // namespace beambroker

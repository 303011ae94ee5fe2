#pragma once

#include <mutex>

#include "analysis/tomography/slab.hpp"
#include "analysis/tomography/slice_input.hpp"
#include "core/range_set.hpp"
#include "gpu/fft/selector.hpp"

namespace beambroker::tomography {

/// Reconstructs every row of a stored scan, as the live slices are. It works through slabs of rows, and loads each
/// while the one before is reconstructed, so the scan may be larger than the memory.
class Volume {
public:
    struct Machine {
        size_t threads;
        std::vector<int> cards;  ///< none for the CPU
        size_t slab_bytes;       ///< for two
        gpu::Fallbacks& fallbacks;
        const fft::Selector& fft;
    };
    /// What all slices have in common.
    struct Frame {
        double axis_px;
        uint32_t size;
    };
    /// Any thread may call it, for rows in any order. It throws to end the work.
    using Write = std::function<void(uint32_t row, std::span<const float> slice)>;

    /// Throws if the settings do not suit the scan.
    Volume(const StoredScan& scan, const Settings& settings, const Machine& machine);

    /// From the settings' rows. Throws if there is no axis.
    Frame find_frame();
    void reconstruct(const Frame& frame, Range rows, const Write& write);

    Report report() const;
    /// Of those that have been reconstructed, the ones whose values are only relative.
    std::vector<Range> airless_rows() const;
    std::vector<std::string> warnings() const;
    bool has_lost_frames() const { return lost_.size() > 0; }

private:
    class Run;

    void lose(const StoredScan::Block& block, const std::string& reason);

    const StoredScan& scan_;
    const Settings& settings_;
    const Machine& machine_;
    std::optional<Paganin> paganin_ = Paganin::of(settings_, scan_.geometry);
    float factor_ = unit_factor(settings_, scan_.geometry);

    mutable std::mutex mutex_;
    Report report_;
    std::vector<std::string> warnings_;
    RangeSet lost_;
    std::string loss_;
    RangeSet blank_rows_;
    RangeSet airless_rows_;
};

}  // namespace beambroker::tomography

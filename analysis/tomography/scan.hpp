#pragma once

#include <array>
#include <map>

#include "analysis/tomography/settings.hpp"
#include "analysis/tomography/sinogram.hpp"
#include "core/scan_plan.hpp"

namespace beambroker::tomography {

/// The chosen rows of a series' frames, by frame id. A copy shares the pixels, and the order of arrival leaves no
/// trace.
class ScanRows {
public:
    ScanRows(std::vector<uint32_t> rows, uint32_t width) : rows_{std::move(rows)}, width_{width} {}

    const std::vector<uint32_t>& rows() const { return rows_; }

    /// `pixels` is [row, column], with NaN for what is invalid. A projection must have an angle.
    void add(uint64_t id, const ScanPoint& point, SharedArray<float> pixels);
    /// Forgets the oldest projections, and then the oldest other frames, to come within `bytes`. Gives how many.
    uint64_t shrink_to(size_t bytes);
    uint64_t count(FrameRole role) const { return counts_.at(static_cast<size_t>(role)); }
    std::map<uint64_t, ScanPoint> points() const;

    /// Of the chosen row with this index. Throws an Error if flats are needed and there are none, or if a file of the
    /// settings has another size. A projection with no valid pixel in the row is left out, and so are
    /// stray frames.
    Sinogram sinogram(size_t index, const Settings& settings) const;

private:
    struct Entry {
        ScanPoint point;
        SharedArray<float> pixels;
    };

    std::span<const float> row_of(const Entry& entry, size_t index) const;
    /// The row in each frame of this role, or else in the file.
    std::vector<std::span<const float>> references(FrameRole role, size_t index, const PixelMapPtr& file) const;

    std::vector<uint32_t> rows_;
    uint32_t width_;
    std::map<uint64_t, Entry> frames_;
    std::array<uint64_t, 4> counts_{};  // by role
};

}  // namespace beambroker::tomography

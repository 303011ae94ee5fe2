#pragma once

#include <array>
#include <map>

#include "analysis/tomography/normaliser.hpp"
#include "core/scan_plan.hpp"

namespace beambroker::tomography {

/// The chosen rows of a series' frames, by frame id. A copy shares the pixels, and the order of arrival leaves no
/// trace.
class ScanRows {
public:
    /// If there is a `band`, darks and flats have those rows, and projections come with their phase retrieved.
    ScanRows(std::vector<uint32_t> rows, uint32_t width, std::vector<uint32_t> band = {})
        : rows_{std::move(rows)}, band_{std::move(band)}, width_{width} {}

    const std::vector<uint32_t>& rows() const { return rows_; }

    /// `pixels` is [row, column], with NaN for what is invalid. A projection must have an angle. One that was retrieved
    /// says with how many `references`, and replaces what that frame had before.
    void add(uint64_t id, const ScanPoint& point, SharedArray<float> pixels, uint64_t references = 0);
    /// Forgets the oldest projections, and then the oldest other frames, to come within `bytes`. Gives how many.
    uint64_t shrink_to(size_t bytes);
    uint64_t count(FrameRole role) const { return counts_.at(static_cast<size_t>(role)); }
    uint64_t references() const { return count(FrameRole::dark) + count(FrameRole::flat); }
    std::map<uint64_t, ScanPoint> points() const;
    /// Projections that were retrieved before all darks and flats had come.
    std::map<uint64_t, ScanPoint> outdated() const;

    // These throw as a Normaliser does.
    /// Of the chosen row with this index.
    Sinogram sinogram(size_t index, const Settings& settings) const;
    std::vector<Normaliser> band_normalisers(const Settings& settings) const;

private:
    struct Entry {
        ScanPoint point;
        SharedArray<float> pixels;
        uint64_t references;

        size_t bytes() const { return pixels->size() * sizeof(float) + 160; }
    };

    Normaliser normaliser(size_t index, uint32_t row, const Settings& settings) const;

    std::vector<uint32_t> rows_;
    std::vector<uint32_t> band_;
    uint32_t width_;
    std::map<uint64_t, Entry> frames_;
    std::array<uint64_t, 4> counts_{};  // by role
    size_t bytes_ = 0;
};

}  // namespace beambroker::tomography

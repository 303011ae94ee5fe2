#pragma once

#include <functional>

#include "analysis/tomography/gridder.hpp"
#include "analysis/tomography/scan.hpp"
#include "analysis/tomography/slice_input.hpp"

namespace beambroker::tomography {

struct Reconstruction {
    Report report;
    std::vector<Slice> slices;  ///< in the order of the rows; none if the report says why
    std::vector<std::string> warnings;
};

/// From raw rows to slices. It stops between two rows when `given_up` says so.
Reconstruction reconstruct(const ScanRows& scan, const Settings& settings, const Geometry& geometry, Purpose purpose,
                           Gridder& gridder, const std::function<bool()>& given_up);

/// Means of squares of pixels, as few as leave at most `greatest_size` across.
Preview preview_of(const Reconstruction& reconstruction, uint32_t greatest_size);

}  // namespace beambroker::tomography

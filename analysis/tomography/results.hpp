#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/tomography/settings.hpp"
#include "core/report.hpp"

/// What tomography takes and gives.
namespace beambroker::tomography {

/// Where the rotation axis came from.
enum class AxisSource {
    given,
    found,        ///< from opposite projections
    provisional,  ///< a guess, until there are some
};

struct Axis {
    double column_px = 0;  ///< the first pixel's centre is 0
    AxisSource source = AxisSource::given;
};

/// Attenuation unless the report says otherwise, in its unit, [y, x], with the axis at (size / 2, size / 2).
struct Slice {
    uint32_t row = 0;
    uint32_t size = 0;
    std::vector<float> values;
};

struct Report {
    std::vector<uint32_t> rows;
    uint64_t darks = 0;
    uint64_t flats = 0;
    uint64_t projections = 0;
    double covered_deg = 0;  ///< of the half turn that a slice needs
    double turned_deg = 0;   ///< of a whole turn
    std::optional<Axis> axis;
    uint32_t size = 0;     ///< of the slices
    std::string absent;    ///< why there are none
    std::string relative;  ///< why their values are not attenuation
    const char* unit = "1/pixel";
    uint64_t reconstructions = 0;
    double seconds = 0;  ///< that the last one took
    bool on_gpu = false;
};

Json to_json(const Report& report);

/// A slice for a viewer.
struct Preview {
    Report report;
    Slice slice;
    uint32_t binning = 1;
};

}  // namespace beambroker::tomography

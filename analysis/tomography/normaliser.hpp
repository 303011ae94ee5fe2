#pragma once

#include <functional>

#include "analysis/tomography/settings.hpp"
#include "analysis/tomography/sinogram.hpp"

namespace beambroker::tomography {

/// One detector row in several frames, with NaN for what is invalid.
using Rows = std::vector<std::span<const float>>;

/// Turns one detector row of each projection into transmissions.
class Normaliser {
public:
    /// It leaves them as they are.
    explicit Normaliser(uint32_t width) : dark_(width), scale_(width, 1) {}
    /// Without darks or flats it takes the settings' files. Throws an Error if flats are needed and there are none, or
    /// if such a file has another size.
    Normaliser(uint32_t row, uint32_t width, Rows darks, Rows flats, const Settings& settings);

    uint32_t width() const { return static_cast<uint32_t>(dark_.size()); }
    /// Darks and flats that are unlike the others, and were left out.
    size_t stray_references() const { return stray_references_; }
    /// The two may be the same.
    void apply(std::span<const float> pixels, std::span<float> transmissions) const;

private:
    std::vector<float> dark_, scale_;
    size_t stray_references_ = 0;
};

/// Values that are not finite come from their nearest neighbours that are. False if there is none.
bool fill_gaps(std::span<float> values);

/// `read(index, pixels)` gives the row in the projection at each angle, or false if there is none. Projections with no
/// valid pixel are left out, and so are stray ones. The sinogram's memory is used again.
void make_sinogram(std::span<const double> angles_deg, const std::function<bool(size_t, std::span<float>)>& read,
                   const Normaliser& normaliser, const Settings& settings, Sinogram& sinogram);

/// -ln of values above 0, in vector instructions. NaN stays.
void take_logarithms(std::span<float> values);

}  // namespace beambroker::tomography

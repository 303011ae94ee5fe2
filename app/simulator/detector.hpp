#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "core/series.hpp"

/// A detector that counts photons, with the modules and gaps of an EIGER2 or a JUNGFRAU.
namespace beambroker::simulator {

using Random = std::mt19937_64;

/// "500K", "1M", "4M", "9M" and "16M", and for a JUNGFRAU the same after "JF".
std::vector<std::string> detector_names();

/// The header of an upright detector with the beam near its middle. Its mask holds the gaps.
SeriesHeader describe_detector(const std::string& name, PixelType type);

/// Makes each module a panel, turned about its middle by that angle, each about another axis in its plane.
void tilt_modules(SeriesHeader& header, double angle_deg);
/// Likewise, but shifted within its plane by that many pixels, each in another direction.
void displace_modules(SeriesHeader& header, double distance_px);

/// A Gaussian spot. The first pixel's centre is (0, 0).
struct PlantedSpot {
    double x_px;
    double y_px;
    double counts;  ///< expected, in all
};

struct HotPixel {
    size_t index;                  ///< y * width + x
    std::optional<double> counts;  ///< expected on every frame, besides the photons; none if it is always saturated
};

/// What is wrong with every frame.
struct Flaws {
    std::vector<uint8_t> shadow;  ///< [y, x]: 1 where little background and no spot arrives; or empty
    std::vector<HotPixel> hot_pixels;
};

/// Draws frames from a background that all of them share, and spots that each has for itself.
class Exposer {
public:
    /// `background` is the expected count of each pixel.
    Exposer(const SeriesHeader& header, std::vector<float> background, double spot_sigma_px, Flaws flaws = {});

    const Flaws& flaws() const { return flaws_; }

    /// Every pixel is an independent Poisson draw. Gaps read as no data, and counts too large for the type as
    /// saturated.
    EncodedImage expose(const std::vector<PlantedSpot>& spots, Random& random, Encoding encoding) const;

private:
    void add_spot(const PlantedSpot& spot, Random& random, std::vector<uint32_t>& counts) const;

    SeriesHeader header_;
    std::vector<float> background_;
    std::vector<float> chance_of_none_;
    double spot_sigma_px_;
    Flaws flaws_;
};

}  // namespace beambroker::simulator

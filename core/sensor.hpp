#pragma once

#include "core/attenuation.hpp"
#include "core/series.hpp"
#include "core/text.hpp"

namespace beambroker {

/// The share of the photons that the sensor absorbs, which is larger where they meet it at a slant. It is 1 unless the
/// sensor's material and thickness are known.
class SensorEfficiency {
public:
    explicit SensorEfficiency(const SeriesHeader& header)
        : geometry_{header.geometry}, attenuation_lengths_{attenuation_lengths_in(header)} {}

    double at(double x_px, double y_px) const {
        if (!(attenuation_lengths_ > 0)) return 1;
        const Vec3 normal =
            geometry_.panels.empty() ? cross(geometry_.fast, geometry_.slow) : geometry_.normal_at(x_px, y_px);
        const Vec3 position = geometry_.position_m(x_px, y_px);
        return 1 - std::exp(-attenuation_lengths_ * length(position) / std::abs(dot(position, normal)));
    }

private:
    static double attenuation_lengths_in(const SeriesHeader& header) {
        if (!header.sensor_thickness_m || !(header.geometry.wavelength_A > 0)) return 0;
        return *header.sensor_thickness_m *
               attenuation_per_m(lower_case(header.sensor_material), header.geometry.wavelength_A);
    }

    Geometry geometry_;
    double attenuation_lengths_;
};

}  // namespace beambroker

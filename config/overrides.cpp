#include "config/overrides.hpp"

#include <algorithm>

namespace beambroker {
namespace {

void override_geometry(const GeometrySettings& settings, SeriesHeader& header) {
    Geometry& geometry = header.geometry;
    const Geometry before = geometry;
    if (const auto& poni = settings.poni) {
        if (poni->wavelength_m) geometry.wavelength_A = *poni->wavelength_m * 1e10;
        geometry.pixel_y_m = poni->pixel1_m.value_or(geometry.pixel_y_m);
        geometry.pixel_x_m = poni->pixel2_m.value_or(geometry.pixel_x_m);
    }
    if (settings.wavelength_A) geometry.wavelength_A = *settings.wavelength_A;
    if (settings.pixel_size_mm) geometry.pixel_x_m = geometry.pixel_y_m = *settings.pixel_size_mm * 1e-3;

    if (settings.poni) {
        settings.poni->place(geometry, header.width, header.height);
    } else if (settings.pixel_size_mm) {
        geometry.place(before.beam_center(), before.distance_m());
    }
    if (settings.beam_center_px || settings.distance_mm) {
        geometry.place(settings.beam_center_px.value_or(geometry.beam_center()),
                       settings.distance_mm ? *settings.distance_mm * 1e-3 : geometry.distance_m());
    }

    if (settings.rotation_axis && !header.goniometer.empty()) {
        auto scanned =
            std::ranges::find_if(header.goniometer, [](const auto& axis) { return axis.increment_deg != 0; });
        if (scanned == header.goniometer.end()) scanned = header.goniometer.begin();
        scanned->direction = *settings.rotation_axis;
    }
}

}  // namespace

void apply_overrides(const Settings& settings, SeriesHeader& header) {
    header.instrument_name = settings.instrument_name.value_or(header.instrument_name);
    header.source_name = settings.source_name.value_or(header.source_name);
    if (settings.pixel_limits.saturation) header.limits.saturation = settings.pixel_limits.saturation;
    if (settings.pixel_limits.underload) header.limits.underload = settings.pixel_limits.underload;
    override_geometry(settings.geometry, header);
}

}  // namespace beambroker

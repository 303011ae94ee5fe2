#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "config/named_detectors.hpp"
#include "config/overrides.hpp"
#include "core/attenuation.hpp"
#include "core/squared_panel.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

// The longest flight tubes are under 40 m. A setting is how to state a distance outside these.
constexpr double nearest_usual_m = 0.015;
constexpr double farthest_usual_m = 40;

void take_spline(const SplineFile& spline, SeriesHeader& header) {
    if (header.width == 0) return;
    Geometry& geometry = header.geometry;
    if (spline.width % header.width != 0 || spline.height % header.height != 0) {
        geometry.fault = fmt::format("the PONI file's spline is for {} x {} pixels, but the frames have {} x {}",
                                     spline.width, spline.height, header.width, header.height);
        return;
    }
    const double across = 1.0 * spline.width / header.width;
    const double down = 1.0 * spline.height / header.height;
    geometry.distortion = spline.distortion.binned(across, down);
    geometry.pixel_x_m = across * spline.pixel_x_m;
    geometry.pixel_y_m = down * spline.pixel_y_m;
}

/// From a CrystFEL geometry or a master.
void take_panels(const GeometryFile& file, SeriesHeader& header) {
    const Geometry stated = std::exchange(header.geometry, file.placed);
    Geometry& geometry = header.geometry;
    if (geometry.wavelength_A == 0) geometry.wavelength_A = stated.wavelength_A;
    if (!file.has_distance) geometry.place(geometry.beam_center(), stated.distance_m());
    const uint32_t modules = header.height / jungfrau::module_height;
    const bool is_flat_for_modules = header.values != PixelValues::counts && geometry.panels.empty();
    if (is_flat_for_modules && modules > 1) {
        geometry.fault = fmt::format("geometry.file has one flat panel, but the frames have {} raw modules", modules);
        geometry.layout = PixelLayout::separate_modules;
    } else if (is_flat_for_modules || has_spread_modules(file, header)) {
        jungfrau::place_chips(geometry, modules);
    }
    for (const std::string& warning : file.warnings) header.warnings.push_back("geometry.file: " + warning);
}

/// One panel that fills the array is the plain case.
void fit_panels(SeriesHeader& header) {
    Geometry& geometry = header.geometry;
    const PanelMap map = geometry.panels.map();
    if (geometry.panels.empty() || header.width == 0) return;
    const std::string sizes = fmt::format("the panels reach over {} x {} pixels, but the frames have {} x {}",
                                          map.width, map.height, header.width, header.height);
    if (map.width > header.width || map.height > header.height) {
        geometry.fault = sizes + "; set geometry.file to a geometry for such frames";
        geometry.layout = PixelLayout::separate_modules;
        geometry.panels = {};
        return;
    }
    if (map.width < header.width || map.height < header.height)
        header.warnings.push_back(sizes + "; the rest is masked");
    if (const double shift_px = squaring_shift_px(std::ranges::max(geometry.panels.list(), {}, squaring_shift_px));
        shift_px > 0.5) {
        header.warnings.push_back(fmt::format(
            "the panels are skewed; DIALS takes only rectangles, and will have their corners up to {:.1f} pixels off",
            shift_px));
    }
    const bool fills_it = geometry.panels.list().front().window == PixelWindow{0, 0, header.width, header.height};
    if (fills_it && std::abs(dot(geometry.fast, geometry.slow)) < 1e-7) geometry.panels = {};
}

void choose_parallax(const GeometrySettings& settings, SeriesHeader& header) {
    using enum Parallax::Use;
    Geometry& geometry = header.geometry;
    Parallax::Use use = geometry.parallax.use;
    if (const Poni* const poni = settings.poni()) use = poni->parallax ? all : none;
    if (settings.parallax) use = *settings.parallax ? all : none;
    const double thickness_m = header.sensor_thickness_m.value_or(0);
    const double attenuation =
        thickness_m > 0 ? attenuation_per_m(lower_case(header.sensor_material), geometry.wavelength_A) : 0;
    // Where the sensor is not known, there is nothing to turn off.
    geometry.parallax = {use == none && attenuation == 0 ? spots : use};
    if (use != none && attenuation > 0) geometry.parallax = {use, thickness_m, attenuation};
    if (use != all || attenuation > 0 || geometry.defect()) return;
    geometry.fault =
        "the parallax correction needs the thickness of a sensor of Si, Ge, GaAs or CdTe; set "
        "detector.sensor_material and sensor_thickness_mm";
}

/// A lone module's beam centre is a pixel of the raw array, whichever chip the beam was on before.
void refer_to_chip_at(PixelPosition center, SeriesHeader& header) {
    Geometry& geometry = header.geometry;
    if (header.values == PixelValues::counts || header.height != jungfrau::module_height) return;
    const Panel* const chip = geometry.panels.at(std::clamp(center.x, 0.0, header.width - 1.0),
                                                 std::clamp(center.y, 0.0, header.height - 1.0));
    if (chip == nullptr) return;
    Panel reference = *chip;
    reference.origin_m = reference.origin_m + geometry.corner_m;
    geometry.refer_to(reference);
}

void override_pose(const GeometrySettings& settings, SeriesHeader& header) {
    Geometry& geometry = header.geometry;
    if (!geometry.panels.empty() &&
        (settings.poni() || settings.pixel_size_mm || settings.fast_axis || settings.corner_mm)) {
        geometry.fault = fmt::format(
            "the detector has separately placed modules, but {} for one flat panel",
            settings.poni() ? "a PONI file is" : "geometry.pixel_size_mm, corner_mm, fast_axis and slow_axis are");
        geometry.layout = PixelLayout::separate_modules;
        geometry.panels = {};
    }
    const Geometry before = geometry;
    if (const Poni* const poni = settings.poni()) {
        if (poni->wavelength_m) geometry.wavelength_A = *poni->wavelength_m * 1e10;
        geometry.pixel_y_m = poni->pixel1_m.value_or(geometry.pixel_y_m);
        geometry.pixel_x_m = poni->pixel2_m.value_or(geometry.pixel_x_m);
        geometry.distortion = {};
        if (poni->spline) take_spline(*poni->spline, header);
    }
    if (settings.wavelength_A) geometry.wavelength_A = *settings.wavelength_A;
    if (settings.pixel_size_mm) {
        geometry.pixel_x_m = (*settings.pixel_size_mm)[0] * 1e-3;
        geometry.pixel_y_m = (*settings.pixel_size_mm)[1] * 1e-3;
    }

    if (settings.poni()) {
        settings.poni()->place(geometry, header.width, header.height);
    } else if (settings.pixel_size_mm) {
        geometry.place(before.beam_center(), before.distance_m());
    }
    if (settings.fast_axis) {
        const Geometry unturned = geometry;
        geometry.fast = *settings.fast_axis;
        geometry.slow = *settings.slow_axis;
        geometry.unplaced_swing_deg = 0;
        geometry.place(unturned.beam_center(), unturned.distance_m());
    }
    if (settings.corner_mm) geometry.corner_m = 1e-3 * *settings.corner_mm;
    if (settings.beam_center_px || settings.distance_mm) {
        const auto& center = settings.beam_center_px;
        if (center) refer_to_chip_at({(*center)[0], (*center)[1]}, header);
        geometry.place(center ? PixelPosition{(*center)[0], (*center)[1]} : geometry.beam_center(),
                       settings.distance_mm ? *settings.distance_mm * 1e-3 : geometry.distance_m());
    }

    if (settings.rotation_axis && !header.goniometer.empty()) {
        auto scanned =
            std::ranges::find_if(header.goniometer, [](const auto& axis) { return axis.increment_deg != 0; });
        if (scanned == header.goniometer.end()) scanned = header.goniometer.begin();
        scanned->direction = *settings.rotation_axis;
    }
}

/// Headers carry millimetres in fields for metres, and placeholders. Such a length is made 0, as if nobody had stated
/// it, so that neither a result nor the master passes it on.
void unset_implausible_lengths(const GeometrySettings& settings, SeriesHeader& header) {
    Geometry& geometry = header.geometry;
    const PixelPosition center = geometry.beam_center();
    const double distance_m = geometry.distance_m();
    if (geometry.wavelength_A > 400 || (geometry.wavelength_A > 0 && geometry.wavelength_A < 1e-3)) {
        geometry.implausible.wavelength_A = std::exchange(geometry.wavelength_A, 0);
    }
    if (const double pixel_m = std::max(geometry.pixel_x_m, geometry.pixel_y_m); pixel_m >= 0.01) {
        geometry.implausible.pixel_m = pixel_m;
        geometry.pixel_x_m = geometry.pixel_y_m = 0;
        geometry.place(center, distance_m);
    }

    const bool from_settings =
        (settings.from_file && settings.from_file->has_distance) || settings.corner_mm || settings.distance_mm;
    const bool too_far = distance_m > farthest_usual_m && !from_settings;
    // A camera for imaging can all but touch the sample.
    const bool imaging = header.nxtomo || header.scan_plan;
    const double side_m = std::max(header.width * geometry.pixel_x_m, header.height * geometry.pixel_y_m);
    const double nearest_m = std::min(0.1 * side_m, from_settings ? 0.005 : nearest_usual_m);
    const bool too_near = distance_m > 1e-9 && distance_m < nearest_m && !imaging;
    if (too_far || too_near) {
        geometry.implausible.distance_m = distance_m;
        geometry.place(center, 0);
    }
    // Other series are warned of every defect of their geometry.
    if (imaging && geometry.implausible != ImplausibleLengths{}) {
        header.warnings.push_back("the recorded geometry is not complete: " + geometry.defect().value());
    }
}

/// A detector whose pixels cannot be placed is recorded without a distance, so that no other program takes it for flat.
void check_layout(const GeometrySettings& settings, SeriesHeader& header) {
    Geometry& geometry = header.geometry;
    const bool is_placed =
        !geometry.panels.empty() || (settings.from_file && !settings.poni()) || header.values != PixelValues::counts;
    if (geometry.layout == PixelLayout::flat && !is_placed) {
        geometry.layout = layout_of_described(header.detector_description, header.width, header.height);
    }
    if (settings.poni()) geometry.poni_misfit = misfit_of(settings.poni()->detector, header.width, header.height);
    if (geometry.layout_defect()) geometry.place(geometry.beam_center(), 0);
}

}  // namespace

bool is_unusual_distance(double distance_m) {
    return distance_m > farthest_usual_m || (distance_m > 1e-9 && distance_m < nearest_usual_m);
}

bool has_spread_modules(const GeometryFile& file, const SeriesHeader& header) {
    const PanelMap map = file.placed.panels.map();
    return header.values != PixelValues::counts && map.width == jungfrau::spread_width &&
           map.height == header.height / jungfrau::module_height * jungfrau::spread_height;
}

void override_geometry(const GeometrySettings& settings, SeriesHeader& header) {
    place_described_panels(header);
    if (const auto& file = settings.from_file; file && !file->fault.empty()) {
        header.geometry.fault = file->fault;
    } else if (file && !file->poni) {
        take_panels(*file, header);
    }
    fit_panels(header);
    override_pose(settings, header);
    check_layout(settings, header);
    unset_implausible_lengths(settings, header);
    choose_parallax(settings, header);
}

}  // namespace beambroker

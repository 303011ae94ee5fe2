#include "config/overrides.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "config/named_detectors.hpp"

namespace beambroker {

struct MergedMask {
    MaskSettings settings;
    NamedDetector detector;
    uint32_t width;
    uint32_t height;
    SharedArray<uint32_t> own;
    SharedArray<uint32_t> merged;
};

namespace {

// The longest flight tubes are under 40 m. A setting is how to state a distance outside these.
constexpr double nearest_usual_m = 0.015;
constexpr double farthest_usual_m = 40;

void override_geometry(const GeometrySettings& settings, SeriesHeader& header) {
    Geometry& geometry = header.geometry;
    const Geometry before = geometry;
    if (const auto& poni = settings.poni) {
        if (poni->wavelength_m) geometry.wavelength_A = *poni->wavelength_m * 1e10;
        geometry.pixel_y_m = poni->pixel1_m.value_or(geometry.pixel_y_m);
        geometry.pixel_x_m = poni->pixel2_m.value_or(geometry.pixel_x_m);
    }
    if (settings.wavelength_A) geometry.wavelength_A = *settings.wavelength_A;
    if (settings.pixel_size_mm) {
        geometry.pixel_x_m = (*settings.pixel_size_mm)[0] * 1e-3;
        geometry.pixel_y_m = (*settings.pixel_size_mm)[1] * 1e-3;
    }

    if (settings.poni) {
        settings.poni->place(geometry, header.width, header.height);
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

    const bool from_settings = settings.poni || settings.corner_mm || settings.distance_mm;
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

/// A detector that is no flat grid is recorded without a distance, so that no other program takes it for one.
void check_layout(const GeometrySettings& settings, SeriesHeader& header) {
    Geometry& geometry = header.geometry;
    if (geometry.layout == PixelLayout::flat) {
        geometry.layout = layout_of_described(header.detector_description, header.width, header.height);
    }
    if (settings.poni) geometry.poni_misfit = misfit_of(settings.poni->detector, header.width, header.height);
    if (geometry.layout_defect()) geometry.place(geometry.beam_center(), 0);
}

MergedMaskPtr merge_masks(const MaskSettings& settings, const NamedDetector& detector, const SeriesHeader& header,
                          const MergedMaskPtr& previous) {
    constexpr uint32_t user_bit = 1U << 8;  // as NXmx defines it
    const bool gaps = has_gaps(detector, header.width, header.height);
    if (!gaps && settings.files.empty() && settings.shapes.empty() && settings.runs.empty()) return nullptr;
    if (mask_misfit(settings, header.width, header.height)) return nullptr;
    const SharedArray<uint32_t>& own = header.channels.front().mask;
    if (previous && previous->settings == settings && previous->detector == detector &&
        previous->width == header.width && previous->height == header.height && same_values(previous->own, own)) {
        return previous;
    }
    std::vector<uint32_t> mask = own ? *own : std::vector<uint32_t>(header.pixel_count());
    if (gaps) mark_gaps(detector, header.width, header.height, mask);
    const auto cover = [&](const std::vector<Run>& runs) {
        for (const Run& run : runs) {
            for (uint32_t i = 0; i < run.length; ++i) mask[size_t{run.y} * header.width + run.x + i] |= user_bit;
        }
    };
    for (const PixelMapPtr& file : settings.files) {
        for (size_t i = 0; i < mask.size(); ++i) mask[i] |= file->values[i] != 0 ? user_bit : 0;
    }
    for (const auto& [name, shape] : settings.shapes) cover(shape.runs(header.width, header.height));
    cover(settings.runs);
    return std::make_shared<const MergedMask>(
        MergedMask{settings, detector, header.width, header.height, own, share(std::move(mask))});
}

}  // namespace

bool is_unusual_distance(double distance_m) {
    return distance_m > farthest_usual_m || (distance_m > 1e-9 && distance_m < nearest_usual_m);
}

std::optional<std::string> file_misfit(const std::string& key, const PixelMapPtr& map, uint32_t width,
                                       uint32_t height) {
    if (!map || (map->width == width && map->height == height)) return std::nullopt;
    return fmt::format("{}: {} has {} x {} pixels, but the frames have {} x {}", key, map->source, map->width,
                       map->height, width, height);
}

std::optional<std::string> mask_misfit(const MaskSettings& settings, uint32_t width, uint32_t height) {
    for (const PixelMapPtr& file : settings.files) {
        if (auto reason = file_misfit("mask.files", file, width, height)) return reason;
    }
    if (const auto& size = settings.runs_size_px;
        size && !settings.runs.empty() && *size != std::array{width, height}) {
        return fmt::format("mask.runs: they are for {} x {} pixels, but the frames have {} x {}", (*size)[0],
                           (*size)[1], width, height);
    }
    for (const Run& run : settings.runs) {
        if (run.y < height && run.x + run.length <= width) continue;
        return fmt::format("mask.runs: [{}, {}, {}] lies outside frames of {} x {} pixels", run.y, run.x,
                           run.x + run.length - 1, width, height);
    }
    return std::nullopt;
}

std::optional<std::string> misfit(const Settings& settings, uint32_t width, uint32_t height) {
    for (const auto& [key, map, of_frame_size] : settings.maps) {
        if (auto reason = file_misfit(key, map, width, height); reason && of_frame_size) return reason;
    }
    return mask_misfit(settings.mask, width, height);
}

void apply_overrides(const Settings& settings, SeriesHeader& header) {
    const DetectorSettings& stated = settings.detector;
    header.instrument_name = settings.site.instrument.value_or(header.instrument_name);
    header.source_name = settings.site.source.value_or(header.source_name);
    header.sensor_material = stated.sensor_material.value_or(header.sensor_material);
    if (stated.sensor_thickness_mm) header.sensor_thickness_m = *stated.sensor_thickness_mm * 1e-3;
    if (stated.saturation_value) header.limits.saturation = stated.saturation_value;
    if (stated.underload_value) header.limits.underload = stated.underload_value;
    override_geometry(settings.geometry, header);
    check_layout(settings.geometry, header);
    unset_implausible_lengths(settings.geometry, header);
}

MergedMaskPtr merge_mask(const Settings& settings, SeriesHeader& header, const MergedMaskPtr& previous) {
    const NamedDetector detector = settings.geometry.poni ? settings.geometry.poni->detector : NamedDetector{};
    MergedMaskPtr mask = merge_masks(settings.mask, detector, header, previous);
    if (mask) header.channels.front().mask = mask->merged;
    return mask;
}

}  // namespace beambroker

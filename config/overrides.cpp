#include "config/overrides.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "config/named_detectors.hpp"

namespace beambroker {

/// What the geometry and the calibration mask, whatever the settings' own mask is.
struct ImpliedMask {
    NamedDetector detector;  ///< if it has gaps
    Detector panels;
    std::vector<PixelWindow> bad_regions;
    bool double_pixels = false;
    SharedArray<float> pedestal;

    bool operator==(const ImpliedMask&) const = default;
};

struct MergedMask {
    MaskSettings settings;
    ImpliedMask implied;
    uint32_t width;
    uint32_t height;
    SharedArray<uint32_t> own;
    SharedArray<uint32_t> merged;
};

namespace {

// As NXmx defines them.
constexpr uint32_t gap_bit = 1U << 0;
constexpr uint32_t user_bit = 1U << 8;

ImpliedMask implied_by(const Settings& settings, const SeriesHeader& header) {
    ImpliedMask implied{.panels = header.geometry.panels,
                        .double_pixels = header.values != PixelValues::counts && settings.jungfrau.masks_double_pixels,
                        .pedestal = header.calibration.pedestal_ADU};
    const auto& file = settings.geometry.from_file;
    if (!file) return implied;
    if (file->poni && has_gaps(file->poni->detector, header.width, header.height))
        implied.detector = file->poni->detector;
    if (header.geometry.fault.empty()) implied.bad_regions = file->bad_regions;
    if (has_spread_modules(*file, header))
        std::ranges::transform(implied.bad_regions, implied.bad_regions.begin(), jungfrau::raw_window);
    return implied;
}

void add_implied(const ImpliedMask& implied, uint32_t width, uint32_t height, std::span<uint32_t> mask) {
    if (implied.detector != NamedDetector{}) mark_gaps(implied.detector, width, height, mask);
    for (const PixelWindow& window : implied.bad_regions) {
        for (size_t y = window.y; y < std::min(window.bottom(), height); ++y) {
            for (size_t x = window.x; x < std::min(window.right(), width); ++x) mask[y * width + x] |= user_bit;
        }
    }
    const PanelMap map = implied.panels.map();
    if (map.panels == nullptr && !implied.double_pixels && !implied.pedestal) return;
    for (uint32_t y = 0; y < height; ++y) {
        for (uint32_t x = 0; x < width; ++x) {
            const size_t pixel = size_t{y} * width + x;
            if (map.panels != nullptr && map.at(x, y) == nullptr) mask[pixel] |= gap_bit;
            if (implied.double_pixels && jungfrau::is_double_pixel(x, y)) mask[pixel] |= jungfrau::double_pixel_bit;
            if (implied.pedestal && !std::isfinite((*implied.pedestal)[pixel])) mask[pixel] |= jungfrau::bad_pixel_bit;
        }
    }
}

/// Each of the two may stand in for the other.
void choose_photon_energy(const Settings& settings, SeriesHeader& header) {
    double& energy_keV = header.calibration.photon_energy_keV;
    const double wavelength_A = header.geometry.wavelength_A;
    const double of_wavelength_keV = wavelength_A > 0 ? 1e-3 * hc_eV_A / wavelength_A : 0;
    if (header.values != PixelValues::raw_words) return;
    if (energy_keV == 0 || settings.geometry.wavelength_A) energy_keV = of_wavelength_keV;
    energy_keV = settings.jungfrau.photon_energy_keV.value_or(energy_keV);
    if (wavelength_A > 0 && std::abs(energy_keV / of_wavelength_keV - 1) > 0.02) {
        header.warnings.push_back(
            fmt::format("photons are counted as {:.4g} keV each, but the wavelength is that of {:.4g} keV", energy_keV,
                        of_wavelength_keV));
    }
}

MergedMaskPtr merge_masks(MaskSettings settings, const ImpliedMask& implied, const SeriesHeader& header,
                          const MergedMaskPtr& previous) {
    if (mask_misfit(settings, header.width, header.height)) settings = {};
    if (implied == ImpliedMask{} && settings.files.empty() && settings.shapes.empty() && settings.runs.empty())
        return nullptr;
    const SharedArray<uint32_t>& own = header.channels.front().mask;
    if (previous && previous->settings == settings && previous->implied == implied && previous->width == header.width &&
        previous->height == header.height && same_values(previous->own, own)) {
        return previous;
    }
    std::vector<uint32_t> mask = own ? *own : std::vector<uint32_t>(header.pixel_count());
    add_implied(implied, header.width, header.height, mask);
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
        MergedMask{std::move(settings), implied, header.width, header.height, own, share(std::move(mask))});
}

}  // namespace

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
    if (const auto& file = settings.geometry.from_file; file && !file->fault.empty()) return file->fault;
    for (const auto& [key, map, of_frame_size] : settings.maps) {
        if (auto reason = file_misfit(key, map, width, height); reason && of_frame_size) return reason;
    }
    return mask_misfit(settings.mask, width, height);
}

void apply_overrides(const Settings& settings, SeriesHeader& header) {
    const DetectorSettings& stated = settings.detector;
    header.instrument_name = settings.site.instrument.value_or(header.instrument_name);
    header.source_name = settings.site.source.value_or(header.source_name);
    if (const Poni* const poni = settings.geometry.poni();
        poni != nullptr && poni->parallax && !poni->parallax->material.empty()) {
        header.sensor_material = poni->parallax->material;
        header.sensor_thickness_m = poni->parallax->thickness_m;
    }
    header.sensor_material = stated.sensor_material.value_or(header.sensor_material);
    if (stated.sensor_thickness_mm) header.sensor_thickness_m = *stated.sensor_thickness_mm * 1e-3;
    if (stated.saturation_value) header.limits.saturation = stated.saturation_value;
    if (stated.underload_value) header.limits.underload = stated.underload_value;
    if (const auto energy_keV = settings.jungfrau.photon_energy_keV;
        energy_keV && header.values != PixelValues::counts && header.geometry.wavelength_A == 0) {
        header.geometry.wavelength_A = 1e-3 * hc_eV_A / *energy_keV;
    }
    override_geometry(settings.geometry, header);
    choose_photon_energy(settings, header);
}

MergedMaskPtr merge_mask(const Settings& settings, SeriesHeader& header, const MergedMaskPtr& previous) {
    MergedMaskPtr mask = merge_masks(settings.mask, implied_by(settings, header), header, previous);
    if (mask) header.channels.front().mask = mask->merged;
    return mask;
}

}  // namespace beambroker

#include "config/named_detectors.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "core/text.hpp"

namespace beambroker {
namespace {

using DetectorAxis = NamedDetector::Axis;

struct DetectorModel {
    std::string_view name;  ///< after its family's
    uint32_t rows;
    uint32_t columns;
};

/// Detectors that are built of the same modules.
struct DetectorFamily {
    std::string_view name;
    double pixel_m = 0;
    DetectorAxis rows;
    DetectorAxis columns;
    uint32_t cdte_seam = 0;  ///< a CdTe module has two sensors, with this many columns between them
    std::vector<DetectorModel> models;
};

/// The first that fits counts.
std::vector<DetectorFamily> detector_families() {
    // clang-format off
    return {
        {"pilatus4", 150e-6, {.module = 255, .gap = 20}, {.module = 513, .gap = 7}, 1,
         {{"260k", 530, 513}, {"260kw", 255, 1033}, {"1m", 1080, 1033}, {"2m", 1630, 1553}, {"4m", 2180, 2073}}},
        {"pilatus", 172e-6, {.module = 195, .gap = 17}, {.module = 487, .gap = 7}, 3,
         {{"100k", 195, 487}, {"200k", 407, 487}, {"300k", 619, 487}, {"300kw", 195, 1475}, {"900k", 619, 1475},
          {"900kw", 195, 4439}, {"1m", 1043, 981}, {"2m", 1679, 1475}, {"6m", 2527, 2463}}},
        {"eiger2", 75e-6, {.module = 512, .gap = 38}, {.module = 1028, .gap = 12}, 2,
         {{"250k", 512, 512}, {"500k", 512, 1028}, {"1m", 1062, 1028}, {"1mw", 512, 2068}, {"2mw", 512, 4148},
          {"4m", 2162, 2068}, {"9m", 3262, 3108}, {"16m", 4362, 4148}}},
        {"eiger", 75e-6, {.module = 514, .gap = 37}, {.module = 1030, .gap = 10}, 0,
         {{"500k", 514, 1030}, {"1m", 1065, 1030}, {"4m", 2167, 2070}, {"9m", 3269, 3110}, {"16m", 4371, 4150}}},
        {"jungfrau", 75e-6, {.module = 514, .gap = 36}, {.module = 1030, .gap = 8}, 0,
         {{"1m", 1064, 1030}, {"4m", 2164, 2068}}},
        // Each one has its modules in other places, so its name gives no gaps.
        {"lambda9m", 55e-6, {}, {}, 0, {{"", 3868, 3227}}},
        {"lambda", 55e-6, {.module = 256, .gap = 4}, {.module = 256, .gap = 4}, 0,
         {{"60k", 256, 256}, {"250k", 516, 516}, {"750k", 516, 1556}, {"2m", 1556, 1556}, {"7m5", 2596, 2596},
          {"7.5m", 2596, 2596}, {"10m", 2596, 4676}}},
        {"maxipix", 55e-6, {.module = 256, .gap = 4}, {.module = 256, .gap = 4}, 0,
         {{"", 256, 256}, {"1x1", 256, 256}, {"2x2", 516, 516}, {"5x1", 256, 1296}}},
        {"hf", 150e-6, {}, {}, 0,
         {{"130k", 256, 512}, {"262k", 512, 512}, {"1m", 1024, 1024}, {"2m", 1536, 1536}, {"2.4m", 1536, 1536},
          {"4m", 2048, 2048}, {"9m", 3072, 3072}, {"9.4m", 3072, 3072}}},
        {"dexela2923", 75e-6, {}, {}, 0, {{"", 3888, 3072}}},
        {"mar555", 139e-6, {}, {}, 0, {{"", 3072, 2560}}},
        {"imxpad", 130e-6, {}, {}, 0, {}},
    };
    // clang-format on
}

/// A CCD or a flat panel. It is read out with several binnings, so its name does not fix the size of a frame's pixels.
struct BinnedSensor {
    std::string_view names;
    double unbinned_m;
    uint32_t rows;
    uint32_t columns;
};

std::optional<BinnedSensor> binned_sensor(const std::string& name) {
    constexpr std::array<BinnedSensor, 22> sensors{{
        {" adscq210 quantum210 ", 51e-6, 4096, 4096},
        {" adscq270 quantum270 ", 51e-6, 4168, 4168},
        {" adscq315 quantum315 ", 51e-6, 6144, 6144},
        {" rayonix133 mar133 ", 32e-6, 4096, 4096},
        {" rayonixsx165 mar165 ", 39.5e-6, 4096, 4096},
        {" rayonixsx200 ", 48e-6, 4096, 4096},
        {" rayonixsx30hs ", 15.6e-6, 1920, 1920},
        {" rayonixsx85hs ", 44.3e-6, 1920, 1920},
        {" rayonixlx170 rayonixlx170hs ", 44.3e-6, 1920, 3840},
        {" rayonixlx255 rayonixlx255hs rayonixlx225hs ", 44.3e-6, 1920, 5760},
        {" rayonixmx170 rayonixmx170hs ", 44.3e-6, 3840, 3840},
        {" rayonixmx225 mar225 ", 36.6e-6, 6144, 6144},
        {" rayonixmx225hs ", 39.1e-6, 5760, 5760},
        {" rayonixmx300 mar300 ", 36.6e-6, 8192, 8192},
        {" rayonixmx300hs ", 39.1e-6, 7680, 7680},
        {" rayonixmx325 ", 39.7e-6, 8192, 8192},
        {" rayonixmx340hs ", 44.3e-6, 7680, 7680},
        {" rayonixmx425hs ", 44.3e-6, 9600, 9600},
        {" perkin perkindetector perkinelmer ", 100e-6, 4096, 4096},
        {" fairchild condor fairchildcondor486:90 ", 15e-6, 4096, 4096},
        {" titan agilenttitan oxdtitan titan2kx2k ", 60e-6, 2048, 2048},
        {" apex2 apexii bruker ", 120e-6, 1024, 1024},
    }};
    for (const BinnedSensor& sensor : sensors) {
        if (sensor.names.find(' ' + name + ' ') != std::string_view::npos) return sensor;
    }
    return std::nullopt;
}

/// In lower case, without what people part its words with.
std::string compact_name(std::string_view name) {
    std::string compact = lower_case(name);
    std::erase_if(compact, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
    return compact;
}

bool begins_with_any(std::string_view name, std::initializer_list<std::string_view> beginnings) {
    return std::ranges::any_of(beginnings, [&](std::string_view beginning) { return name.starts_with(beginning); });
}

PixelLayout layout_of_name(std::string_view name) {
    if (begins_with_any(name, {"cirpad", "xcirpad", "aarhus", "rapid", "cylindrical", "pilatus12m"})) {
        return PixelLayout::curved;
    }
    if (name == "d5" || begins_with_any(name, {"xpad", "jungfrau16m"})) return PixelLayout::separate_modules;
    // Pixirad's pixels are hexagons, and the others have larger ones at the edges of their chips.
    if (name == "jungfrau" ||
        begins_with_any(name, {"pixirad", "hexdetector", "imxpad", "jungfrau500k", "jungfrau8m"})) {
        return PixelLayout::uneven;
    }
    return PixelLayout::flat;
}

/// How many pixels the detector has along this axis if frames of this length are its, or else 0. A model that is not
/// known is taken to have its family's gaps if whole modules fill the frame.
uint32_t unbinned_length(const DetectorAxis& axis, uint32_t frame_length) {
    if (axis.pixels != 0) return axis.pixels / axis.binning == frame_length ? axis.pixels : 0;
    const uint32_t pixels = frame_length * axis.binning;
    return axis.module != 0 && (pixels + axis.gap) % (axis.module + axis.gap) == 0 ? pixels : 0;
}

bool has_modules(const NamedDetector& detector, uint32_t width, uint32_t height) {
    return detector.rows.module != 0 && unbinned_length(detector.columns, width) != 0 &&
           unbinned_length(detector.rows, height) != 0;
}

/// For each row or column of a frame, whether a gap is binned into it.
std::vector<bool> gaps_along(const DetectorAxis& axis, uint32_t frame_length) {
    std::vector<bool> gaps(frame_length);
    const uint32_t seam_start = axis.module / 2 - axis.seam / 2;
    for (uint32_t pixel = 0; pixel < frame_length * axis.binning; ++pixel) {
        const uint32_t within = pixel % (axis.module + axis.gap);
        if (within >= axis.module || (within >= seam_start && within < seam_start + axis.seam)) {
            gaps[pixel / axis.binning] = true;
        }
    }
    return gaps;
}

}  // namespace

NamedDetector detector_named(std::string_view name) {
    std::string compact = compact_name(name);
    // In place of a name, pyFAI takes a file that has the position of each pixel.
    if (compact.find('/') != std::string::npos || compact.ends_with(".h5") || compact.ends_with(".hdf5") ||
        compact.ends_with(".nxs") || compact == "nexusdetector") {
        return {.layout = PixelLayout::uneven};
    }
    const bool cdte = compact.find("cdte") != std::string::npos;
    compact = replace_all(compact, "cdte", "");
    NamedDetector detector{.layout = layout_of_name(compact)};
    detector.round = begins_with_any(compact, {"mar345", "mar133", "mar165", "rayonix133", "rayonixsx165"});
    for (const DetectorFamily& family : detector_families()) {
        if (!compact.starts_with(family.name)) continue;
        detector.pixel_m = family.pixel_m;
        detector.rows = family.rows;
        detector.columns = family.columns;
        if (cdte) detector.columns.seam = family.cdte_seam;
        for (const DetectorModel& model : family.models) {
            if (compact.substr(family.name.size()) != model.name) continue;
            detector.rows.pixels = model.rows;
            detector.columns.pixels = model.columns;
        }
        break;
    }
    return detector;
}

void set_binning(NamedDetector& detector, std::string_view name, double row_pixel_m, double column_pixel_m) {
    double unbinned_m = detector.pixel_m;
    if (const auto sensor = binned_sensor(compact_name(name))) {
        unbinned_m = sensor->unbinned_m;
        detector.rows.pixels = sensor->rows;
        detector.columns.pixels = sensor->columns;
    }
    if (unbinned_m == 0) return;
    detector.rows.binning = static_cast<uint32_t>(std::max(std::round(row_pixel_m / unbinned_m), 1.0));
    detector.columns.binning = static_cast<uint32_t>(std::max(std::round(column_pixel_m / unbinned_m), 1.0));
}

PoniMisfit misfit_of(const NamedDetector& detector, uint32_t width, uint32_t height) {
    if (detector.layout != PixelLayout::flat) return {.layout = detector.layout};
    if (detector.columns.pixels == 0 || width == 0 || height == 0) return {};
    const auto fits = [&](const DetectorAxis& axis, uint32_t frame_length) {
        if (axis.module != 0) return unbinned_length(axis, frame_length) != 0;
        // Without gaps, a margin more or less does no harm. Another binning does.
        return std::max(std::round(1.0 * axis.pixels / frame_length), 1.0) == axis.binning;
    };
    if (fits(detector.columns, width) && fits(detector.rows, height)) return {};
    return {.width = std::max(detector.columns.pixels / detector.columns.binning, 1U),
            .height = std::max(detector.rows.pixels / detector.rows.binning, 1U)};
}

bool has_gaps(const NamedDetector& detector, uint32_t width, uint32_t height) {
    return detector.layout == PixelLayout::flat && (detector.round || has_modules(detector, width, height));
}

void mark_gaps(const NamedDetector& detector, uint32_t width, uint32_t height, std::span<uint32_t> mask) {
    constexpr uint32_t gap_bit = 1;
    const auto mark_where = [&](const auto& is_gap) {
        for (uint32_t y = 0; y < height; ++y) {
            for (uint32_t x = 0; x < width; ++x) mask[size_t{y} * width + x] |= is_gap(x, y) ? gap_bit : 0;
        }
    };
    if (detector.round) {
        const double center_x = std::floor(width / 2.0);
        const double radius = std::floor(height / 2.0);
        mark_where([&](uint32_t x, uint32_t y) {
            const double across = x + 0.5 - center_x;
            const double down = y + 0.5 - radius;
            return across * across + down * down > radius * radius;
        });
    } else if (has_modules(detector, width, height)) {
        const std::vector<bool> columns = gaps_along(detector.columns, width);
        const std::vector<bool> rows = gaps_along(detector.rows, height);
        mark_where([&](uint32_t x, uint32_t y) { return columns[x] || rows[y]; });
    }
}

void place_described_panels(SeriesHeader& header) {
    constexpr uint32_t rows = 24;
    constexpr uint32_t row_width = 2463;
    constexpr uint32_t row_height = 195;
    constexpr uint32_t row_pitch = 212;
    Geometry& geometry = header.geometry;
    if (header.detector_serial_number != "120-0100" || header.width != row_width ||
        header.height != (rows - 1) * row_pitch + row_height || geometry.layout != PixelLayout::flat ||
        !geometry.panels.empty() || geometry.beam_center() == PixelPosition{}) {
        return;
    }
    // The header's centre and distance say how far it stands from where it was designed to.
    constexpr double pixel_m = 172e-6;
    const PixelPosition center = geometry.beam_center();
    const Vec3 axis_m{pixel_m * (1075 - center.x), pixel_m * (2594 - center.y), geometry.distance_m()};
    std::vector<Panel> panels;
    std::vector<std::string> names;
    for (uint32_t row = 0; row < rows; ++row) {
        const double angle_rad = radians(-8.2485 + 8.344 * row);
        const Vec3 along{1, 0, 0};
        const Vec3 round{0, std::sin(angle_rad), std::cos(angle_rad)};
        panels.push_back({{0, row * row_pitch, row_width, row_height},
                          axis_m + 0.25 * cross(along, round) - 0.1849 * along - 0.0168 * round,
                          pixel_m * along,
                          pixel_m * round});
        names.push_back(fmt::format("row_{:02}", row));
    }
    geometry.set_panels(std::move(panels), std::move(names));
}

PixelLayout layout_of_described(std::string_view description, uint32_t width, uint32_t height) {
    const std::string name = compact_name(description);
    const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
    const auto is_made_of = [&](uint32_t columns, uint32_t rows) {
        return width != 0 && width % columns == 0 && height % rows == 0;
    };
    if (has("pilatus12m") || has("pilatus212m") || has("pilatus312m") || has("cirpad") || has("hypixarc")) {
        return PixelLayout::curved;
    }
    // Where the large pixels between the chips have been divided, and the modules put in place, the size is another.
    if (has("xpad") && (is_made_of(80, 120) || is_made_of(120, 80))) return PixelLayout::uneven;
    if (has("jungfrau")) {
        if (is_made_of(1024, 512)) return PixelLayout::uneven;
        if (width == 1030 && height > 514 && height % 514 == 0) return PixelLayout::separate_modules;
    }
    return PixelLayout::flat;
}

}  // namespace beambroker

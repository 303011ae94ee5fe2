#include "analysis/powder/calibration.hpp"

#include "analysis/float_pixels.hpp"
#include "analysis/powder/ring_profiles.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace beambroker::powder {
namespace {

constexpr double least_explained = 0.9;

Rings rings_of(const Calibrant& calibrant, double wavelength_A) {
    constexpr double greatest_sine = 0.95;
    Rings rings;
    for (const double d_A : calibrant.spacings_A) {
        if (const double sine = wavelength_A / (2 * d_A); sine < greatest_sine)
            rings.tan_theta.push_back(std::tan(std::asin(sine)));
    }
    return rings;
}

struct Attempt {
    double promise = 0;  ///< by which the most telling refusal is chosen; above 1, no other binning is tried
    std::string fault;
    Refined refined{};
    size_t rings_seen = 0;
};

Attempt judged(Refined refined, const Calibrant& calibrant) {
    double highest = 0;
    for (const RingSeen& ring : refined.rings) highest = std::max(highest, ring.height);
    const auto is_seen = [&](const RingSeen& ring) {
        return ring.height > 6 * ring.height_error && ring.height > 2e-3 * highest;
    };
    const auto rings_seen = static_cast<size_t>(std::ranges::count_if(
        refined.rings, [&](const RingSeen& ring) { return is_seen(ring) && ring.measured >= 3; }));
    if (rings_seen < 3)
        return {1, fmt::format("only {} rings of the calibrant {} are clear to see, and it takes three", rings_seen,
                               calibrant.name)};

    // The beam stop may hide the first rings, and the last fade away.
    const auto first = std::ranges::find_if(refined.rings, is_seen);
    const auto end = std::min(std::find_if(refined.rings.rbegin(), refined.rings.rend(), is_seen).base(),
                              first + std::min<std::ptrdiff_t>(refined.rings.end() - first, 12));
    const auto missing = std::count_if(first, end, std::not_fn(is_seen));
    if (static_cast<double>(missing) > (calibrant.has_faint_rings ? 0.45 : 0.13) * static_cast<double>(end - first))
        return {2, fmt::format("{} of the first {} rings that {} would give are not there; is it another calibrant?",
                               missing, end - first, calibrant.name)};

    double marks = 0, misses = 0;
    for (const RingSeen& ring : refined.rings) {
        marks += static_cast<double>(ring.measured);
        misses += static_cast<double>(ring.measured) * ring.miss_px * ring.miss_px;
    }
    if (const double miss_px = std::sqrt(misses / marks); miss_px > 0.3 || refined.scatter_px > 1) {
        return {
            1,
            fmt::format(
                "the rings stay {:.2g} pixels from where {} would give them; check the wavelength and the pixel size",
                std::max(miss_px, refined.scatter_px), calibrant.name)};
    }
    return {1, {}, std::move(refined), rings_seen};
}

Attempt attempt(const Pattern& pattern, const Calibrant& calibrant, const Rings& rings, uint32_t binning) {
    const std::vector<Arc> arcs = find_arcs(pattern, binning);
    const std::vector<Match> matches = arcs.size() < 3 ? std::vector<Match>{} : match_rings(arcs, rings, binning);
    if (matches.empty() || matches.front().explained == 0) return {0, "the image shows fewer than three rings"};
    const Match& best = matches.front();
    if (best.explained < least_explained) {
        return {best.explained,
                fmt::format("at best {:.0f}% of its rings are those of {}; check the calibrant and the wavelength",
                            100 * best.explained, calibrant.name)};
    }
    Attempt tried = judged(refine_on_pixels(pattern, rings, best.pose, binning), calibrant);
    for (const Match& rival : std::span{matches}.subspan(1)) {
        const bool is_close =
            rival.explained >= least_explained && rival.score > 0.9 * best.score && rival.miss_px < 1.3 * best.miss_px;
        if (tried.fault.empty() && is_close &&
            judged(refine_on_pixels(pattern, rings, rival.pose, binning), calibrant).fault.empty())
            return {2, "the rings fit more than one geometry; take an image with more of them, or with longer arcs"};
    }
    return tried;
}

}  // namespace

PatternSum::PatternSum(const SeriesHeader& header)
    : limits_{header.limits},
      sum_{header.width, header.height, header.geometry.pixel_y_m / header.geometry.pixel_x_m,
           std::vector<float>(header.pixel_count())} {
    const SharedArray<uint32_t>& mask = header.channels.front().mask;
    for (size_t i = 0; mask && i < sum_.values.size(); ++i) sum_.values[i] = is_masked((*mask)[i]) ? NAN : 0;
}

void PatternSum::add(const EncodedImage& image) {
    if (image.pixel_count() != sum_.values.size()) fail("a frame has another size than its series");
    Bytes pixels = decode_chunk(image.chunk.view, image.format());
    const Image decoded{pixels.data(), image.type, image.width, image.height, PixelRange::of(image.type, limits_)};
    for (size_t i = 0; i < sum_.values.size(); ++i) sum_.values[i] += float_pixel(decoded, i);
    ++frames_;
}

Pattern PatternSum::pattern() const {
    Pattern pattern = sum_;
    std::vector<bool> lit_rows(pattern.height), lit_columns(pattern.width);
    for (size_t i = 0; i < pattern.values.size(); ++i) {
        if (pattern.values[i] > 0) lit_rows[i / pattern.width] = lit_columns[i % pattern.width] = true;
    }
    for (size_t i = 0; i < pattern.values.size(); ++i) {
        if (!lit_rows[i / pattern.width] || !lit_columns[i % pattern.width]) pattern.values[i] = NAN;
    }
    return pattern;
}

void require_fit_to_calibrate(const Geometry& geometry) {
    if (!(geometry.wavelength_A > 0)) fail("the wavelength is not known; set geometry.wavelength_A");
    if (!(geometry.pixel_x_m > 0 && geometry.pixel_y_m > 0))
        fail("the pixel size is not known; set geometry.pixel_size_mm");
    if (!geometry.is_plain() || geometry.layout != PixelLayout::flat)
        fail("a geometry can be found only for one flat panel with evenly spaced pixels");
}

Calibration calibrate(const Pattern& pattern, const Calibrant& calibrant, const Geometry& geometry) {
    require_fit_to_calibrate(geometry);
    Calibration found{calibrant.name,
                      geometry.wavelength_A,
                      geometry.pixel_x_m,
                      geometry.pixel_y_m,
                      pattern.width,
                      pattern.height,
                      rings_of(calibrant, geometry.wavelength_A)};
    if (found.rings.tan_theta.size() < 3) {
        found.absent = fmt::format("at {:.4g} A, {} has fewer than three rings", geometry.wavelength_A, calibrant.name);
        return found;
    }
    // Binning joins the grains of a spotty ring, lifts a faint one out of the noise, and makes a broad one narrow.
    const uint32_t usual = std::max(pattern.width, pattern.height) / 2200 + 1;
    Attempt best{-1, {}};
    for (const uint32_t binning : {usual, 2 * usual, 4 * usual, 8 * usual}) {
        const Attempt tried = attempt(pattern, calibrant, found.rings, binning);
        if (tried.fault.empty() || tried.promise > best.promise) best = tried;
        if (tried.fault.empty() || tried.promise > 1) break;
    }
    found.absent = best.fault;
    if (!best.fault.empty()) return found;
    found.pose = best.refined.pose;
    found.rings_seen = best.rings_seen;
    found.scatter_px = best.refined.scatter_px;
    return found;
}

std::string Calibration::poni() const {
    const auto& [centre, lean, path_px] = pose.value();
    return fmt::format(
        "# From {} rings of {}, which scatter by {:.2g} pixels\n"
        "poni_version: 2.1\nDetector: Detector\n"
        R"(Detector_config: {{"pixel1": {:.12g}, "pixel2": {:.12g}, "max_shape": [{}, {}], "orientation": 3}})"
        "\nDistance: {:.12g}\nPoni1: {:.12g}\nPoni2: {:.12g}\nRot1: {:.12g}\nRot2: {:.12g}\nRot3: 0\nWavelength: "
        "{:.12g}\n",
        rings_seen, calibrant, scatter_px, pixel_y_m, pixel_x_m, height, width, path_px * pose->facing() * pixel_x_m,
        (centre.y - path_px * lean.y) * pixel_x_m, (centre.x - path_px * lean.x) * pixel_x_m,
        std::atan2(-lean.x, pose->facing()), std::asin(lean.y), 1e-10 * wavelength_A);
}

Json to_json(const Calibration& calibration) {
    const Pose pose = calibration.pose.value_or(Pose{});
    Json measures{{"distance_mm", 1e3 * pose.path_px * pose.facing() * calibration.pixel_x_m},
                  {"beam_center_px", {pose.centre.x, pose.centre.y * calibration.pixel_x_m / calibration.pixel_y_m}},
                  {"tilt_deg", degrees(std::asin(std::hypot(pose.lean.x, pose.lean.y)))},
                  {"rings", calibration.rings_seen},
                  {"scatter_px", calibration.scatter_px}};
    if (!calibration.pose) std::fill(measures.begin(), measures.end(), nullptr);
    Json fields{{"calibrant", calibration.calibrant},
                {"wavelength_A", calibration.wavelength_A},
                {"absent", text_or_null(valid_utf8(calibration.absent))}};
    fields.update(measures);
    return fields;
}

std::string in_words(const Json& calibration) {
    if (!calibration.at("absent").is_null())
        return "no geometry: " + printable(calibration.at("absent").get<std::string>(), 300);
    const Json& center = calibration.at("beam_center_px");
    return fmt::format(
        "distance {:.3f} mm, beam centre [{:.2f}, {:.2f}], tilt {:.3f} deg; {} rings of {}, which scatter by {:.2g} "
        "pixels",
        real_in(calibration.at("distance_mm")), real_in(center[0]), real_in(center[1]),
        real_in(calibration.at("tilt_deg")), dump(calibration.at("rings")),
        printable(calibration.at("calibrant").get<std::string>()), real_in(calibration.at("scatter_px")));
}

}  // namespace beambroker::powder

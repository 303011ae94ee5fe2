#include "analysis/tomography/reconstruct.hpp"

#include <algorithm>

#include "analysis/tomography/angles.hpp"
#include "analysis/tomography/axis.hpp"
#include "analysis/tomography/mass.hpp"
#include "core/error.hpp"

namespace beambroker::tomography {
namespace {

constexpr double doubtful_axis_px = 0.5;

void note_strays(const Sinogram& sinogram, Reconstruction& out) {
    out.report.projections = sinogram.size();
    if (sinogram.stray_projections > 0) {
        out.warnings.push_back(
            fmt::format("projections that show no light or no sample, and are left out of the slice: {}",
                        sinogram.stray_projections));
    }
    if (sinogram.stray_references > 0) {
        out.warnings.push_back(fmt::format(
            "{} darks or flats are unlike the others, and are left out; check the shutter and the scan plan",
            sinogram.stray_references));
    }
}

/// All rows have a say, unless one lacks some of the first's projections.
Axis axis_of(std::span<const Sinogram> sinograms, const Settings& settings, Purpose purpose,
             std::vector<std::string>& warnings) {
    if (settings.rotation_axis_px) return {*settings.rotation_axis_px, AxisSource::given};
    const bool alike = std::ranges::all_of(
        sinograms, [&](const Sinogram& other) { return other.angles_rad == sinograms.front().angles_rad; });
    const AxisSearch search = find_axis(alike ? sinograms : sinograms.first(1));
    if (search.uncertainty_px > doubtful_axis_px) {
        warnings.push_back(
            fmt::format("the rotation axis is uncertain by about {:.1f} pixels; set "
                        "analysis.tomography.rotation_axis_px, or further_rows, which all have a say",
                        search.uncertainty_px));
    }
    if (search.column_px) return {*search.column_px, AxisSource::found};
    if (purpose == Purpose::result) fail("{}; set analysis.tomography.rotation_axis_px", search.absent);
    return {guess_axis(sinograms.front()), AxisSource::provisional};
}

void fill_in(Reconstruction& out, const ScanRows& scan, const Settings& settings, Purpose purpose, Gridder& gridder,
             const std::function<bool()>& given_up) {
    Report& report = out.report;
    const auto go_on = [&] {
        if (!given_up()) return;
        fail(
            "the reconstruction was given up, since the program had to stop or to make room for frames; `beambroker "
            "process` can make up for it");
    };
    go_on();
    if (report.projections == 0) fail("there are no projections with an angle");
    std::vector<Sinogram> sinograms;
    std::vector<std::vector<float>> stripes(scan.rows().size());
    for (size_t index = 0; index < scan.rows().size(); ++index) {
        Sinogram& sinogram = sinograms.emplace_back(scan.sinogram(index, settings));
        if (sinogram.size() == 0) fail("row {} has no valid pixel whose flat is above its dark", scan.rows()[index]);
        if (index == 0) note_strays(sinogram, out);
        if (settings.stripe_window_px) stripes[index] = suppress_stripes(sinogram, *settings.stripe_window_px);
        merge_close_angles(sinogram);
    }
    report.covered_deg = degrees(covered_rad(sinograms.front().angles_rad, half_turn));
    report.turned_deg = degrees(covered_rad(sinograms.front().angles_rad, whole_turn));
    if (report.covered_deg == 0) fail("all projections are in one direction");
    const Axis axis = axis_of(sinograms, settings, purpose, out.warnings);
    report.axis = axis;
    std::optional<uint32_t> size = settings.size_px;
    for (Sinogram& sinogram : std::span{sinograms}.first(purpose == Purpose::preview ? 1 : sinograms.size())) {
        go_on();
        restore_centred(sinogram, stripes[out.slices.size()], axis.column_px);
        const Recipe recipe{sinogram.width, sinogram.angles_rad, axis.column_px, settings.filter, size};
        size = report.size = recipe.size;
        if (out.slices.empty()) report.covered_deg = recipe.covered_deg;
        if (!level_to_air(sinogram, recipe.weights) && report.relative.empty()) {
            report.relative = fmt::format(
                "row {} does not fall to air at its edges, so the sample is wider than the view or the beam is unlike "
                "that of the flats",
                scan.rows()[out.slices.size()]);
        }
        out.slices.push_back(
            {scan.rows()[out.slices.size()], recipe.size, std::vector<float>(size_t{recipe.size} * recipe.size)});
        gridder.reconstruct(recipe, sinogram.values, out.slices.back().values);
    }
    if (settings.input == Input::intensity && report.darks == 0 && !settings.dark)
        report.relative = "there are no darks, so the camera's offset is not known";
    if (report.covered_deg < 179)
        report.relative = fmt::format("the projections cover only {:.1f} of 180 degrees", report.covered_deg);
}

}  // namespace

Reconstruction reconstruct(const ScanRows& scan, const Settings& settings, Purpose purpose, Gridder& gridder,
                           const std::function<bool()>& given_up) {
    Reconstruction out{{.rows = scan.rows(),
                        .darks = scan.count(FrameRole::dark),
                        .flats = scan.count(FrameRole::flat),
                        .projections = scan.count(FrameRole::projection)}};
    try {
        fill_in(out, scan, settings, purpose, gridder, given_up);
    } catch (const std::exception& error) {
        out.report.absent = error.what();
        out.report.relative.clear();
        out.slices.clear();
    }
    return out;
}

Preview preview_of(const Reconstruction& reconstruction, uint32_t greatest_size) {
    const Slice& whole = reconstruction.slices.front();
    const uint32_t binning = (whole.size + greatest_size - 1) / greatest_size;
    const uint32_t size = whole.size / binning;
    std::vector<float> means(size_t{size} * size);
    const float share = 1 / static_cast<float>(binning * binning);
    for (size_t y = 0; y < size_t{size} * binning; ++y) {
        for (size_t x = 0; x < size_t{size} * binning; ++x)
            means[y / binning * size + x / binning] += share * whole.values[y * whole.size + x];
    }
    return {reconstruction.report, {whole.row, size, std::move(means)}, binning};
}

}  // namespace beambroker::tomography

#include "config/from_json.hpp"
#include "config/imaging_settings.hpp"
#include "config/json_values.hpp"
#include "core/space_group.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

std::map<std::string, Region> read_regions(const std::string& key, const json& named) {
    constexpr size_t most_regions = 256;
    constexpr size_t longest_name = 64;
    if (named.size() > most_regions) fail("{}: there may be at most {}, not {}", key, most_regions, named.size());
    std::map<std::string, Region> regions;
    for (const auto& [name, group] : named.items()) {
        if (name != safe_name(name) || name.size() > longest_name) {
            fail("{}: \"{}\" is not a name of 1 to {} letters, digits, '-' and '_'", key, printable(name),
                 longest_name);
        }
        Region& region = regions[name];
        read(group, "box_px", region.box_px);
        read(group, "circle_px", region.circle_px);
        read(group, "polygon_px", region.polygon_px);
        read(group, "q_inv_A", region.q_inv_A);
        read(group, "azimuth_deg", region.azimuth_deg);
        with_context(fmt::format("{}.{}", key, name), [&] { region.check(); });
    }
    return regions;
}

BinSettings read_binning(const json& group, const NamedFiles& files) {
    constexpr uint32_t most_cells = 65000;
    BinSettings bins;
    read(group, "bins", bins.bins);
    bins.unit = group.at("unit") == "q" ? RadialUnit::q : RadialUnit::two_theta;
    read(group, "q_min_inv_A", bins.q_min_inv_A);
    read(group, "q_max_inv_A", bins.q_max_inv_A);
    read(group, "two_theta_min_deg", bins.two_theta_min_deg);
    read(group, "two_theta_max_deg", bins.two_theta_max_deg);
    read(group, "sectors", bins.sectors);
    read(group, "polarization_factor", bins.polarization_factor);
    read(group, "solid_angle", bins.solid_angle);
    check_below("analysis.azint", "q_min_inv_A", bins.q_min_inv_A, "q_max_inv_A", bins.q_max_inv_A);
    check_below("analysis.azint", "two_theta_min_deg", bins.two_theta_min_deg, "two_theta_max_deg",
                bins.two_theta_max_deg);
    if ((bins.q_min_inv_A && bins.two_theta_min_deg) || (bins.q_max_inv_A && bins.two_theta_max_deg)) {
        fail("analysis.azint: give each end of the range either in q or in two-theta, not in both");
    }
    if (bins.bins * bins.sectors > most_cells) {
        fail("analysis.azint: {} sectors times {} bins is more than {}", bins.sectors, bins.bins, most_cells);
    }
    bins.dark = read_map("analysis.azint.dark_file", group.at("dark_file"), files);
    bins.flat = read_map("analysis.azint.flat_file", group.at("flat_file"), files);
    return bins;
}

ErrorModel read_error_model(const json& name) {
    if (name == "poisson") return ErrorModel::poisson;
    return name == "azimuthal" ? ErrorModel::azimuthal : ErrorModel::hybrid;
}

AzintSettings read_azint(const json& group, const NamedFiles& files) {
    AzintSettings azint{.binning = read_binning(group, files),
                        .error_model = read_error_model(group.at("error_model"))};
    read(group, "enabled", azint.enabled);
    const json& clip = group.at("clip");
    read(clip, "enabled", azint.clip.enabled);
    read(clip, "sigma", azint.clip.sigma);
    read(clip, "passes", azint.clip.passes);
    azint.clip.error_model = read_error_model(clip.at("error_model"));
    return azint;
}

SpotSettings read_spots(const json& group, bool indexing) {
    SpotSettings spots;
    read(group, "enabled", spots.enabled);
    spots.method = group.at("method") == "adaptive" ? SpotMethod::adaptive : SpotMethod::dispersion;
    const json& min_pixels = group.at("min_pixels");
    spots.min_pixels = min_pixels.is_null() ? SpotSettings::usual_min_pixels : min_pixels.get<uint32_t>();
    read(group, "max_pixels", spots.max_pixels);
    read(group, "d_min_A", spots.d_min_A);
    read(group, "d_max_A", spots.d_max_A);
    read(group, "window_px", spots.window_px);
    read(group, "sigma_background", spots.sigma_background);
    read(group, "sigma_strong", spots.sigma_strong);
    read(group, "ring_sigma", spots.ring_sigma);
    read(group, "false_pixel_rate", spots.false_pixel_rate);
    read(group, "count_threshold", spots.count_threshold);
    read(group, "gain", spots.gain);
    read(group, "max_strong_pixels", spots.max_strong_pixels);
    if (spots.min_pixels > spots.max_pixels) {
        fail("analysis.spots.min_pixels ({}) must not exceed max_pixels ({})", spots.min_pixels, spots.max_pixels);
    }
    check_below("analysis.spots", "d_min_A", spots.d_min_A, "d_max_A", spots.d_max_A);
    spots.choose_min_pixels = indexing && min_pixels.is_null();
    if (spots.choose_min_pixels) spots.min_pixels = 1;
    return spots;
}

FigureSettings read_figures(const json& analysis) {
    FigureSettings figures;
    read(analysis.at("background"), "d_min_A", figures.background_d_min_A);
    read(analysis.at("background"), "d_max_A", figures.background_d_max_A);
    check_below("analysis.background", "d_min_A", figures.background_d_min_A, "d_max_A", figures.background_d_max_A);
    read(analysis.at("ice"), "rings_d_A", figures.ice.rings_d_A);
    read(analysis.at("ice"), "half_width_inv_A", figures.ice.half_width_inv_A);
    read(analysis.at("ice"), "threshold", figures.ice.threshold);
    read(analysis.at("hit"), "min_spots", figures.hit_min_spots);
    read(analysis.at("overload"), "saturation_share", figures.saturation_share);
    read(analysis.at("overload"), "stray_pixels", figures.stray_pixels);
    return figures;
}

IndexSettings read_index(const json& group) {
    IndexSettings index;
    read(group, "enabled", index.enabled);
    read(group, "space_group", index.space_group);
    read(group, "length_tolerance", index.length_tolerance);
    read(group, "angle_tolerance_deg", index.angle_tolerance_deg);
    read(group, "index_tolerance", index.index_tolerance);
    read(group, "min_spots", index.min_spots);
    read(group, "min_share", index.min_share);
    read(group, "max_lattices", index.max_lattices);
    read(group, "max_cell_A", index.max_cell_A);
    read(group, "wedge_deg", index.wedge_deg);
    if (const json& cell = group.at("unit_cell"); !cell.is_null()) {
        const auto [a, b, c, alpha, beta, gamma] = cell.get<std::array<double, 6>>();
        index.unit_cell = {{a, b, c}, {alpha, beta, gamma}};
        // A cell that is not used is not judged.
        const auto defect = index.enabled ? index.unit_cell->defect() : std::nullopt;
        if (defect) fail("analysis.index.unit_cell: {}", *defect);
    }
    if (!index.enabled || !index.space_group) return index;
    if (!index.unit_cell) fail("analysis.index.space_group needs unit_cell, which tells its axes apart");
    index.centering = with_context("analysis.index.space_group", [&] {
        return check_space_group(printable(*index.space_group), index.unit_cell->numbers());
    });
    return index;
}

IntegrateSettings read_integrate(const json& group) {
    IntegrateSettings integrate;
    read(group, "enabled", integrate.enabled);
    read(group, "d_min_A", integrate.d_min_A);
    read(group, "radius_px", integrate.radius_px);
    read(group, "background_inner_px", integrate.background_inner_px);
    read(group, "background_outer_px", integrate.background_outer_px);
    if (group.at("radial_background") == "on") integrate.radial_background = RadialBackground::on;
    if (group.at("radial_background") == "auto") integrate.radial_background = RadialBackground::automatic;
    if (integrate.radius_px > integrate.background_inner_px) {
        fail("analysis.integrate.radius_px ({}) must not exceed background_inner_px ({})", integrate.radius_px,
             integrate.background_inner_px);
    }
    if (integrate.background_outer_px < integrate.background_inner_px + 1) {
        fail("analysis.integrate.background_outer_px ({}) must be at least 1 more than background_inner_px ({})",
             integrate.background_outer_px, integrate.background_inner_px);
    }
    return integrate;
}

VetoSettings read_veto(const json& group) {
    VetoSettings veto;
    if (group.at("mode") == "mark") veto.mode = VetoMode::mark;
    if (group.at("mode") == "drop") veto.mode = VetoMode::drop;
    read(group, "blank_share", veto.blank_share);
    read(group, "wait_s", veto.wait_s);
    return veto;
}

}  // namespace

PixelMapPtr read_map(const std::string& key, const json& source, const NamedFiles& files) {
    return source.is_null() ? nullptr : with_context(key, [&] { return files.map(source.get<std::string>()); });
}

MaskSettings read_mask(const json& group, const NamedFiles& files) {
    MaskSettings mask{.shapes = read_regions("mask.shapes", group.at("shapes"))};
    for (const json& source : group.at("files")) mask.files.push_back(read_map("mask.files", source, files));
    for (const json& run : group.at("runs")) {
        const auto [y, first, last] = run.get<std::array<uint32_t, 3>>();
        if (last < first) fail("mask.runs: {} is not [y, first x, last x]", run.dump());
        mask.runs.push_back({y, first, last - first + 1});
    }
    read(group, "runs_size_px", mask.runs_size_px);
    return mask;
}

AnalysisSettings read_analysis(const json& group, const NamedFiles& files) {
    AnalysisSettings analysis{.azint = read_azint(group.at("azint"), files),
                              .spots = read_spots(group.at("spots"), group.at("index").at("enabled")),
                              .rois = read_regions("analysis.rois", group.at("rois")),
                              .figures = read_figures(group),
                              .index = read_index(group.at("index")),
                              .integrate = read_integrate(group.at("integrate")),
                              .veto = read_veto(group.at("veto")),
                              .saxs = saxs::read_settings(group),
                              .imaging = std::make_shared<const ImagingSettings>(read_imaging(group, files))};
    read(group.at("grid"), "peak_share", analysis.grid.peak_share);
    read(group.at("grid"), "min_spots", analysis.grid.min_spots);
    read(group.at("statistics"), "enabled", analysis.statistics);
    read(group.at("beam"), "enabled", analysis.beam.enabled);
    read(group.at("beam"), "frames", analysis.beam.frames);
    if (analysis.spots.adaptive() && !analysis.clips_rings()) {
        fail("analysis.azint.bins ({}) may be at most {} with the adaptive spot finder, whose rings they are",
             analysis.azint.binning.bins, AnalysisSettings::most_rings);
    }
    return analysis;
}

}  // namespace beambroker

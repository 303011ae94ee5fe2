#include "analysis/azint/bin_map.hpp"

#include <algorithm>
#include <limits>

#include "analysis/azint/pixel_lists.hpp"
#include "analysis/azint/pixel_shares.hpp"
#include "analysis/azint/split_tiles.hpp"
#include "config/overrides.hpp"
#include "core/error.hpp"
#include "core/median.hpp"

namespace beambroker::azint {
namespace {

double q_of(double two_theta_deg, const Geometry& geometry) {
    return 2 * reciprocal_of(geometry.wavelength_A) * std::sin(radians(two_theta_deg) / 2);
}

double two_theta_of(double q_inv_A, const Geometry& geometry) {
    return degrees(2 * std::asin(std::min(q_inv_A / (2 * reciprocal_of(geometry.wavelength_A)), 1.0)));
}

double radial_position(const Ray& ray, RadialUnit unit) {
    return unit == RadialUnit::q ? ray.q_inv_A : degrees(ray.two_theta_rad());
}

/// On a plane, the angle is extreme only at the edges and where the line of the beam meets it.
RadialRange range_on_detector(const StageInputs& inputs, RadialUnit unit) {
    const Geometry& geometry = inputs.geometry;
    RadialRange range{std::numeric_limits<double>::max(), 0.0};
    for (const Panel& panel : geometry.placed_panels(inputs.width, inputs.height)) {
        const PixelWindow& window = panel.window;
        const auto include = [&](double x, double y) {
            const Ray ray = geometry.ray_to(std::floor(std::clamp<double>(x, window.x, window.right() - 1)) + 0.5,
                                            std::floor(std::clamp<double>(y, window.y, window.bottom() - 1)) + 0.5);
            const double position = radial_position(ray, unit);
            range = {std::min(range.from, position), std::max(range.to, position)};
        };
        for (uint32_t i = 0; i < std::max(window.width, window.height); ++i) {
            include(window.x + i, window.y);
            include(window.x + i, window.bottom());
            include(window.x, window.y + i);
            include(window.right(), window.y + i);
        }
        Geometry alone;
        alone.continue_panel(panel);
        const PixelPosition on_grid = alone.beam_center();
        const PixelPosition center = geometry.distortion.empty() ? on_grid : geometry.distortion.pixel_at(on_grid);
        for (int dy = -2; dy <= 2; ++dy) {
            for (int dx = -2; dx <= 2; ++dx) include(center.x + dx, center.y + dy);
        }
    }
    return range;
}

/// No pixel's solid angle is above this. On one panel that is 1, at the foot of its normal.
double greatest_solid_angle(const Geometry& geometry) {
    constexpr uint32_t steps = 32;
    constexpr double margin = 1.1;
    double greatest = 1;
    for (const Panel& panel : geometry.panels.list()) {
        const auto along = [](uint32_t first, uint32_t length, uint32_t step) {
            return first + 0.5 + (length - 1.0) * step / steps;
        };
        const PixelWindow& window = panel.window;
        for (uint32_t y = 0; y <= steps; ++y) {
            for (uint32_t x = 0; x <= steps; ++x) {
                const double own =
                    geometry.solid_angle(along(window.x, window.width, x), along(window.y, window.height, y));
                greatest = std::max(greatest, margin * own);
            }
        }
    }
    return greatest;
}

double polarization_along(Vec3 direction, std::optional<double> factor) {
    const auto [x, y, z] = direction;
    return factor ? 0.5 * (1 + z * z - *factor * (x * x - y * y)) : 1;
}

/// Weights are counted from the greatest, so one wild value would leave no bits for the others.
float highest_credible(const PixelMap& flat) {
    std::vector<float> positive;
    std::ranges::copy_if(flat.values, std::back_inserter(positive),
                         [](float value) { return value > 0 && std::isfinite(value); });
    if (positive.empty()) return 0;
    return std::min(1000 * median(positive), std::numeric_limits<float>::max());
}

}  // namespace

BinMap::Key BinMap::key_for(const StageInputs& inputs) {
    inputs.require_geometry();
    const BinSettings& settings = inputs.settings->analysis.get<SharedSettings>().azint.binning;
    for (const auto& [key, map] : {std::pair{"dark_file", settings.dark}, {"flat_file", settings.flat}}) {
        if (const auto reason = file_misfit(std::string{"analysis.azint."} + key, map, inputs.width, inputs.height))
            throw Withheld{*reason};
    }

    const bool in_q = settings.unit == RadialUnit::q;
    const auto limit = [&](std::optional<double> q, std::optional<double> two_theta, double otherwise) {
        if (q) return in_q ? *q : two_theta_of(*q, inputs.geometry);
        if (two_theta) return in_q ? q_of(*two_theta, inputs.geometry) : *two_theta;
        return otherwise;
    };
    const RadialRange covered = range_on_detector(inputs, settings.unit);
    RadialRange automatic = inputs.kept_range.value_or(covered);
    // The adaptive finder sees nothing outside the rings, so for it they follow the detector.
    const double slack = 0.01 * (automatic.to - automatic.from);
    const bool outgrown = covered.from < automatic.from - slack || covered.to > automatic.to + slack;
    if (outgrown && inputs.settings->analysis.get<SharedSettings>().spots.adaptive()) automatic = covered;
    const RadialRange range{limit(settings.q_min_inv_A, settings.two_theta_min_deg, automatic.from),
                            limit(settings.q_max_inv_A, settings.two_theta_max_deg, automatic.to)};
    if (!(range.from < range.to) || !std::isfinite(range.to)) {
        fail<Withheld>(
            "the detector covers {} from {:.4g} to {:.4g} {}, which leaves no range to bin; see "
            "analysis.azint.q_min_inv_A and q_max_inv_A",
            in_q ? "q" : "two-theta", covered.from, covered.to, in_q ? "1/A" : "degrees");
    }
    Key key{inputs.width, inputs.height, inputs.geometry, inputs.mask, settings, range};
    // The tables grow with it, by 2 bytes a pixel for each bin.
    constexpr double widest_split = 16;
    if (const double extent = settings.split == Split::none ? 0 : PixelShares::mean_extent(key);
        extent > widest_split) {
        fail<Withheld>("a pixel reaches across {:.0f} bins, and can be split among {}; lower analysis.azint.bins",
                       extent, widest_split);
    }
    return key;
}

double BinMap::Key::place_in_bins(const Ray& ray) const {
    // As in pyFAI, so that the same pixels share a bin: the last edge is moved out by the precision of a float.
    const double end = range.to * (1 + double{std::numeric_limits<float>::epsilon()});
    return (radial_position(ray, settings.unit) - range.from) / (end - range.from) * settings.bins;
}

std::vector<double> BinMap::middles() const {
    std::vector<double> middles(bins());
    const double step = (key_.range.to - key_.range.from) / bins();
    for (uint32_t bin = 0; bin < bins(); ++bin) middles[bin] = key_.range.from + (bin + 0.5) * step;
    return middles;
}

std::vector<double> BinMap::q_inv_A() const {
    std::vector<double> values = middles();
    if (key_.settings.unit == RadialUnit::q) return values;
    for (double& value : values) value = q_of(value, key_.geometry);
    return values;
}

std::vector<double> BinMap::azimuth_deg() const {
    std::vector<double> values(sectors());
    for (uint32_t sector = 0; sector < sectors(); ++sector) values[sector] = -180 + (sector + 0.5) * 360 / sectors();
    return values;
}

bool BinMap::usable(size_t pixel, float highest_flat) const {
    const BinSettings& settings = key_.settings;
    if (key_.mask && is_masked((*key_.mask)[pixel])) return false;
    if (settings.dark && !(std::abs(settings.dark->values[pixel]) <= TableView::largest_dark)) return false;
    return !settings.flat || (settings.flat->values[pixel] > 0 && settings.flat->values[pixel] <= highest_flat);
}

uint16_t BinMap::cell_of(const Ray& ray) const {
    const double place = key_.place_in_bins(ray);
    const bool in_range = place >= 0 && place < bins();  // which NaN is not
    if (!in_range) return no_cell;
    const auto bin = static_cast<uint32_t>(place);
    if (sectors() == 1) return static_cast<uint16_t>(bin);
    const double turn = ray.azimuth_rad() / (2 * std::numbers::pi) + 0.5;
    return static_cast<uint16_t>(std::min(static_cast<uint32_t>(turn * sectors()), sectors() - 1) * bins() + bin);
}

TableView BinMap::view_of(const Tables& tables) const {
    return {.bins = bins(),
            .cells = cells(),
            .cell = tables.cell.data(),
            .weight = tables.weight.data(),
            .dark = key_.settings.dark ? key_.settings.dark->values.data() : nullptr,
            .totals = tables.totals.data(),
            .weight_unit = tables.weight_unit,
            .has_flat = key_.settings.flat != nullptr};
}

BinMap::Tables BinMap::build() const {
    const size_t pixels = size_t{key_.width} * key_.height;
    const PixelMapPtr& flat = key_.settings.flat;
    const float highest_flat = flat ? highest_credible(*flat) : 0;
    double greatest = flat ? std::numeric_limits<float>::min() : 1;
    for (size_t pixel = 0; flat && pixel < pixels; ++pixel) {
        if (usable(pixel, highest_flat)) greatest = std::max<double>(greatest, flat->values[pixel]);
    }

    const Geometry& geometry = key_.geometry;
    const double widest = key_.settings.solid_angle ? greatest_solid_angle(geometry) : 1;
    greatest *= widest;

    Tables built{std::vector<uint16_t>(pixels, no_cell), std::vector<uint32_t>(pixels),
                 std::vector<uint64_t>(size_t{sum_count} * cells()), greatest / (1 << weight_bits)};
    const TableView view = view_of(built);
    const double distance_m = geometry.distance_m();
    const bool ends_on_the_plane = geometry.panels.empty() && geometry.parallax.use != Parallax::Use::all;
    const auto solid_angle = [&](const Ray& ray, uint32_t x, uint32_t y) {
        const double cosine = distance_m / ray.path_m;
        return ends_on_the_plane ? cosine * cosine * cosine : geometry.solid_angle(x + 0.5, y + 0.5);
    };
    for (uint32_t y = 0; y < key_.height; ++y) {
        for (uint32_t x = 0; x < key_.width; ++x) {
            const uint32_t pixel = y * key_.width + x;
            if (!usable(pixel, highest_flat)) continue;
            const Ray ray = geometry.ray_to(x + 0.5, y + 0.5);
            const uint16_t cell = cell_of(ray);
            // A pixel whose centre is outside the bins may still have a share in them.
            if (cell == no_cell && (key_.settings.split == Split::none || !std::isfinite(ray.q_inv_A))) continue;
            const double geometric = (key_.settings.solid_angle ? solid_angle(ray, x, y) : 1) *
                                     polarization_along(ray.direction, key_.settings.polarization_factor);
            const double weight = std::clamp(geometric, 0.0, widest) * (flat ? flat->values[pixel] : 1);
            built.cell[pixel] = cell;
            built.weight[pixel] = static_cast<uint32_t>(std::lround(weight / built.weight_unit));
            if (cell == no_cell) continue;
            view.lose(pixel, [&](Sum which, uint32_t value) { built.totals[which * view.cells + cell] += value; });
        }
    }
    return built;
}

const SplitTiles& BinMap::split_tiles(bool by_sector) const {
    return *split_tiles_.at(by_sector ? 1 : 0).get([&] {
        return std::make_shared<const SplitTiles>(*this, by_sector ? sectors() : 1);
    });
}

const PixelLists& BinMap::pixel_lists(bool by_sector, bool split) const {
    return *pixel_lists_.at((by_sector ? 2 : 0) + (split ? 1 : 0)).get([&] {
        return std::make_shared<const PixelLists>(*this, by_sector ? sectors() : 1,
                                                  split ? key_.settings.split : Split::none);
    });
}

TableView BinMap::on_host() const {
    return view_of(tables_.get([&] { return build(); }));
}

}  // namespace beambroker::azint

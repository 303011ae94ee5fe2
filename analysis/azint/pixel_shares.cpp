#include "analysis/azint/pixel_shares.hpp"

#include <algorithm>

namespace beambroker::azint {
namespace {

/// The part of a polygon where `height` is not below 0.
template <class Polygon, class Height>
void clip(const Polygon& polygon, const Height& height, Polygon& part) {
    part.clear();
    for (size_t i = 0; i < polygon.size(); ++i) {
        const auto& from = polygon[i];
        const auto& to = polygon[(i + 1) % polygon.size()];
        const double here = height(from);
        const double there = height(to);
        if (here >= 0) part.push_back(from);
        if ((here < 0) == (there < 0)) continue;
        const double way = here / (here - there);
        part.push_back({from.radial + way * (to.radial - from.radial), from.turn + way * (to.turn - from.turn)});
    }
}

/// Of the part of a polygon below that radius. Its sign is that of the polygon's sense.
template <class Polygon>
double area_below(const Polygon& polygon, double radial) {
    double area = 0;
    const auto* from = &polygon.back();
    for (const auto& to : polygon) {
        const double start = std::min(from->radial, radial);
        const double end = std::min(to.radial, radial);
        if (start != end) {
            const double slope = (to.turn - from->turn) / (to.radial - from->radial);
            area += (end - start) * (from->turn - polygon.front().turn + slope * ((start + end) / 2 - from->radial));
        }
        from = &to;
    }
    return area;
}

int64_t index_at(double place) {
    return static_cast<int64_t>(std::floor(std::clamp(place, -1e9, 1e9)));
}

}  // namespace

PixelShares::Place PixelShares::place_at(double x_px, double y_px) const {
    const Ray ray = key_.geometry.ray_to(x_px, y_px);
    const bool needs_turn = sectors_ > 1 || split_ == Split::full;
    return {key_.place_in_bins(ray), needs_turn ? (ray.azimuth_rad() / (2 * std::numbers::pi) + 0.5) * sectors_ : 0};
}

std::array<PixelShares::Place, 4> PixelShares::corners_of(uint32_t x, uint32_t y, const Place& centre) {
    // The very corner of a panel's last pixel belongs to the next panel.
    const bool joined = key_.geometry.panels.empty();
    const double side = joined ? 1 : 1 - 1e-6;
    const bool follows = joined && next_ == std::array{x, y};
    const std::array left = follows ? right_corners_ : std::array{place_at(x, y), place_at(x, y + side)};
    right_corners_ = {place_at(x + side, y), place_at(x + side, y + side)};
    next_ = {x + 1, y};
    std::array corners{left[0], right_corners_[0], right_corners_[1], left[1]};
    for (Place& corner : corners) {
        if (std::abs(corner.turn - centre.turn) > sectors_ / 2.0)
            corner.turn -= std::copysign(sectors_, corner.turn - centre.turn);
    }
    return corners;
}

// Rounding the running total keeps the parts' sum whole.
void PixelShares::add(int64_t bin, int64_t sector, double share) {
    const auto rounded = [](double total) {
        return (static_cast<uint32_t>(std::min(total, 1.0) * 2 * Share::whole) + 1) / 2;
    };
    const uint32_t before = rounded(given_);
    given_ += std::max(share, 0.0);
    const uint32_t part = rounded(given_) - before;
    const int64_t bins = key_.settings.bins;
    if (part == 0 || bin < 0 || bin >= bins) return;
    const auto cell = static_cast<uint32_t>((sector % sectors_ + sectors_) % sectors_ * bins + bin);
    const auto later = std::ranges::lower_bound(shares_, cell, {}, &Share::cell);
    if (later != shares_.end() && later->cell == cell) {
        later->part += part;
    } else {
        shares_.insert(later, {cell, part});
    }
}

void PixelShares::spread_box(Place least, Place greatest) {
    const auto share_in = [](int64_t index, double from, double to) {
        const auto start = static_cast<double>(index);
        return to > from ? (std::min(to, start + 1) - std::max(from, start)) / (to - from) : 1;
    };
    const int64_t last_bin = std::min<int64_t>(index_at(greatest.radial), key_.settings.bins - 1);
    const int64_t last_sector = sectors_ > 1 ? index_at(greatest.turn) : 0;
    for (int64_t sector = sectors_ > 1 ? index_at(least.turn) : 0; sector <= last_sector; ++sector) {
        const double of_sector = sectors_ > 1 ? share_in(sector, least.turn, greatest.turn) : 1;
        for (int64_t bin = std::max<int64_t>(index_at(least.radial), 0); bin <= last_bin; ++bin)
            add(bin, sector, of_sector * share_in(bin, least.radial, greatest.radial));
    }
}

void PixelShares::spread_polygon(const std::array<Place, 4>& corners) {
    polygon_.assign(corners.begin(), corners.end());
    const auto [innermost, outermost] = std::ranges::minmax(corners, {}, &Place::radial);
    const auto [first, last] = std::ranges::minmax(corners, {}, &Place::turn);
    const double area = area_below(polygon_, outermost.radial);
    if (area == 0) return spread_box({innermost.radial, first.turn}, {outermost.radial, last.turn});
    const int64_t first_sector = sectors_ > 1 ? index_at(first.turn) : 0;
    const int64_t last_sector = sectors_ > 1 ? index_at(last.turn) : 0;
    const int64_t first_bin = std::max<int64_t>(index_at(innermost.radial), 0);
    const int64_t last_bin = std::min<int64_t>(index_at(outermost.radial), key_.settings.bins - 1);
    for (int64_t sector = first_sector; sector <= last_sector; ++sector) {
        if (first_sector < last_sector) {
            const auto start = static_cast<double>(sector);
            clip(polygon_, [&](const Place& at) { return at.turn - start; }, scratch_);
            clip(scratch_, [&](const Place& at) { return start + 1 - at.turn; }, strip_);
        }
        const Polygon& part = first_sector < last_sector ? strip_ : polygon_;
        if (part.empty()) continue;
        double below = area_below(part, static_cast<double>(first_bin));
        for (int64_t bin = first_bin; bin <= last_bin; ++bin) {
            const double before = std::exchange(below, area_below(part, static_cast<double>(bin + 1)));
            add(bin, sector, (below - before) / area);
        }
    }
}

const std::vector<Share>& PixelShares::of(uint32_t x, uint32_t y) {
    shares_.clear();
    given_ = 0;
    const Place centre = place_at(x + 0.5, y + 0.5);
    if (!std::isfinite(centre.radial)) return shares_;
    if (split_ == Split::none) {
        add(index_at(centre.radial), std::min<int64_t>(index_at(centre.turn), sectors_ - 1), 1);
        return shares_;
    }
    const std::array corners = corners_of(x, y, centre);
    Place reach{};
    for (const Place& corner : corners) {
        reach = {std::max(reach.radial, std::abs(corner.radial - centre.radial)),
                 std::max(reach.turn, std::abs(corner.turn - centre.turn))};
    }
    const double at_beam = key_.place_in_bins({{0, 0, 1}, 1, 0});
    const auto [first, last] = std::ranges::minmax(corners, {}, &Place::turn);
    if (last.turn - first.turn > 0.499 * sectors_) {
        // It has the beam, so it lies in every direction.
        spread_box({at_beam, 0}, {centre.radial + reach.radial, 1.0 * sectors_});
    } else if (split_ == Split::bbox) {
        spread_box({std::max(centre.radial - reach.radial, at_beam), centre.turn - reach.turn},
                   {centre.radial + reach.radial, centre.turn + reach.turn});
    } else {
        spread_polygon(corners);
    }
    return shares_;
}

double PixelShares::mean_extent(const BinMap::Key& key) {
    constexpr uint32_t steps = 24;
    PixelShares shares{key, 1, Split::bbox};
    double extents = 0;
    for (uint32_t i = 0; i < steps * steps; ++i) {
        const uint32_t x = (2 * (i % steps) + 1) * key.width / (2 * steps);
        const uint32_t y = (2 * (i / steps) + 1) * key.height / (2 * steps);
        const auto [inner, outer] = std::ranges::minmax(shares.corners_of(x, y, {}), {}, &Place::radial);
        if (std::isfinite(outer.radial - inner.radial)) extents += outer.radial - inner.radial;
    }
    return extents / (steps * steps);
}

}  // namespace beambroker::azint

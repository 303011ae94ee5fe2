#include "config/region.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace beambroker {
namespace {

/// Where a row's line of centres is inside a shape: from each even entry up to the next.
using Crossings = std::vector<double>;

Crossings cross_polygon(const std::vector<std::array<double, 2>>& corners, double y) {
    Crossings crossings;
    for (size_t i = 0; i < corners.size(); ++i) {
        const auto [x0, y0] = corners[i];
        const auto [x1, y1] = corners[(i + 1) % corners.size()];
        if ((y0 <= y) != (y1 <= y)) crossings.push_back(x0 + (y - y0) / (y1 - y0) * (x1 - x0));
    }
    std::ranges::sort(crossings);
    return crossings;
}

Crossings cross_shapes(const Region& region, double y, double width) {
    double from = 0;
    double to = width;
    if (const auto& box = region.box_px) {
        if (y < (*box)[1] || y >= (*box)[3]) return {};
        from = std::max(from, (*box)[0]);
        to = std::min(to, (*box)[2]);
    }
    if (region.circle_px) {
        const auto [center_x, center_y, radius] = *region.circle_px;
        if (std::abs(y - center_y) > radius) return {};
        const double reach = std::sqrt(radius * radius - (y - center_y) * (y - center_y));
        from = std::max(from, center_x - reach);
        to = std::min(to, center_x + reach + 1e-9);  // the rim belongs to it on both sides
    }
    if (from >= to) return {};
    Crossings crossings = region.polygon_px ? cross_polygon(*region.polygon_px, y) : Crossings{from, to};
    for (double& x : crossings) x = std::clamp(x, from, to);
    return crossings;
}

/// The angles of one row's pixels, each worked out when it is first asked for.
class RowAngles {
public:
    RowAngles(const Geometry& geometry, uint32_t y, uint32_t width) : geometry_{geometry}, y_{y + 0.5}, width_{width} {}

    bool in_ranges(const Region& region, uint32_t x) {
        if (q_inv_A_.empty()) {
            for (uint32_t i = 0; i < width_; ++i) q_inv_A_.push_back(geometry_.ray_to(i + 0.5, y_).q_inv_A);
            azimuth_deg_.resize(width_);
        }
        if (const auto& q = region.q_inv_A; q && (q_inv_A_[x] < (*q)[0] || q_inv_A_[x] >= (*q)[1])) return false;
        if (!region.azimuth_deg) return true;
        if (!azimuth_deg_[x]) azimuth_deg_[x] = degrees(geometry_.ray_to(x + 0.5, y_).azimuth_rad());
        const auto [from, to] = *region.azimuth_deg;
        const auto turn = [](double angle_deg) { return angle_deg - 360 * std::floor(angle_deg / 360); };
        return to - from >= 360 || turn(*azimuth_deg_[x] - from) < turn(to - from);
    }

private:
    const Geometry& geometry_;
    double y_;
    uint32_t width_;
    std::vector<double> q_inv_A_;
    std::vector<std::optional<double>> azimuth_deg_;
};

void add_row(const Region& region, uint32_t y, uint32_t width, RowAngles& angles, std::vector<Run>& found) {
    const auto add = [&](const Run& run) {
        const bool joins = !found.empty() && found.back().y == run.y && found.back().x + found.back().length == run.x;
        if (joins) found.back().length += run.length;
        if (!joins && run.length > 0) found.push_back(run);
    };
    const Crossings crossings = cross_shapes(region, y + 0.5, width);
    for (size_t i = 0; i + 1 < crossings.size(); i += 2) {
        const auto first = static_cast<uint32_t>(std::ceil(crossings[i] - 0.5));
        const auto end = static_cast<uint32_t>(std::ceil(crossings[i + 1] - 0.5));
        if (!region.needs_geometry()) add({y, first, end - first});
        for (uint32_t x = first; region.needs_geometry() && x < end; ++x) {
            if (angles.in_ranges(region, x)) add({y, x, 1});
        }
    }
}

}  // namespace

void Region::check() const {
    if (*this == Region{}) fail("give it a shape, such as {{\"box_px\": [0, 0, 100, 50]}}, or null to remove it");
    if (box_px && ((*box_px)[0] >= (*box_px)[2] || (*box_px)[1] >= (*box_px)[3])) {
        fail("box_px is [x_from, y_from, x_to, y_to], with each \"to\" above its \"from\"");
    }
    if (circle_px && (*circle_px)[2] <= 0) fail("circle_px is [x, y, radius], with a radius above 0");
    if (q_inv_A && (*q_inv_A)[0] >= (*q_inv_A)[1]) fail("q_inv_A is [from, to], with \"to\" above \"from\"");
    if (azimuth_deg && (*azimuth_deg)[0] == (*azimuth_deg)[1]) fail("azimuth_deg is [from, to], which must differ");
}

std::vector<Run> Region::runs(uint32_t width, uint32_t height, const Geometry& geometry) const {
    return std::move(runs_of({*this}, width, height, geometry).front());
}

std::vector<std::vector<Run>> runs_of(const std::vector<Region>& regions, uint32_t width, uint32_t height,
                                      const Geometry& geometry) {
    std::vector<std::vector<Run>> found(regions.size());
    for (uint32_t y = 0; y < height; ++y) {
        RowAngles angles{geometry, y, width};
        for (size_t i = 0; i < regions.size(); ++i) add_row(regions[i], y, width, angles, found[i]);
    }
    return found;
}

}  // namespace beambroker

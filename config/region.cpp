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

bool in_ranges(const Region& region, const Geometry& geometry, uint32_t x, uint32_t y) {
    const Ray ray = geometry.ray_to(x + 0.5, y + 0.5);
    if (const auto& q = region.q_inv_A; q && (ray.q_inv_A < (*q)[0] || ray.q_inv_A >= (*q)[1])) return false;
    if (!region.azimuth_deg) return true;
    const auto [from, to] = *region.azimuth_deg;
    const auto turn = [](double angle_deg) { return angle_deg - 360 * std::floor(angle_deg / 360); };
    return to - from >= 360 || turn(degrees(ray.azimuth_rad()) - from) < turn(to - from);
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
    std::vector<Run> found;
    const auto add = [&](const Run& run) {
        const bool joins = !found.empty() && found.back().y == run.y && found.back().x + found.back().length == run.x;
        if (joins) found.back().length += run.length;
        if (!joins && run.length > 0) found.push_back(run);
    };
    for (uint32_t y = 0; y < height; ++y) {
        const Crossings crossings = cross_shapes(*this, y + 0.5, width);
        for (size_t i = 0; i + 1 < crossings.size(); i += 2) {
            const auto first = static_cast<uint32_t>(std::ceil(crossings[i] - 0.5));
            const auto end = static_cast<uint32_t>(std::ceil(crossings[i + 1] - 0.5));
            if (!needs_geometry()) add({y, first, end - first});
            for (uint32_t x = first; needs_geometry() && x < end; ++x) {
                if (in_ranges(*this, geometry, x, y)) add({y, x, 1});
            }
        }
    }
    return found;
}

}  // namespace beambroker

#include "analysis/beam/flat_view.hpp"

#include <algorithm>

namespace beambroker::beam {

FlatView::FlatView(Geometry geometry, uint32_t width, uint32_t height) : geometry_{std::move(geometry)} {
    const PixelPosition center = geometry_.beam_center();
    const double distance_m = std::abs((geometry_.corner_m + center.x * geometry_.pixel_x_m * geometry_.fast +
                                        center.y * geometry_.pixel_y_m * geometry_.slow)
                                           .z);
    screen_.pixel_x_m = screen_.pixel_y_m = geometry_.pixel_x_m;
    screen_.place({}, distance_m);

    // Its size is that of the panels' corners, but no more than four times the array's.
    const double reach_px = std::min(distance_m / screen_.pixel_x_m, 2 * std::sqrt(1.0 * width * height));
    PixelPosition least{reach_px, reach_px};
    PixelPosition most{-reach_px, -reach_px};
    for (const Panel& panel : geometry_.placed_panels(width, height)) {
        for (const double x : {panel.window.x + 0.5, panel.window.right() - 0.5}) {
            for (const double y : {panel.window.y + 0.5, panel.window.bottom() - 0.5}) {
                const std::optional<PixelPosition> at = place_of(x, y);
                if (!at) continue;
                least = {std::min(least.x, at->x), std::min(least.y, at->y)};
                most = {std::max(most.x, at->x), std::max(most.y, at->y)};
            }
        }
    }
    least = {std::max(least.x, -reach_px) - 0.5, std::max(least.y, -reach_px) - 0.5};
    width_ = static_cast<uint32_t>(std::max(std::min(most.x, reach_px) - least.x, 0.0)) + 1;
    height_ = static_cast<uint32_t>(std::max(std::min(most.y, reach_px) - least.y, 0.0)) + 1;
    screen_.place({-least.x, -least.y}, distance_m);
}

std::optional<PixelPosition> FlatView::place_of(double x_px, double y_px) const {
    const Vec3 position = geometry_.position_m(x_px, y_px);
    if (!(position.z > 0)) return std::nullopt;
    const Vec3 from_corner = (screen_.corner_m.z / position.z) * position - screen_.corner_m;
    return PixelPosition{dot(from_corner, screen_.fast) / screen_.pixel_x_m,
                         dot(from_corner, screen_.slow) / screen_.pixel_y_m};
}

std::optional<size_t> FlatView::pixel_for(uint32_t x, uint32_t y) const {
    const std::optional<PixelPosition> at = place_of(x + 0.5, y + 0.5);
    if (!at || !(at->x >= 0 && at->x < width_ && at->y >= 0 && at->y < height_)) return std::nullopt;
    return static_cast<size_t>(at->y) * width_ + static_cast<size_t>(at->x);
}

Sums FlatView::of(const Sums& sums) const {
    Sums flat{width_, height_, sums.frames, std::vector<PixelSums>(size_t{width_} * height_)};
    for (uint32_t y = 0; y < sums.height; ++y) {
        for (uint32_t x = 0; x < sums.width; ++x) {
            PixelSums own = sums.pixels[size_t{y} * sums.width + x];
            const std::optional<size_t> pixel = own.valid > 0 ? pixel_for(x, y) : std::nullopt;
            if (!pixel) continue;
            // A panel that is nearer, or faces the sample better, counts more.
            const double cosine = unit(geometry_.position_m(x + 0.5, y + 0.5)).z;
            const double as_on_screen = cosine * cosine * cosine / geometry_.solid_angle(x + 0.5, y + 0.5);
            own.counts = std::llround(static_cast<double>(own.counts) * as_on_screen);
            flat.pixels[*pixel] += own;
        }
    }
    return flat;
}

PixelPosition FlatView::beam_center(PixelPosition on_screen) const {
    const Vec3 off_m = screen_.position_m(on_screen.x, on_screen.y);
    Geometry moved = geometry_;
    moved.corner_m = moved.corner_m - Vec3{off_m.x, off_m.y, 0};
    return moved.beam_center();
}

}  // namespace beambroker::beam

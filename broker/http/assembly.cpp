#include "broker/http/assembly.hpp"

#include <algorithm>

namespace beambroker::http {
namespace {

struct Bounds {
    PixelPosition least{HUGE_VAL, HUGE_VAL};
    PixelPosition most{-HUGE_VAL, -HUGE_VAL};

    void add(const Assembly::Piece& piece) {
        for (const uint32_t x : {piece.window.x, piece.window.right()}) {
            for (const uint32_t y : {piece.window.y, piece.window.bottom()}) {
                const PixelPosition corner = piece.in_picture(x, y);
                least = {std::min(least.x, corner.x), std::min(least.y, corner.y)};
                most = {std::max(most.x, corner.x), std::max(most.y, corner.y)};
            }
        }
    }
};

}  // namespace

PixelPosition Assembly::Piece::in_picture(double x_px, double y_px) const {
    const double across = x_px - window.x;
    const double down = y_px - window.y;
    return {origin.x + across * per_column.x + down * per_row.x, origin.y + across * per_column.y + down * per_row.y};
}

PixelPosition Assembly::Piece::in_array(double x, double y) const {
    const double area = per_column.x * per_row.y - per_column.y * per_row.x;
    return {window.x + ((x - origin.x) * per_row.y - (y - origin.y) * per_row.x) / area,
            window.y + ((y - origin.y) * per_column.x - (x - origin.x) * per_column.y) / area};
}

Assembly::Assembly(const SeriesHeader& header) : width_{header.width}, height_{header.height} {
    const Geometry& geometry = header.geometry;
    const auto seen = [&](Vec3 vector_m) {
        return PixelPosition{-vector_m.x / geometry.pixel_x_m, -vector_m.y / geometry.pixel_x_m};
    };
    Bounds bounds;
    bool faces_the_beam = true;
    for (const Panel& panel : geometry.panels.list()) {
        bounds.add(
            pieces_.emplace_back(Piece{panel.window, seen(panel.origin_m), seen(panel.fast_m), seen(panel.slow_m)}));
        faces_the_beam = faces_the_beam && std::abs(panel.normal().z) > 0.7;
    }
    const double width = std::ceil(bounds.most.x - bounds.least.x - 1e-6);
    const double height = std::ceil(bounds.most.y - bounds.least.y - 1e-6);
    const bool is_compact =
        std::max(width, height) <= max_image_side && width * height <= 4 * static_cast<double>(header.pixel_count());
    is_the_array_ = pieces_.empty() || !faces_the_beam || !is_compact;
    for (Piece& piece : pieces_) {
        piece.origin = {piece.origin.x - bounds.least.x, piece.origin.y - bounds.least.y};
        if (is_the_array_) piece = {piece.window, {1.0 * piece.window.x, 1.0 * piece.window.y}};
    }
    if (is_the_array_) return;
    width_ = static_cast<uint32_t>(std::max(width, 1.0));
    height_ = static_cast<uint32_t>(std::max(height, 1.0));
}

std::vector<uint32_t> Assembly::sources(uint32_t array_width) const {
    std::vector<uint32_t> all(size_t{width_} * height_, nothing);
    for (const Piece& piece : pieces_) {
        Bounds bounds;
        bounds.add(piece);
        for (auto y = static_cast<uint32_t>(std::max(bounds.least.y, 0.0)); y < height_ && y < bounds.most.y; ++y) {
            for (auto x = static_cast<uint32_t>(std::max(bounds.least.x, 0.0)); x < width_ && x < bounds.most.x; ++x) {
                const PixelPosition at = piece.in_array(x + 0.5, y + 0.5);
                if (at.x >= piece.window.x && at.x < piece.window.right() && at.y >= piece.window.y &&
                    at.y < piece.window.bottom())
                    all[size_t{y} * width_ + x] =
                        static_cast<uint32_t>(at.y) * array_width + static_cast<uint32_t>(at.x);
            }
        }
    }
    return all;
}

}  // namespace beambroker::http

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/vectors.hpp"

namespace beambroker {

/// A rectangle of the array.
struct PixelWindow {
    uint32_t x = 0;
    uint32_t y = 0;
    uint32_t width = 0;
    uint32_t height = 0;

    constexpr uint32_t right() const { return x + width; }
    constexpr uint32_t bottom() const { return y + height; }
    constexpr bool contains(uint32_t column, uint32_t row) const { return column - x < width && row - y < height; }

    bool operator==(const PixelWindow&) const = default;
};

/// A flat piece of a detector, whose pixels are a window of the array.
struct Panel {
    PixelWindow window;
    Vec3 origin_m;  ///< the outer corner of its first pixel
    Vec3 fast_m;    ///< from one column to the next
    Vec3 slow_m;    ///< from one row to the next

    /// For a position in the array, which need not lie in the window.
    constexpr Vec3 position_m(double x_px, double y_px) const {
        return origin_m + (x_px - window.x) * fast_m + (y_px - window.y) * slow_m;
    }
    constexpr Vec3 middle_m() const {
        return position_m(window.x + window.width / 2.0, window.y + window.height / 2.0);
    }
    Vec3 normal() const { return unit(cross(fast_m, slow_m)); }

    bool operator==(const Panel&) const = default;
};

/// Finds a pixel's panel, on either processor. The panels' edges cut the array into strips both ways, and each
/// rectangle between them lies on one panel or on none.
struct PanelMap {
    static constexpr uint16_t no_panel = 0xFFFF;

    const Panel* panels = nullptr;    ///< null if one panel fills the array
    const uint16_t* table = nullptr;  ///< each column's strip, each row's strip, and then each rectangle's panel
    uint32_t width = 0;               ///< as far as the panels reach
    uint32_t height = 0;
    uint32_t strips_across = 0;

    /// Or null.
    constexpr const Panel* at(uint32_t x, uint32_t y) const {
        if (x >= width || y >= height) return nullptr;
        const uint16_t index = table[width + height + table[width + y] * strips_across + table[x]];
        return index == no_panel ? nullptr : panels + index;
    }

    /// That of the pixel's panel, or else the whole image.
    constexpr PixelWindow window_at(uint32_t x, uint32_t y, uint32_t image_width, uint32_t image_height) const {
        const Panel* const panel = at(x, y);
        return panel != nullptr ? panel->window : PixelWindow{0, 0, image_width, image_height};
    }
};

/// A list of flat panels. It is immutable, and copies share it.
class Detector {
public:
    static constexpr size_t most_panels = 1024;

    Detector() = default;
    /// Throws, with their names, if a panel has no extent or two windows overlap.
    Detector(std::vector<Panel> panels, std::vector<std::string> names);

    bool empty() const { return !parts_; }
    std::span<const Panel> list() const {
        return parts_ ? std::span<const Panel>{parts_->panels} : std::span<const Panel>{};
    }
    std::vector<std::string> names() const { return parts_ ? parts_->names : std::vector<std::string>{}; }
    const std::string& name(size_t index) const { return parts_->names.at(index); }
    PanelMap map() const { return parts_ ? parts_->map : PanelMap{}; }
    /// What the map's `table` points to.
    std::span<const uint16_t> table() const {
        return parts_ ? std::span<const uint16_t>{parts_->table} : std::span<const uint16_t>{};
    }
    /// The panel that has this position, or whose far edge it is on; or null.
    const Panel* at(double x_px, double y_px) const;

    bool operator==(const Detector& other) const;

    // For core/serial.hpp.
    template <class Archive>
    void save(Archive& archive) const {
        archive(parts_ ? parts_->panels : std::vector<Panel>{}, names());
    }
    template <class Archive>
    void load(Archive& archive) {
        std::vector<Panel> panels;
        std::vector<std::string> their_names;
        archive(panels, their_names);
        *this = {std::move(panels), std::move(their_names)};
    }

private:
    struct Parts {
        std::vector<Panel> panels;
        std::vector<std::string> names;
        std::vector<uint16_t> table;
        PanelMap map;
    };

    std::shared_ptr<const Parts> parts_;
};

}  // namespace beambroker

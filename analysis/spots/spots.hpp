#pragma once

#include <span>

#include "analysis/panels/panel_table.hpp"
#include "analysis/settings.hpp"
#include "analysis/spots/panel_borders.hpp"
#include "analysis/stage.hpp"

namespace beambroker {

/// Sums over a set of strong pixels, whose values are all positive. The limits on image side and spot size keep a
/// reported spot's sums below 2^64.
struct SpotSums {
    uint64_t counts;
    uint64_t counts_times_x;
    uint64_t counts_times_y;
    uint32_t pixels;
    uint32_t first_pixel;  ///< the lowest index in the image, by which spots are ordered
    uint32_t brightest;    ///< just above the valid range if one of them borders a saturated pixel

    /// The first pixel's centre is 0.
    float x_px() const { return static_cast<float>(static_cast<double>(counts_times_x) / static_cast<double>(counts)); }
    float y_px() const { return static_cast<float>(static_cast<double>(counts_times_y) / static_cast<double>(counts)); }

    template <class Bits>
    BB_HOST_DEVICE static SpotSums of_pixel(const Image& image, const PanelMap& panels, uint32_t x, uint32_t y) {
        const PixelWindow window = panels.window_at(x, y, image.width, image.height);
        const uint32_t pixel = y * image.width + x;
        const Bits* own = image.as<Bits>() + pixel;
        const auto saturated = [&](Bits bits) {
            return image.range.value(bits) > image.range.high && bits != static_cast<Bits>(image.range.blank);
        };
        const bool borders = (x > window.x && saturated(*(own - 1))) || (x + 1 < window.right() && saturated(own[1])) ||
                             (y > window.y && saturated(*(own - image.width))) ||
                             (y + 1 < window.bottom() && saturated(own[image.width]));
        const uint64_t value = *own;
        return {value, value * x, value * y, 1, pixel, static_cast<uint32_t>(borders ? image.range.high + 1 : *own)};
    }
};

/// The columns that list a frame's spots.
class SpotColumns {
public:
    /// Declares them, unless the layout has them already.
    explicit SpotColumns(ResultLayout& layout);

    void report(std::span<const SpotSums> spots, uint32_t min_pixels, FrameResult& result) const;

private:
    ColumnId count_ = 0, x_ = 0, y_ = 0, intensity_ = 0, brightest_ = 0, size_ = 0;
};

/// Finds spots: 4-connected groups of pixels on one panel that stand out from the window round them, or from their
/// ring.
class SpotStage {
public:
    static constexpr const char* name = "spots";
    static constexpr const char* title = "spot finding";
    static constexpr bool needs_blanked_pixels = true;
    static bool wanted(const Settings& settings) { return settings.analysis.get<SharedSettings>().spots.enabled; }

    explicit SpotStage(const StageSetup& setup);

    std::unique_ptr<Engine> cpu_engine() const;
    std::unique_ptr<Engine> gpu_engine(const gpu::Stream& stream) const;

    const SpotSettings& settings() const { return settings_; }
    /// Sorts `spots`, which are those within the size limits, and none if there are too many strong pixels.
    void report(std::span<SpotSums> spots, uint32_t strong_pixels, FrameWork& work) const;

private:
    SpotSettings settings_;
    uint32_t width_;
    uint32_t height_;
    std::shared_ptr<const ResolutionMask> limits_;  // null if there are none
    std::shared_ptr<const PanelTable> panels_;
    std::shared_ptr<const PanelBorders> borders_;  // null unless windows slide over several panels
    std::optional<SpotColumns> columns_;
    ColumnId strong_ = 0, overflow_ = 0;
};

}  // namespace beambroker

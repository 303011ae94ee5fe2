#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "analysis/spots/dispersion_simd.hpp"
#include "analysis/spots/low_counts_simd.hpp"
#include "analysis/spots/ring_test_simd.hpp"
#include "analysis/spots/spots.hpp"

namespace beambroker {
namespace {

class CpuEngine final : public Engine {
public:
    CpuEngine(const SpotStage& stage, uint32_t width, const uint32_t* limits, const PanelMap& panels,
              const PanelBorders::View& borders)
        : stage_{stage},
          settings_{stage.settings()},
          width_{width},
          limits_{borders.inner_limits != nullptr ? borders.inner_limits : limits},
          panels_{panels},
          borders_{borders},
          windows_{width, settings_.window_px},
          low_counts_{width, settings_} {
        strong_.reserve(settings_.max_strong_pixels);
        parent_.reserve(settings_.max_strong_pixels);
    }

    void run(FrameWork& work) override {
        const Image& image = work.image;
        strong_.clear();
        strong_count_ = 0;
        with_pixel_bits(image.type, [&]<class Bits>(Bits) {
            if (settings_.adaptive()) {
                find_above_rings<Bits>(image, work.thresholds);
            } else {
                find_by_dispersion<Bits>({settings_, image});
                find_at_borders<Bits>({settings_, image});
            }
        });
        if (strong_count_ > settings_.max_strong_pixels) strong_.clear();
        join_neighbours(image);
        sum_spots();
    }

    void collect(FrameWork& work) override { stage_.report(strong_, strong_count_, work); }

private:
    /// Each pixel that the screen for low counts lets through has its window added up. Where that would take longer
    /// than the exact screen does, that one takes over for some rows.
    template <class Bits>
    void find_by_dispersion(const Dispersion test) {
        constexpr int rows_until_next_try = 192;
        const Image& image = test.image();
        const auto height = static_cast<int>(image.height);
        size_t recent_columns = 0;  // about those of the last eight rows
        windows_.forget();
        int low_counts_from = image.range.low >= 0 ? 0 : height;
        for (int y = 0; y < height; ++y) {
            const auto decide = [&](uint32_t x, WindowSums window) {
                if (test.is_strong<Bits>(window, static_cast<int>(x), y))
                    keep<Bits>(image, x, static_cast<uint32_t>(y));
            };
            if (y >= low_counts_from) {
                const std::span<const uint32_t> columns = low_counts_.screen(image, y);
                recent_columns += columns.size() - recent_columns / 8;
                if (recent_columns <= 64 + width_ / 24) {
                    for (const uint32_t x : columns) decide(x, test.unknown_sums());
                    continue;
                }
                low_counts_from = y + rows_until_next_try;
                recent_columns = 0;
            }
            for (const auto& [x, window] : windows_.screen(test, y)) decide(x, window);
        }
    }

    template <class Bits>
    void find_at_borders(const Dispersion test) {
        if (borders_.count == 0) return;
        for (const uint32_t pixel : std::span{borders_.pixels, borders_.count}) {
            const uint32_t x = pixel % width_;
            const uint32_t y = pixel / width_;
            if (test.is_strong_within<Bits>(panels_.at(x, y)->window, x, y)) list<Bits>(test.image(), x, y);
        }
        std::ranges::sort(strong_, {}, &SpotSums::first_pixel);
    }

    template <class Bits>
    void find_above_rings(const Image& image, const RingThresholds& thresholds) {
        if (!rings_) rings_.emplace(image.width, image.height, thresholds.cell);
        rings_->use(thresholds);
        for (uint32_t y = 0; y < image.height; ++y) {
            for (const uint32_t x : rings_->strong_columns(image, y)) keep<Bits>(image, x, y);
        }
    }

    template <class Bits>
    void keep(const Image& image, uint32_t x, uint32_t y) {
        if (ResolutionMask::admits(limits_, y * width_ + x)) list<Bits>(image, x, y);
    }

    template <class Bits>
    void list(const Image& image, uint32_t x, uint32_t y) {
        if (++strong_count_ <= settings_.max_strong_pixels)
            strong_.push_back(SpotSums::of_pixel<Bits>(image, panels_, x, y));
    }

    size_t root_of(size_t node) {
        while (parent_[node] != node) node = parent_[node] = parent_[parent_[node]];
        return node;
    }

    void join(size_t a, size_t b) {
        const size_t root_a = root_of(a);
        const size_t root_b = root_of(b);
        parent_[std::max(root_a, root_b)] = static_cast<uint32_t>(std::min(root_a, root_b));
    }

    /// The strong pixels are in image order, so a second cursor, one row behind, meets each one's upper neighbour.
    void join_neighbours(const Image& image) {
        parent_.resize(strong_.size());
        std::iota(parent_.begin(), parent_.end(), 0);
        size_t above = 0;
        for (size_t i = 1; i < strong_.size(); ++i) {
            const uint32_t pixel = strong_[i].first_pixel;
            const uint32_t x = pixel % width_;
            const uint32_t y = pixel / width_;
            const PixelWindow window = panels_.window_at(x, y, width_, image.height);
            if (strong_[i - 1].first_pixel + 1 == pixel && x > window.x) join(i - 1, i);
            while (strong_[above].first_pixel + width_ < pixel) ++above;
            if (strong_[above].first_pixel + width_ == pixel && y > window.y) join(above, i);
        }
    }

    /// Leaves in `strong_` one entry for each spot within the size limits.
    void sum_spots() {
        for (size_t i = 0; i < strong_.size(); ++i) {
            SpotSums& spot = strong_[root_of(i)];
            if (&spot == &strong_[i]) continue;
            spot.counts += strong_[i].counts;
            spot.counts_times_x += strong_[i].counts_times_x;
            spot.counts_times_y += strong_[i].counts_times_y;
            spot.brightest = std::max(spot.brightest, strong_[i].brightest);
            spot.pixels += std::exchange(strong_[i].pixels, 0);
        }
        std::erase_if(strong_, [&](const SpotSums& spot) {
            return spot.pixels < settings_.min_pixels || spot.pixels > settings_.max_pixels;
        });
    }

    const SpotStage& stage_;
    const SpotSettings& settings_;
    uint32_t width_;
    const uint32_t* limits_;
    PanelMap panels_;
    PanelBorders::View borders_;
    WindowRow windows_;
    LowCountRow low_counts_;
    std::optional<RingRows> rings_;
    std::vector<SpotSums> strong_;
    std::vector<uint32_t> parent_;
    uint32_t strong_count_ = 0;
};

}  // namespace

std::unique_ptr<Engine> SpotStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this, width_, limits_ ? limits_->on_host().data() : nullptr, panels_->on_host(),
                                       borders_ ? borders_->on_host() : PanelBorders::View{});
}

}  // namespace beambroker

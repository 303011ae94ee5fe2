#include <algorithm>
#include <numeric>
#include <vector>

#include "analysis/spots/dispersion.hpp"
#include "analysis/spots/ring_test.hpp"
#include "analysis/spots/spots.hpp"

namespace beambroker {
namespace {

class CpuEngine final : public Engine {
public:
    CpuEngine(const SpotStage& stage, uint32_t width, const uint32_t* limits)
        : stage_{stage},
          settings_{stage.settings()},
          width_{width},
          limits_{limits},
          packed_(width + static_cast<size_t>(settings_.window_px)),
          squares_(packed_.size()) {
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
            }
        });
        if (strong_count_ > settings_.max_strong_pixels) strong_.clear();
        join_neighbours();
        sum_spots();
    }

    void collect(FrameWork& work) override { stage_.report(strong_, strong_count_, work.result); }

private:
    /// Adds a row to the sums of the columns (`Sign` 1), or takes it out (`Sign` -1).
    template <class Bits, int Sign>
    void slide(const Dispersion test, int y) {
        if (y < 0 || y >= static_cast<int>(test.image().height)) return;
        const size_t width = width_;
        const Bits* __restrict row = test.image().as<Bits>() + static_cast<size_t>(y) * width;
        uint32_t* __restrict packed = packed_.data() + settings_.window_px / 2;
        uint32_t* __restrict squares = squares_.data() + settings_.window_px / 2;
        for (size_t x = 0; x < width; ++x) {
            const WindowSums pixel = test.sums_of(row[x]);
            packed[x] += static_cast<uint32_t>(Sign) * pixel.packed;
            squares[x] += static_cast<uint32_t>(Sign) * pixel.squares;
        }
    }

    template <class Bits>
    void find_by_dispersion(const Dispersion test) {
        std::ranges::fill(packed_, 0);
        std::ranges::fill(squares_, 0);
        const Image& image = test.image();
        const int half = settings_.window_px / 2;
        const auto column = [packed = packed_.data(), squares = squares_.data()](int x) {
            return WindowSums{packed[x], squares[x]};
        };
        for (int y = 0; y < half; ++y) slide<Bits, 1>(test, y);
        for (int y = 0; y < static_cast<int>(image.height); ++y) {
            slide<Bits, 1>(test, y + half);
            WindowSums window{};
            for (int x = 0; x < 2 * half; ++x) window = window + column(x);
            for (int x = 0; x < static_cast<int>(image.width); ++x) {
                window = window + column(x + 2 * half);
                if (test.may_be_strong(window) && test.is_strong<Bits>(window, x, y)) [[unlikely]] {
                    keep<Bits>(image, static_cast<uint32_t>(x), static_cast<uint32_t>(y));
                }
                window = window - column(x);
            }
            slide<Bits, -1>(test, y - half);
        }
    }

    template <class Bits>
    void find_above_rings(const Image image, const RingThresholds thresholds) {
        const RingTest test{image.range, thresholds};
        const Bits* pixels = image.as<Bits>();
        for (uint32_t pixel = 0, count = image.pixel_count(); pixel < count; ++pixel) {
            if (test.may_be_strong(pixels[pixel]) && test.is_strong(pixels[pixel], thresholds.cell[pixel]))
                [[unlikely]] {
                keep<Bits>(image, pixel % width_, pixel / width_);
            }
        }
    }

    template <class Bits>
    void keep(const Image& image, uint32_t x, uint32_t y) {
        if (!ResolutionMask::admits(limits_, y * width_ + x)) return;
        if (++strong_count_ > settings_.max_strong_pixels) return;
        strong_.push_back(SpotSums::of_pixel<Bits>(image, x, y));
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
    void join_neighbours() {
        parent_.resize(strong_.size());
        std::iota(parent_.begin(), parent_.end(), 0);
        size_t above = 0;
        for (size_t i = 1; i < strong_.size(); ++i) {
            const uint32_t pixel = strong_[i].first_pixel;
            if (strong_[i - 1].first_pixel + 1 == pixel && pixel % width_ != 0) join(i - 1, i);
            while (strong_[above].first_pixel + width_ < pixel) ++above;
            if (strong_[above].first_pixel + width_ == pixel) join(above, i);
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
    std::vector<uint32_t> packed_;  // each column's sums over the window's rows, between margins of zeros
    std::vector<uint32_t> squares_;
    std::vector<SpotSums> strong_;
    std::vector<uint32_t> parent_;
    uint32_t strong_count_ = 0;
};

}  // namespace

std::unique_ptr<Engine> SpotStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this, width_, limits_ ? limits_->on_host().data() : nullptr);
}

}  // namespace beambroker

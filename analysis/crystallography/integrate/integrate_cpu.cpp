#include <algorithm>

#include "analysis/crystallography/integrate/integrate.hpp"
#include "analysis/crystallography/integrate/integrator.hpp"

namespace beambroker {
namespace {

using namespace integration;

constexpr size_t no_reflection = SIZE_MAX;

struct OneThread {
    template <class Visit>
    static void for_each(int width, int height, const Visit& visit) {
        for (int y = 0; y < height; ++y) {
            for (int x = 0; x < width; ++x) visit(x, y);
        }
    }
    static int64_t total(int64_t value) { return value; }
    static uint32_t set_bits(uint32_t* word, uint32_t bits) { return std::exchange(*word, *word | bits); }
    static void raise(uint32_t* word, uint32_t value) { *word = std::max(*word, value); }
};

/// For each spot, the nearest reflection within that distance. Of equally near ones, it is the first.
std::vector<size_t> nearest_reflections(std::span<const Reflection> reflections, std::span<const FoundSpot> spots,
                                        const Image& image, double reach_px) {
    // Reflections are chained by the square that they lie in, so a spot need look at only a few.
    constexpr float side_px = 64;
    const auto square_at = [](double place_px, uint32_t length) {
        return static_cast<size_t>(std::clamp<double>(place_px, 0, length) / side_px);
    };
    const size_t columns = square_at(image.width, image.width) + 1;
    std::vector<size_t> firsts(columns * (square_at(image.height, image.height) + 1), no_reflection);
    std::vector<size_t> nexts(reflections.size());
    for (size_t i = 0; i < reflections.size(); ++i) {
        const size_t square =
            square_at(reflections[i].y_px, image.height) * columns + square_at(reflections[i].x_px, image.width);
        nexts[i] = std::exchange(firsts[square], i);
    }
    std::vector<size_t> nearest;
    nearest.reserve(spots.size());
    for (const FoundSpot& spot : spots) {
        const auto [x, y] = spot.place;
        std::pair best{reach_px * reach_px, no_reflection};
        for (size_t row = square_at(y - reach_px, image.height); row <= square_at(y + reach_px, image.height); ++row) {
            for (size_t column = square_at(x - reach_px, image.width); column <= square_at(x + reach_px, image.width);
                 ++column) {
                for (size_t i = firsts[row * columns + column]; i != no_reflection; i = nexts[i])
                    best = std::min(best, {spot.squared_distance_px(reflections[i].x_px, reflections[i].y_px), i});
            }
        }
        nearest.push_back(best.second);
    }
    return nearest;
}

class CpuEngine final : public Engine, private Integrator {
public:
    CpuEngine(const IntegrateStage& stage, size_t pixels)
        : stage_{stage}, pixels_{pixels}, marks_(RegionTask::mark_words(pixels)) {}

    void run(FrameWork& work) override { cell_ = work.thresholds.cell; }
    void collect(FrameWork& work) override { stage_.integrate(work, *this); }

private:
    void predict(std::span<const StillPrediction> lattices) override {
        reflections_.clear();
        for (const StillPrediction& lattice : lattices) {
            lattice.for_each_reflection({0, lattice.rows()}, [&](const Reflection& reflection) {
                if (reflections_.size() < most_reflections) reflections_.push_back(reflection);
            });
        }
    }

    void adopt(std::span<const Reflection> predicted) override {
        reflections_.assign(predicted.begin(), predicted.end());
    }

    void start_marking(RegionTask& task) {
        if (turn_ % RegionTask::turns == 0) {
            claims_.assign(pixels_, 0);
            turn_ = 1;
        }
        task.marks = marks_.data();
        task.claims = claims_.data();
        task.turn = turn_++;
        std::ranges::fill(marks_, 0);
    }

    std::span<const Spread> measure(RegionTask task, std::span<const FoundSpot> spots, float window_px) override {
        spots_ = spots;
        nearest_ = nearest_reflections(reflections_, spots, task.image, FoundSpot::reach_px(window_px));
        start_marking(task);
        for (const FoundSpot& spot : spots) task.mark(OneThread{}, spot.window(window_px), false);
        spreads_.assign(spots.size(), {});
        with_pixel_bits(task.image.type, [&]<class Bits>(Bits) {
            for (size_t i = 0; i < spots.size(); ++i) {
                if (!spots[i].to_measure || nearest_[i] == no_reflection) continue;
                const Reflection& reflection = reflections_[nearest_[i]];
                const Ellipse window = spots[i].window(window_px);
                spreads_[i] = Spread::of({reflection.x_px, reflection.y_px}, window,
                                         task.measure<Bits>(OneThread{}, window), task.gain);
            }
        });
        return spreads_;
    }

    SummedReflections sum(RegionTask task, const SpotShape& shape, std::span<const uint32_t> levels) override {
        task.cell = levels.empty() ? nullptr : cell_;
        task.levels = levels.data();
        start_marking(task);
        std::vector<Ellipse> regions(reflections_.size());
        std::ranges::transform(reflections_, regions.begin(), [&](const Reflection& reflection) {
            return shape.region_at({reflection.x_px, reflection.y_px}, task.panels, Ellipse::Rank::unseen);
        });
        for (size_t i = 0; i < spots_.size(); ++i) {
            const bool has_reflection = nearest_[i] != no_reflection;
            if (has_reflection) regions[nearest_[i]].rank = Ellipse::Rank::seen;
            task.mark(OneThread{}, spots_[i].guard(task.least_radius_px, has_reflection), false);
        }
        for (const Ellipse& region : regions) task.mark(OneThread{}, region, true);
        outlines_.resize(regions.size());
        const Finish finish = stage_.finish();
        with_pixel_bits(task.image.type, [&]<class Bits>(Bits) {
            for (size_t i = 0; i < regions.size(); ++i)
                outlines_[i] = finish(reflections_[i], task.sum<Bits>(OneThread{}, regions[i]));
        });
        return {reflections_, outlines_};
    }

    const IntegrateStage& stage_;
    const size_t pixels_;
    const uint16_t* cell_ = nullptr;
    std::vector<uint32_t> marks_;
    std::vector<uint32_t> claims_;
    uint32_t turn_ = 0;
    std::vector<Reflection> reflections_;
    std::vector<Outline> outlines_;
    std::span<const FoundSpot> spots_;
    std::vector<size_t> nearest_;
    std::vector<Spread> spreads_;
};

}  // namespace

std::unique_ptr<Engine> IntegrateStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this, size_t{aperture_.width} * aperture_.height);
}

}  // namespace beambroker

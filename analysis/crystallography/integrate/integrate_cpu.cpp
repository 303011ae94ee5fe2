#include <algorithm>

#include "analysis/crystallography/integrate/integrate.hpp"
#include "analysis/crystallography/integrate/regions.hpp"

namespace beambroker {
namespace {

using namespace integration;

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

class CpuEngine final : public Engine, private Summer {
public:
    CpuEngine(const IntegrateStage& stage, size_t pixels)
        : stage_{stage}, pixels_{pixels}, marks_(RegionTask::mark_words(pixels)) {}

    void run(FrameWork& work) override { cell_ = work.thresholds.cell; }
    void collect(FrameWork& work) override { stage_.integrate(work, *this); }

private:
    void mark(RegionTask& task, std::span<const Ellipse> regions, size_t with_core) {
        if (turn_ % RegionTask::turns == 0) {
            claims_.assign(pixels_, 0);
            turn_ = 1;
        }
        task.marks = marks_.data();
        task.claims = claims_.data();
        task.turn = turn_++;
        std::ranges::fill(marks_, 0);
        for (size_t i = 0; i < regions.size(); ++i) task.mark(OneThread{}, regions[i], i < with_core);
    }

    std::span<const RegionSums> sum(RegionTask task, std::span<const Ellipse> regions, size_t reflections,
                                    std::span<const uint32_t> levels) override {
        task.cell = levels.empty() ? nullptr : cell_;
        task.levels = levels.data();
        mark(task, regions, reflections);
        sums_.resize(reflections);
        with_pixel_bits(task.image.type, [&]<class Bits>(Bits) {
            for (size_t i = 0; i < reflections; ++i) sums_[i] = task.sum<Bits>(OneThread{}, regions[i]);
        });
        return sums_;
    }

    std::span<const RegionMoments> measure(RegionTask task, std::span<const Ellipse> regions,
                                           size_t measured) override {
        mark(task, regions, 0);
        moments_.resize(measured);
        with_pixel_bits(task.image.type, [&]<class Bits>(Bits) {
            for (size_t i = 0; i < measured; ++i) moments_[i] = task.measure<Bits>(OneThread{}, regions[i]);
        });
        return moments_;
    }

    const IntegrateStage& stage_;
    const size_t pixels_;
    const uint16_t* cell_ = nullptr;
    std::vector<uint32_t> marks_;
    std::vector<uint32_t> claims_;
    uint32_t turn_ = 0;
    std::vector<RegionSums> sums_;
    std::vector<RegionMoments> moments_;
};

}  // namespace

std::unique_ptr<Engine> IntegrateStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this, size_t{aperture_.width} * aperture_.height);
}

}  // namespace beambroker

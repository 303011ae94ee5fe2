#include <algorithm>

#include "analysis/integrate/disc.hpp"
#include "analysis/integrate/integrate.hpp"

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
};

class CpuEngine final : public Engine, private Summer {
public:
    CpuEngine(const IntegrateStage& stage, size_t pixels) : stage_{stage}, marks_(DiscTask::mark_words(pixels)) {}

    void run(FrameWork& work) override { cell_ = work.thresholds.cell; }
    void collect(FrameWork& work) override { stage_.integrate(work, *this); }

private:
    std::span<const DiscSums> sum(DiscTask task, std::span<const Place> places, size_t discs,
                                  std::span<const uint32_t> levels) override {
        task.marks = marks_.data();
        task.cell = levels.empty() ? nullptr : cell_;
        task.levels = levels.data();
        std::ranges::fill(marks_, 0);
        for (size_t i = 0; i < places.size(); ++i) task.mark(OneThread{}, places[i], i < discs);
        sums_.resize(discs);
        with_pixel_bits(task.image.type, [&]<class Bits>(Bits) {
            for (size_t i = 0; i < discs; ++i) sums_[i] = task.sum<Bits>(OneThread{}, places[i]);
        });
        return sums_;
    }

    const IntegrateStage& stage_;
    const uint16_t* cell_ = nullptr;
    std::vector<uint32_t> marks_;
    std::vector<DiscSums> sums_;
};

}  // namespace

std::unique_ptr<Engine> IntegrateStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this, size_t{aperture_.width} * aperture_.height);
}

}  // namespace beambroker

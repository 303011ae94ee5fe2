#include "analysis/roi/roi.hpp"

namespace beambroker {
namespace {

class CpuEngine final : public Engine {
public:
    CpuEngine(const RoiStage& stage, const RoiRuns::Lists& lists)
        : stage_{stage}, lists_{lists}, sums_(lists.batches.size()) {}

    void run(FrameWork& work) override {
        with_pixel_bits(work.image.type, [this, image = work.image]<class Bits>(Bits) {
            for (size_t i = 0; i < sums_.size(); ++i) {
                RoiSums sums{};
                for (uint32_t run = lists_.batches[i].first_run; run < lists_.batches[i].end_run; ++run) {
                    sums.add<Bits>(image, lists_.runs[run], 0, 1);
                }
                sums_[i] = sums;
            }
        });
    }

    void collect(FrameWork& work) override { stage_.report(sums_, work); }

private:
    const RoiStage& stage_;
    const RoiRuns::Lists& lists_;
    std::vector<RoiSums> sums_;
};

}  // namespace

std::unique_ptr<Engine> RoiStage::cpu_engine() const {
    return std::make_unique<CpuEngine>(*this, runs_->on_host());
}

}  // namespace beambroker

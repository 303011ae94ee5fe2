#include "analysis/roi/roi.hpp"

namespace beambroker {
namespace {

class CpuEngine final : public Engine {
public:
    CpuEngine(const RoiStage& stage, const RoiRuns::Lists& lists)
        : stage_{stage}, lists_{lists}, sums_(lists.batches.size()) {}

    void run(FrameWork& work) override {
        for (size_t i = 0; i < sums_.size(); ++i) {
            const RoiRuns::Batch& batch = lists_.batches[i];
            sums_[i] =
                sum_runs(work.image, std::span{lists_.runs}.subspan(batch.first_run, batch.end_run - batch.first_run));
        }
    }

    void collect(FrameWork& work) override { stage_.report(sums_, work); }

private:
    const RoiStage& stage_;
    const RoiRuns::Lists& lists_;
    std::vector<RoiSums> sums_;
};

}  // namespace

std::unique_ptr<Engine> RoiStage::cpu_engine() const {
    if (floats_) return cpu_float_engine(*runs_, float_reporter());
    return std::make_unique<CpuEngine>(*this, runs_->on_host());
}

}  // namespace beambroker

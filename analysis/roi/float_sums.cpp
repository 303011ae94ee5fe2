#include "analysis/roi/float_sums.hpp"

namespace beambroker {
namespace {

class FloatEngine final : public Engine {
public:
    FloatEngine(const RoiRuns& runs, TakeFloatSums take) : runs_{runs}, take_{std::move(take)} {}

    void run(FrameWork& work) override {
        const RoiRuns::Lists& lists = runs_.on_host();
        sums_.clear();
        for (const RoiRuns::Batch& batch : lists.batches) {
            std::array<FloatSums, FloatSums::lanes> lanes{};
            for (const Run& run : std::span{lists.runs}.subspan(batch.first_run, batch.end_run - batch.first_run)) {
                for (uint32_t along = 0; along < run.length; ++along)
                    lanes[along % lanes.size()].add(work.image, run, along);
            }
            for (size_t step = lanes.size() / 2; step > 0; step /= 2) {
                for (size_t lane = 0; lane < step; ++lane) lanes[lane] = lanes[lane] + lanes[lane + step];
            }
            sums_.push_back(lanes.front());
        }
    }

    void collect(FrameWork& work) override { take_(by_region(runs_, sums_), work); }

private:
    const RoiRuns& runs_;
    TakeFloatSums take_;
    std::vector<FloatSums> sums_;
};

}  // namespace

std::vector<FloatSums> by_region(const RoiRuns& runs, std::span<const FloatSums> of_batches) {
    std::vector<FloatSums> totals(std::max<size_t>(runs.key().regions.size(), 1));
    for (size_t i = 0; const RoiRuns::Batch& batch : runs.on_host().batches)
        totals[batch.region] = totals[batch.region] + of_batches[i++];
    return totals;
}

std::unique_ptr<Engine> cpu_float_engine(const RoiRuns& runs, TakeFloatSums take) {
    return std::make_unique<FloatEngine>(runs, std::move(take));
}

}  // namespace beambroker

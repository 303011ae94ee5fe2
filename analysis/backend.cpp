#include "analysis/backend.hpp"

#include "core/error.hpp"
#include "core/time.hpp"

namespace beambroker {

void Backend::take_step(void (Backend::*step)(const EncodedImage&, FrameWork&)) try {
    spoilt_ = true;
    (this->*step)(frame_->images.front(), work_);
    spoilt_ = false;
} catch (const CorruptChunk&) {
    spoilt_ = false;
    throw;
}

void Backend::begin(const PlanPtr& plan, const Frame& frame, const FrameContext& context) {
    use(plan);
    const EncodedImage& encoded = frame.images.front();
    if (is_float(encoded.type) && !plan->inputs.floats) {
        fail("its pixels are floats, which are analysed only if the series' start announces them");
    }
    frame_ = &frame;
    work_ = {.image = {nullptr, encoded.type, encoded.width, encoded.height,
                       PixelRange::of(encoded.type, plan->inputs.limits)},
             .context = context};
    for (const auto& engine : engines_) engine->prepare(frame);
    take_step(&Backend::start);
}

FrameResult Backend::finish() {
    take_step(&Backend::complete);
    FrameWork work = std::move(work_);
    const PlanPtr& plan = plan_;
    FrameResult& result = work.result;
    result = {
        .frame_id = frame_->id, .layout = plan->layout, .values = std::vector<Value>(plan->layout->columns.size())};
    for (size_t step = 0; step < plan->time_columns.size(); ++step) {
        const auto began = Clock::now();
        if (step > 0) engines_[step - 1]->collect(work);
        const double on_host_s = seconds_since(began);
        result.values[plan->time_columns[step]] = static_cast<float>(seconds_after(step) + on_host_s);
    }
    result.values[plan->settings_version_column] = plan->inputs.settings->version;
    result.values[plan->on_gpu_column] = int64_t{on_gpu() ? 1 : 0};
    return std::move(result);
}

void Backend::run_engines(FrameWork& work) {
    for (size_t i = 0; i < engines_.size(); ++i) {
        engines_[i]->run(work);
        mark(i + 2);
    }
}

void Backend::use(const PlanPtr& plan) {
    if (plan == plan_ && !spoilt_) return;
    // The old engines go first, to make room, and a failure below leaves nothing half built.
    start_over(plan->stages.size() + 2);
    engines_.clear();
    plan_ = nullptr;
    std::vector<std::unique_ptr<Engine>> engines;
    engines.reserve(plan->stages.size());
    for (const AnyStage& stage : plan->stages) engines.push_back(make_engine(stage));
    engines_ = std::move(engines);
    plan_ = plan;
}

}  // namespace beambroker

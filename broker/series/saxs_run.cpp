#include "broker/series/saxs_run.hpp"

#include "analysis/saxs/fit.hpp"
#include "core/error.hpp"

namespace beambroker::saxs {
namespace {

constexpr size_t queue_bytes = 64'000'000;
constexpr size_t rows_at_once = 256;
constexpr double average_every_s = 0.5;
/// A live fit that cannot begin within this time is skipped.
constexpr double longest_queueing_s = 1;

size_t footprint(const Batch& batch) {
    return 32 * (batch.reduced.curve.size() + batch.reduced.pattern.size()) + 8 * batch.frames.size() + 2000;
}

}  // namespace

Run::Run(Parts parts, const PlanPtr& plan)
    : parts_{std::move(parts)},
      is_buffer_{parts_.promise.has_value()},
      order_{*parts_.commanded, parts_.live},
      reducer_{plan,
               *parts_.commanded,
               {[this](ResultPtr row) { write(std::move(row)); }, [this](Batch batch) { hand_on(std::move(batch)); }}},
      average_shown_{Clock::now()},
      report_{.is_buffer = is_buffer_, .absolute = plan->inputs.settings->analysis.saxs.absolute_scale.has_value()},
      fit_thread_{"saxs-fit", queue_bytes},
      thread_{"saxs", queue_bytes} {
    if (!parts_.buffer) return;
    post([this] {
        reducer_.subtract(parts_.buffer.value(), given_up_);
        const std::lock_guard lock{mutex_};
        reducer_.describe(report_);
        warnings_ = reducer_.warnings();
    });
}

Run::~Run() {
    // Its device memory is freed on the thread that has selected its device.
    thread_.post([this] { fit_thread_.post([this] { model_.reset(); }); });
}

void Run::post(std::function<void()> task, size_t bytes) {
    const auto guarded = [this, task = std::move(task), ticket = work_.add()] {
        try {
            task();
            advance();
        } catch (const std::exception& error) {
            const std::lock_guard lock{mutex_};
            failure_ = error.what();
            unconcluded_.reset();
        }
    };
    thread_.post(guarded, bytes);
}

void Run::expect(uint64_t frame) {
    parts_.commanded->note_arrival(frame);
    post([this, frame] { order_.expect(frame); });
}

void Run::add(Exposure frame) {
    const size_t bytes = frame.result->values.empty() ? 0 : frame.result->footprint() + frame.user_data_json.size();
    post([this, frame = std::move(frame)] { order_.add(frame); }, bytes);
}

void Run::close() {
    post([this] { order_.close(); });
}

void Run::tick() {
    if (parts_.workers.skipping()) given_up_ = true;
    if (needs_ticks_.exchange(false)) post([] {});
}

void Run::advance() {
    if (concluded_) return;
    bool moved = false;
    while (const std::optional<Exposure> frame = order_.take(given_up_ ? Clock::time_point::max() : Clock::now())) {
        reducer_.add(*frame);
        parts_.commanded->forget(frame->result->frame_id);
        moved = true;
    }
    needs_ticks_ = order_.holds_any();
    if (moved) {
        const std::lock_guard lock{mutex_};
        reducer_.describe(report_);
    }
    if (order_.exhausted()) return conclude();
    if (!moved || !parts_.live || average_queued_ || seconds_since(average_shown_) < average_every_s) return;
    average_shown_ = Clock::now();
    if (std::optional<Batch> average = reducer_.average()) hand_on(std::move(*average));
}

void Run::conclude() {
    concluded_ = true;
    reducer_.flush();
    std::optional<Batch> average = reducer_.average();
    if (parts_.promise) {
        const auto file_of = [](const Reduced& reduced) {
            return std::make_shared<const CurveFile>(CurveFile{reduced.curve, reduced.pattern, reduced.recipe});
        };
        parts_.promise->set_value(average ? file_of(average->reduced) : nullptr);
    }
    if (average) hand_on(std::move(*average));
    const std::lock_guard lock{mutex_};
    warnings_ = reducer_.warnings();
    unconcluded_.reset();
}

void Run::hand_on(Batch batch) {
    const bool whole = batch.reduced.whole_series;
    const bool is_fitted = !is_buffer_ && batch.plan->inputs.settings->analysis.saxs.fit.enabled;
    if (is_buffer_) batch.reduced.analysis.guinier.reset();
    if (is_fitted) batch.reduced.analysis.fit = Fit{batch.lacks_its_buffer ? FitStatus::no_buffer : FitStatus::skipped};
    const bool may_skip = parts_.live && !whole;
    const size_t bytes = footprint(batch);
    const auto shared = std::make_shared<Batch>(std::move(batch));
    const auto task = [this, shared, is_fitted, may_skip, queued = Clock::now(), ticket = work_.add()] {
        const bool late = (may_skip && seconds_since(queued) > longest_queueing_s) || given_up_;
        if (is_fitted && !shared->lacks_its_buffer && !late) fit(*shared);
        give_out(std::move(*shared));
    };
    if (whole) average_queued_ = true;
    if (!may_skip) return fit_thread_.post(task, bytes);
    if (!fit_thread_.try_post(task, bytes)) give_out(std::move(*shared));
}

void Run::fit(Batch& batch) {
    try {
        const Compute& compute = parts_.workers.compute();
        if (!model_) {
            if (const std::optional<int> gpu = compute.seats.front().gpu) gpu::select_device(*gpu);
            model_.emplace(compute.use_gpu, parts_.fallbacks);
        }
        batch.reduced.analysis.fit =
            fit_ellipsoid(*model_, batch.points(), batch.plan->inputs.settings->analysis.saxs.fit, &given_up_);
    } catch (const std::exception& error) {
        batch.reduced.analysis.fit = Fit{FitStatus::not_converged};
        const std::lock_guard lock{mutex_};
        failure_ = error.what();
    }
}

void Run::give_out(Batch batch) {
    const Analysis& analysis = batch.reduced.analysis;
    if (analysis.fit) {
        for (const uint64_t frame : batch.frames) write(reducer_.rows().of_fit(frame, *analysis.fit));
    }
    {
        const std::lock_guard lock{mutex_};
        if (batch.reduced.whole_series) {
            report_.average = analysis;
            average_ = batch.reduced;
            average_queued_ = false;
        } else if (analysis.fit && analysis.fit->status == FitStatus::skipped) {
            ++report_.fits_skipped;
        } else {
            report_.fits += analysis.fit ? 1 : 0;
            report_.latest = analysis;
        }
    }
    parts_.publish(std::move(batch.reduced));
}

void Run::write(ResultPtr row) {
    {
        const std::lock_guard lock{mutex_};
        rows_.push_back(std::move(row));
        if (rows_.size() < rows_at_once) return;
    }
    flush_rows();
}

void Run::flush_rows() {
    std::unique_lock lock{mutex_};
    std::vector<ResultPtr> rows = std::exchange(rows_, {});
    lock.unlock();
    if (!rows.empty()) parts_.write(std::move(rows));
}

std::optional<Reduced> Run::finish(const std::atomic<bool>& input_stalled) {
    for (const auto began = Clock::now(); !work_.wait_for(std::chrono::milliseconds{50}); tick()) {
        if (input_stalled && seconds_since(began) > 0.5) given_up_ = true;
    }
    flush_rows();
    const std::lock_guard lock{mutex_};
    return std::exchange(average_, std::nullopt);
}

Report Run::report() const {
    const std::lock_guard lock{mutex_};
    return report_;
}

std::vector<std::string> Run::warnings() const {
    const std::lock_guard lock{mutex_};
    std::vector<std::string> warnings = warnings_;
    if (!failure_.empty()) warnings.push_back("the reduction of the curves failed: " + failure_);
    if (report_.fits_skipped > 0) {
        warnings.push_back(fmt::format("{} fits were skipped, for they were behind; raise analysis.saxs.fit.frames",
                                       report_.fits_skipped));
    }
    return warnings;
}

}  // namespace beambroker::saxs

#include "analysis/scattering/curve_analysis.hpp"

#include "analysis/scattering/ellipsoid/fit.hpp"
#include "analysis/scattering/results.hpp"
#include "core/error.hpp"
#include "core/json.hpp"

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

std::vector<float> fitted_intensity(const Curve& curve, const Ellipsoid& ellipsoid) {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    Model model{false, fallbacks};
    model.set_points(curve);
    const std::vector<double> intensity = model.intensity(ellipsoid, Precision::single);
    return {intensity.begin(), intensity.end()};
}

LivePart live_part_of(Reduced reduced) {
    reduced.pattern = {};
    LivePart part{.name = "curve", .bytes = 3 * sizeof(double) * reduced.curve.size(), .option = reduced.whole_series};
    part.content = [kept = std::move(reduced)](Json& fields, std::vector<SeriesResult>& arrays, bool for_page) {
        fields = {{"whole_series", kept.whole_series},
                  {"unit", unit_of_intensity(kept.absolute)},
                  {"buffer", text_or_null(kept.buffer)}};
        fields.update(to_json(kept.analysis));
        const Curve& curve = kept.curve;
        for (const auto& [key, values] :
             {std::pair{"q_inv_A", &curve.qx}, {"I", &curve.intensity}, {"I_errors", &curve.error}}) {
            arrays.push_back({.path = key, .values = std::vector<float>(values->begin(), values->end())});
        }
        if (const std::optional<Fit>& fit = kept.analysis.fit; for_page && fit && fit->best && !fit->oriented) {
            arrays.push_back({.path = "I_fit", .values = fitted_intensity(curve, fit->best->model)});
        }
    };
    return part;
}

}  // namespace

CurveAnalysis::CurveAnalysis(const SeriesContext& series, const PlanPtr& plan, std::optional<Buffer> buffer,
                             Promise promise)
    : series_{series},
      promise_{std::move(promise)},
      is_buffer_{promise_ != nullptr},
      order_{prepared_->monitor, series_.live},
      reducer_{plan,
               prepared_->monitor,
               {[this](ResultPtr row) { write(std::move(row)); }, [this](Batch batch) { hand_on(std::move(batch)); }}},
      average_shown_{Clock::now()},
      report_{.is_buffer = is_buffer_, .absolute = plan->settings<saxs::Settings>().absolute_scale.has_value()},
      fit_thread_{"saxs-fit", queue_bytes},
      thread_{"saxs", queue_bytes} {
    if (!buffer) return;
    post([this, subtracted = std::move(*buffer)] {
        reducer_.subtract(subtracted, given_up_);
        const std::lock_guard lock{mutex_};
        reducer_.describe(report_);
        warnings_ = reducer_.warnings();
    });
}

CurveAnalysis::~CurveAnalysis() {
    // Its device memory is freed on the thread that has selected its device.
    thread_.post([this] { fit_thread_.post([this] { model_.reset(); }); });
}

void CurveAnalysis::post(std::function<void()> task, size_t bytes) {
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

void CurveAnalysis::admit(const Frame& frame, const Plan& /*plan*/, FrameContext& /*context*/) {
    post([this, id = frame.id] { order_.expect(id); });
}

void CurveAnalysis::take_written(const ResultPtr& result, const FrameRecord& record) {
    const Frame& frame = record.frame;
    const bool has_values = !result->values.empty();
    const bool monitored = has_values && record.plan->settings<Settings>().monitor.source == MonitorSource::user_data;
    Exposure exposure{result, record.plan, frame.real_time_s > 0.0 ? frame.real_time_s : series_.header->count_time_s,
                      monitored ? frame.user_data_json : "", Clock::now()};
    const size_t bytes = has_values ? result->footprint() + exposure.user_data_json.size() : 0;
    post([this, kept = std::move(exposure)] { order_.add(kept); }, bytes);
}

void CurveAnalysis::close(const RangeSet& /*arrived*/) {
    post([this] { order_.close(); });
}

void CurveAnalysis::tick() {
    if (series_.given_up || series_.executor.skipping()) given_up_ = true;
    if (needs_ticks_.exchange(false)) post([] {});
}

void CurveAnalysis::advance() {
    if (concluded_) return;
    bool moved = false;
    while (const std::optional<Exposure> frame = order_.take(given_up_ ? Clock::time_point::max() : Clock::now())) {
        reducer_.add(*frame);
        prepared_->monitor.note_used(frame->result->frame_id);
        moved = true;
    }
    needs_ticks_ = order_.holds_any();
    if (moved) {
        const std::lock_guard lock{mutex_};
        reducer_.describe(report_);
    }
    if (order_.exhausted()) return conclude();
    if (!moved || !series_.live || average_queued_ || seconds_since(average_shown_) < average_every_s) return;
    average_shown_ = Clock::now();
    if (std::optional<Batch> average = reducer_.average()) hand_on(std::move(*average));
}

void CurveAnalysis::conclude() {
    concluded_ = true;
    reducer_.flush();
    std::optional<Batch> average = reducer_.average();
    if (promise_) {
        const auto file_of = [](const Reduced& reduced) {
            return std::make_shared<const CurveFile>(CurveFile{reduced.curve, reduced.pattern, reduced.recipe});
        };
        promise_(average ? file_of(average->reduced) : nullptr);
    }
    if (average) hand_on(std::move(*average));
    const std::lock_guard lock{mutex_};
    warnings_ = reducer_.warnings();
    unconcluded_.reset();
}

void CurveAnalysis::hand_on(Batch batch) {
    const bool whole = batch.reduced.whole_series;
    const bool is_fitted = !is_buffer_ && batch.plan->settings<saxs::Settings>().fit.enabled;
    if (is_buffer_) batch.reduced.analysis.guinier.reset();
    if (is_fitted) batch.reduced.analysis.fit = Fit{batch.lacks_its_buffer ? FitStatus::no_buffer : FitStatus::skipped};
    const bool may_skip = series_.live && !whole;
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

void CurveAnalysis::fit(Batch& batch) {
    try {
        if (!model_) {
            const std::optional<int> card = series_.executor.gpu();
            if (card) gpu::select_device(*card);
            model_.emplace(card.has_value(), series_.fallbacks);
        }
        batch.reduced.analysis.fit =
            fit_ellipsoid(*model_, batch.points(), batch.plan->settings<saxs::Settings>().fit, &given_up_);
    } catch (const std::exception& error) {
        batch.reduced.analysis.fit = Fit{FitStatus::not_converged};
        const std::lock_guard lock{mutex_};
        failure_ = error.what();
    }
}

void CurveAnalysis::give_out(Batch batch) {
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
    series_.publish(live_part_of(std::move(batch.reduced)));
}

void CurveAnalysis::write(ResultPtr row) {
    {
        const std::lock_guard lock{mutex_};
        rows_.push_back(std::move(row));
        if (rows_.size() < rows_at_once) return;
    }
    flush_rows();
}

void CurveAnalysis::flush_rows() {
    std::unique_lock lock{mutex_};
    std::vector<ResultPtr> rows = std::exchange(rows_, {});
    lock.unlock();
    if (!rows.empty()) series_.add_columns(std::move(rows));
}

std::vector<SeriesResult> CurveAnalysis::finish() {
    while (!work_.wait_for(std::chrono::milliseconds{50})) tick();
    flush_rows();
    const std::lock_guard lock{mutex_};
    return average_ ? results_of(*average_) : std::vector<SeriesResult>{};
}

void CurveAnalysis::describe(SeriesReport& report) const {
    const std::lock_guard lock{mutex_};
    report.summaries["saxs"] = summary_of(report_);
    std::vector<std::string>& warnings = report.warnings;
    std::ranges::copy(warnings_, std::back_inserter(warnings));
    if (!failure_.empty()) warnings.push_back("the reduction of the curves failed: " + failure_);
    if (report_.fits_skipped > 0) {
        warnings.push_back(fmt::format("{} fits were skipped, for they were behind; raise analysis.saxs.fit.frames",
                                       report_.fits_skipped));
    }
}

}  // namespace beambroker::saxs

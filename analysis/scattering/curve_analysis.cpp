#include "analysis/scattering/curve_analysis.hpp"

#include "analysis/scattering/distances.hpp"
#include "analysis/scattering/fit/fit.hpp"
#include "analysis/scattering/guinier.hpp"
#include "analysis/scattering/mass.hpp"
#include "analysis/scattering/results.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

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

std::vector<float> fitted_intensity(const Curve& curve, const Particles& particles) {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    Model model{false, fallbacks};
    model.set_points(curve);
    const std::vector<double> intensity = model.intensity(particles, Precision::single);
    return {intensity.begin(), intensity.end()};
}

/// All but the fit, for a curve that has had its buffer subtracted.
void measure(Reduced& reduced, const Settings& settings) {
    const Curve curve = in_range(reduced.curve, settings);
    reduced.analysis.guinier = find_guinier(curve);
    if (settings.pr.enabled) reduced.analysis.distances = find_distances(curve, settings.pr.d_max_A);
    reduced.analysis.masses = masses_of(curve, reduced.analysis, settings);
}

void add_arrays(std::vector<SeriesResult>& arrays,
                std::initializer_list<std::pair<const char*, const std::vector<double>*>> lists) {
    for (const auto& [key, values] : lists)
        arrays.push_back({.path = key, .values = std::vector<float>(values->begin(), values->end())});
}

LivePart live_part_of(const std::shared_ptr<const Chromatogram>& run) {
    LivePart part{.name = "chromatogram", .bytes = 5 * sizeof(double) * run->frame.size()};
    part.content = [run](Json& fields, std::vector<SeriesResult>& arrays, bool /*for_page*/) {
        fields = to_json(*run);
        add_arrays(arrays, {{"frame", &run->frame},
                            {"intensity", &run->intensity},
                            {"rg_A", &run->rg_A},
                            {"mass_kDa", &run->mass_kDa}});
    };
    return part;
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
        add_arrays(arrays, {{"q_inv_A", &curve.qx}, {"I", &curve.intensity}, {"I_errors", &curve.error}});
        if (const std::optional<Distances>& found = kept.analysis.distances)
            add_arrays(arrays, {{"r_A", &found->r_A}, {"p", &found->p}, {"p_errors", &found->p_errors}});
        if (const std::optional<Fit>& fit = kept.analysis.fit; for_page && fit && fit->best && !fit->oriented) {
            arrays.push_back({.path = "I_fit", .values = fitted_intensity(curve, fit->best->model)});
        }
    };
    return part;
}

}  // namespace

CurveAnalysis::CurveAnalysis(const SeriesContext& series, const PlanPtr& plan, Promise promise)
    : series_{series},
      promise_{std::move(promise)},
      sample_{is_buffer_ ? Sample::steady : plan->settings<saxs::Settings>().sample},
      order_{prepared_->monitor, series_.live},
      reducer_{plan,
               is_buffer_,
               prepared_->monitor,
               {[this](ResultPtr row) { write(std::move(row)); }, [this](Batch batch) { hand_on(std::move(batch)); }}},
      average_shown_{Clock::now()},
      report_{.role = is_buffer_ ? "buffer" : std::array{"sample", "sec", "water"}.at(static_cast<size_t>(sample_)),
              .absolute = plan->settings<saxs::Settings>().absolute_scale.has_value()},
      fit_thread_{"saxs-fit", queue_bytes},
      thread_{"saxs", queue_bytes} {
    if (prepared_->buffers.empty()) return;
    post([this, subtracted = prepared_->buffers] {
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
    if (promise_ && !is_buffer_) promise_(reducer_.half_subtracted());
    if (is_buffer_) {
        const auto file_of = [](const Reduced& reduced) {
            return std::make_shared<const CurveFile>(CurveFile{reduced.curve, reduced.pattern, reduced.recipe});
        };
        promise_(average ? file_of(average->reduced) : nullptr);
        finish_waiting_samples();
    }
    if (average) hand_on(std::move(*average));
    const std::lock_guard lock{mutex_};
    warnings_ = reducer_.warnings();
    unconcluded_.reset();
}

void CurveAnalysis::finish_waiting_samples() {
    for (const Bracketed& sample : prepared_->waiting_samples.value()) {
        const std::string& name = sample.half_done.name();
        try {
            Reduced reduced = reducer_.finish(
                sample, series_.prepared_name.empty() ? series_.run_id : series_.prepared_name, given_up_);
            measure(reduced, sample.settings->analysis.get<Settings>());
            const std::lock_guard lock{mutex_};
            std::string key = "bracketed_" + safe_name(name);
            for (int number = 2; further_.contains(key); ++number)
                key = fmt::format("bracketed_{}_{}", safe_name(name), number);
            reduced.sample_notes.emplace_back("sample", printable(name, 400));
            further_[key] = std::move(reduced);
        } catch (const std::exception& error) {
            const std::lock_guard lock{mutex_};
            unfinished_samples_.push_back(
                fmt::format("this buffer is not subtracted from the sample {}: {}", printable(name), error.what()));
        }
    }
}

void CurveAnalysis::take_highest_peak(Batch& batch) {
    const auto& settings = batch.plan->settings<Settings>();
    auto [run, peaks, highest] = batch.elution.value().analyse(settings);
    std::map<std::string, Reduced> curves;
    const Reduced unsubtracted = batch.reduced;
    for (const Elution::Peak& peak : peaks) {
        Reduced reduced = unsubtracted;
        reduced.analysis = {peak.frames, peak.averaged, {}, reduced.analysis.fit};
        reduced.curve = batch.elution->axes().curve_of(peak.profile);
        reduced.pattern = batch.elution->axes().pattern_of(peak.profile);
        reduced.buffer = fmt::format("frames {} to {}", run.buffer.value().first, run.buffer->last);
        reduced.recipe += ", less a buffer";
        measure(reduced, settings);
        if (run.peaks.size() == highest) batch.reduced = reduced;
        reduced.analysis.fit.reset();
        run.peaks.push_back(reduced.analysis);
        curves[fmt::format("peak_{}", run.peaks.size())] = std::move(reduced);
    }
    batch.lacks_its_buffer = peaks.empty();
    if (peaks.empty() && batch.reduced.analysis.fit) batch.reduced.analysis.fit = Fit{FitStatus::no_buffer};
    const auto shared = std::make_shared<const Chromatogram>(std::move(run));
    series_.publish(live_part_of(shared));
    const std::lock_guard lock{mutex_};
    report_.chromatogram = shared;
    further_ = std::move(curves);
}

void CurveAnalysis::interpret(Batch& batch) try {
    const auto& settings = batch.plan->settings<Settings>();
    if (sample_ == Sample::elution) return take_highest_peak(batch);
    if (sample_ == Sample::steady) {
        if (!batch.reduced.buffer.empty()) measure(batch.reduced, settings);
        return;
    }
    const WaterScale water =
        batch.reduced.buffer.empty()
            ? WaterScale{.absent = "the empty cell was not subtracted; measure it as a buffer first"}
            : scale_from_water(in_range(batch.reduced.curve, settings), settings, series_.header->sample_temperature_K);
    if (water.absolute_scale)
        batch.reduced.sample_notes.emplace_back("absolute_scale_from_water",
                                                fmt::format("{:.6g} +- {:.2g}", *water.absolute_scale, water.error));
    const std::lock_guard lock{mutex_};
    report_.water = water;
} catch (const std::exception& error) {
    const std::lock_guard lock{mutex_};
    failure_ = error.what();
}

void CurveAnalysis::hand_on(Batch batch) {
    const bool whole = batch.reduced.whole_series;
    const bool has_particles = sample_ == Sample::steady || (sample_ == Sample::elution && whole);
    const bool is_fitted = !is_buffer_ && has_particles && batch.plan->settings<saxs::Settings>().fit.enabled;
    if (is_buffer_) batch.reduced.analysis.guinier.reset();
    if (is_fitted) batch.reduced.analysis.fit = Fit{batch.lacks_its_buffer ? FitStatus::no_buffer : FitStatus::skipped};
    const bool may_skip = series_.live && !whole;
    const size_t bytes = footprint(batch);
    const auto shared = std::make_shared<Batch>(std::move(batch));
    const auto task = [this, shared, is_fitted, may_skip, queued = Clock::now(), ticket = work_.add()] {
        const bool late = (may_skip && seconds_since(queued) > longest_queueing_s) || given_up_;
        if (shared->reduced.whole_series) interpret(*shared);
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
            fit_model(*model_, batch.points(), batch.plan->settings<saxs::Settings>().fit, &given_up_);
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
    ended_ = true;
    if (!average_) return {};
    std::vector<SeriesResult> results = results_of(*average_, "average");
    const auto add = [&](std::vector<SeriesResult> more) { std::ranges::move(more, std::back_inserter(results)); };
    add(results_of(report_));
    for (const auto& [name, reduced] : further_) add(results_of(reduced, name));
    return results;
}

void CurveAnalysis::describe(SeriesReport& report) const {
    const std::lock_guard lock{mutex_};
    report.summaries["saxs"] = summary_of(report_);
    std::vector<std::string>& warnings = report.warnings;
    std::ranges::copy(warnings_, std::back_inserter(warnings));
    std::ranges::copy(unfinished_samples_, std::back_inserter(warnings));
    if (ended_ && report_.water && !report_.water->absolute_scale)
        warnings.push_back("the water gives no absolute scale: " + report_.water->absent);
    if (ended_ && report_.chromatogram && !report_.chromatogram->remark.empty())
        warnings.push_back(report_.chromatogram->remark);
    if (!failure_.empty()) warnings.push_back("the reduction of the curves failed: " + failure_);
    if (report_.fits_skipped > 0) {
        warnings.push_back(fmt::format("{} fits were skipped, for they were behind; raise analysis.saxs.fit.frames",
                                       report_.fits_skipped));
    }
}

}  // namespace beambroker::saxs

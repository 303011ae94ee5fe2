#include "analysis/crystallography/sweep_analysis.hpp"

#include <fmt/core.h>

#include "analysis/crystallography/index/index.hpp"
#include "analysis/crystallography/summaries.hpp"
#include "analysis/crystallography/sweep/solve.hpp"
#include "core/json.hpp"

namespace beambroker {
namespace {

constexpr uint64_t frames_between_sums = 16;

std::vector<sweep::Piece> pieces_of(const FrameResult& result) {
    const auto& x = *result.find<std::vector<float>>("spot_x_px");
    const auto& y = *result.find<std::vector<float>>("spot_y_px");
    const auto& counts = *result.find<std::vector<float>>("spot_intensity");
    const auto& in_ice = *result.find<std::vector<int32_t>>("spot_ice");
    std::vector<sweep::Piece> pieces;
    for (size_t i = 0; i < x.size(); ++i) {
        if (in_ice[i] == 0) pieces.push_back({{x[i] + 0.5, y[i] + 0.5}, counts[i]});
    }
    return pieces;
}

}  // namespace

SweepAnalysis::SweepAnalysis(const SeriesContext& series, PlanPtr plan, std::shared_ptr<CrystalStatistics> statistics,
                             TakeWhole take_whole)
    : series_{series},
      statistics_{std::move(statistics)},
      take_whole_{std::move(take_whole)},
      wedges_{*series.header},
      plan_{std::move(plan)},
      partials_{scan_, plan_->settings<SharedSettings>().spots.gain} {
    for (const sweep::Wedge& wedge : wedges_.list()) joiner_.break_before(wedge.first_frame);
    if (!wedges_.defect().empty()) report_.absent = wedges_.defect();
}

SweepAnalysis::~SweepAnalysis() {
    advances_.wait();
    second_analyses_.wait();
}

void SweepAnalysis::change(const PlanPtr& plan) {
    const std::lock_guard lock{mutex_};
    if (!plan->has<IndexStage>()) return;
    const auto cell_of = [](const Plan& of) { return of.settings<IndexSettings>().unit_cell; };
    if (course_ && (plan->inputs.geometry != plan_->inputs.geometry || cell_of(*plan) != cell_of(*plan_)))
        outdated_ = true;
    plan_ = plan;
}

void SweepAnalysis::admit(const Frame& frame, const Plan& /*plan*/, FrameContext& context) {
    const std::lock_guard lock{mutex_};
    if (StageInputPtr input = input_for(frame.id)) context.inputs.push_back(std::move(input));
}

// The frames of about a degree share one, since each must be sent to the other ranks.
StageInputPtr SweepAnalysis::input_for(uint64_t frame) {
    constexpr size_t most_kept = 16;
    if (!course_) return nullptr;
    const auto at_once = static_cast<uint64_t>(std::clamp(radians(1) / std::abs(scan_.increment_rad), 1.0, 1e6));
    const size_t wedge = wedges_.number_of(static_cast<double>(frame));
    const uint64_t first = frame - frame % at_once;
    if (inputs_.size() > most_kept) inputs_.clear();
    const auto [entry, is_new] = inputs_.try_emplace({wedge, first});
    if (!is_new) return entry->second;
    if (auto model = course_->at(wedge, static_cast<double>(first) + static_cast<double>(at_once) / 2))
        entry->second = std::make_shared<SweepInput>(std::move(*model));
    return entry->second;
}

SeriesAnalysis::Effort SweepAnalysis::effort_to_finish() const {
    const std::lock_guard lock{mutex_};
    return plan_->has<IndexStage>() ? Effort::some : Effort::none;
}

void SweepAnalysis::describe(SeriesReport& report) const {
    const std::lock_guard lock{mutex_};
    if (plan_->has<IndexStage>()) report.summaries["sweep"] = summary_of(report_);
    std::ranges::copy(warnings_, std::back_inserter(report.warnings));
}

void SweepAnalysis::take_written(const ResultPtr& written, const FrameRecord& /*record*/) {
    const FrameResult& result = *written;
    const bool tried = result.find<int64_t>("index_status") != nullptr;
    const bool early = tried && result.crystals.empty();
    if (!early) add_parts(result.frame_id, result.reflections);

    const std::lock_guard lock{mutex_};
    if (early) early_.insert(result.frame_id);
    if (tried && *result.find<int64_t>("spot_overflow") == 0) {
        joiner_.add(result.frame_id, pieces_of(result));
    } else {
        joiner_.skip(result.frame_id);
    }
    const double turned_rad = static_cast<double>(joiner_.frames() - frames_tried_) * std::abs(scan_.increment_rad);
    const bool due = turned_rad >= 0.999 * radians(plan_->settings<IndexSettings>().wedge_deg);
    if (due && !advancing_ && series_.live) post_advance();
}

void SweepAnalysis::post_advance() {
    advancing_ = true;
    if (!thread_) thread_.emplace("sweep", bounded_elsewhere);
    thread_->post([this, ticket = advances_.add()] { advance(); });
}

void SweepAnalysis::add_parts(uint64_t frame, std::span<const Reflection> parts) {
    std::vector<Reflection> sums;
    {
        const std::lock_guard lock{partials_mutex_};
        partials_.add(frame, parts, wedges_.number_of(static_cast<double>(frame)));
        // A frame with no parts may be noted by the thread that receives frames, which must not wait for the writer.
        if (!parts.empty() && ++frames_added_ % frames_between_sums == 0) sums = partials_.take_whole();
    }
    add_sums(std::move(sums));
}

void SweepAnalysis::add_sums(std::vector<Reflection> sums) {
    if (sums.empty()) return;
    statistics_->add(sums);
    std::unique_lock lock{mutex_};
    const std::shared_ptr<const sweep::Course> course = course_;
    lock.unlock();
    if (course) take_whole_(course->whole(), sums);
    series_.add_reflections(std::move(sums));
}

void SweepAnalysis::advance() {
    try {
        solve();
        catch_up();
    } catch (const std::exception& error) {
        const std::lock_guard lock{mutex_};
        failure_ = error.what();
        if (!course_) report_.absent = fmt::format("the indexer failed: {}", failure_);
    }
    const std::lock_guard lock{mutex_};
    advancing_ = false;
}

void SweepAnalysis::solve() {
    std::unique_lock lock{mutex_};
    frames_tried_ = joiner_.frames();
    if (!wedges_.defect().empty()) return;
    const std::vector<sweep::JoinedSpot> spots = joiner_.spots();
    const PlanPtr plan = plan_;
    const std::shared_ptr<const sweep::Course> earlier = course_;
    lock.unlock();

    const auto& settings = plan->settings<IndexSettings>();
    std::vector<sweep::JoinedSpot> on_one_scan = spots;
    for (sweep::JoinedSpot& spot : on_one_scan) spot.seen.frame = wedges_.on_first_scan(spot.seen.frame);
    SweepReport found = sweep::solve({plan->inputs.geometry, scan_}, on_one_scan, settings,
                                     *indexing::make_cpu_search(), earlier ? &earlier->whole() : nullptr);
    // One lattice may no longer fit the whole of a crystal that drifts, and can still be followed.
    const SweepModel* const whole = found.model ? &*found.model : earlier ? &earlier->whole() : nullptr;
    auto course = whole != nullptr ? std::make_shared<const sweep::Course>(*whole, wedges_, spots, settings) : nullptr;
    lock.lock();
    course_ = std::move(course);
    inputs_.clear();
    lost_ = earlier && !found.model;
    if (lost_) return;
    if (found.model) found.model = course_->whole();
    report_ = std::move(found);
}

void SweepAnalysis::catch_up() {
    std::unique_lock lock{mutex_};
    if (!course_ || !read_back_) return;
    const std::vector<Range> early = early_.ranges();
    const PlanPtr plan = plan_;
    lock.unlock();

    // They are outside the buffer's account, and share the workers with frames that cannot wait.
    const size_t most_at_once = 2 * series_.executor.workers();
    for (const auto& [first, last] : early) {
        for (uint64_t id = first; id <= last; ++id) {
            if (sent_again_.contains(id)) continue;
            second_analyses_.wait(most_at_once - 1);
            if (series_.given_up || series_.executor.skipping()) return;
            lock.lock();
            const FrameContext context{&series_.fft, {input_for(id)}};
            lock.unlock();
            std::optional<Frame> frame = context.inputs.front() ? read_back_(id) : std::nullopt;
            if (!frame) continue;
            const auto done = [this, ticket = second_analyses_.add()](FrameResult result) {
                add_second(std::move(result));
            };
            series_.executor.submit(
                {plan, std::make_shared<const Frame>(std::move(*frame)), context, done, &series_.given_up});
            sent_again_.insert(id);
        }
    }
}

void SweepAnalysis::add_second(FrameResult result) {
    add_parts(result.frame_id, result.reflections);
    if (result.outcome != Outcome::analysed) return;
    result.reflections = {};
    statistics_->add_again(result);
    series_.replace_result(std::make_shared<const FrameResult>(std::move(result)));
    const std::lock_guard lock{mutex_};
    ++caught_up_;
}

std::vector<SeriesResult> SweepAnalysis::finish() {
    if (effort_to_finish() == Effort::none) return {};
    advances_.wait();
    {
        const std::lock_guard lock{mutex_};
        joiner_.finish();
        post_advance();
    }
    advances_.wait();
    second_analyses_.wait();
    add_sums(partials_.take_all());
    const std::lock_guard lock{mutex_};
    warnings_ = last_warnings();
    return results_of(report_);
}

std::vector<std::string> SweepAnalysis::last_warnings() const {
    if (!course_) return {fmt::format("the rotation series was not indexed: {}", report_.absent)};
    std::vector<std::string> warnings = sweep::warnings_about(course_->whole(), plan_->inputs.geometry);
    if (outdated_) {
        warnings.emplace_back(
            "the lattice was found before the geometry or the cell was changed, and keeps its indices; process the "
            "master to index it anew");
    }
    if (lost_) warnings.emplace_back("the lattice is that of the earlier frames: it does not fit the whole series");
    if (const size_t others = course_->wedges_without_lattice(); others > 0) {
        warnings.push_back(
            fmt::format("{} of the {} wedges are not indexed or integrated: the others' lattice does not fit them",
                        others, wedges_.list().size()));
        return warnings;
    }
    if (caught_up_ == early_.size()) return warnings;
    std::string why = read_back_ ? "they could not be analysed again" : "frames are not saved";
    if (!failure_.empty()) why = failure_;
    warnings.push_back(
        fmt::format("{} of the frames from before the lattice was found are not indexed or integrated: {}",
                    early_.size() - caught_up_, why));
    return warnings;
}

}  // namespace beambroker

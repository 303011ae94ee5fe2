#include "analysis/beam/search.hpp"

#include "analysis/beam/beam_stage.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "gpu/fft/selector.hpp"

namespace beambroker {
namespace {

bool only_recentred(Geometry before, const Geometry& after, const ProposalPtr& found) {
    if (!found || !found->proposal.center) return false;
    constexpr double as_written_m = 1e-6;
    before.place(found->proposal.center->position, before.distance_m());
    return length(before.corner_m - after.corner_m) < as_written_m && before.fast == after.fast &&
           before.slow == after.slow;
}

}  // namespace

BeamSearch::~BeamSearch() {
    if (has_place_) places_.release();
}

void BeamSearch::admit(const Frame& /*frame*/, const Plan& plan, FrameContext& context) {
    if (!plan.has<BeamStage>()) return;
    const std::lock_guard lock{mutex_};
    wanted_ = true;
    has_place_ = has_place_ || places_.try_acquire();
    if (plan.inputs.settings->version < version_at_move_) return;
    if (!has_place_ || admitted_ >= plan.settings<BeamSettings>().frames) return;
    if (!sums_) sums_ = std::make_shared<beam::Accumulator>(plan.inputs.width, plan.inputs.height);
    ++admitted_;
    context.inputs.push_back(sums_);
}

void BeamSearch::take(const FrameResult& result, const FrameRecord& record) {
    const std::lock_guard lock{mutex_};
    if (!sums_ || record.context.find<beam::Accumulator>() != sums_.get()) return;
    admitted_ -= result.outcome == Outcome::skipped ? 1 : 0;
    added_ += result.outcome == Outcome::analysed ? 1 : 0;
}

void BeamSearch::change(const PlanPtr& plan) {
    const Geometry& geometry = plan->inputs.geometry;
    const std::lock_guard lock{mutex_};
    if (geometry == geometry_) return;
    if (!only_recentred(geometry_, geometry, proposal_)) {
        sums_ = nullptr;
        admitted_ = added_ = 0;
        version_at_move_ = plan->inputs.settings->version;
    }
    proposal_ = nullptr;
    geometry_ = geometry;
}

SeriesAnalysis::Effort BeamSearch::effort_to_finish() const {
    const std::lock_guard lock{mutex_};
    return sums_ ? Effort::seconds : Effort::none;
}

std::vector<SeriesResult> BeamSearch::finish() {
    ProposalPtr found;
    std::string failure;
    try {
        found = propose();
    } catch (const std::exception& error) {
        failure = error.what();
    }
    finished_(*this, found);
    const std::lock_guard lock{mutex_};
    failure_ = wanted_ && !has_place_ ? "those of earlier series were still being worked out" : failure;
    if (!found) return {};
    lost_ = added_ - std::min<uint64_t>(added_, found->proposal.frames);
    // As JSON, since the history should not keep the mask.
    last_ = [kept = to_json(found->proposal)](Json& fields) { fields = kept; };
    return results_of(found->proposal);
}

void BeamSearch::describe(SeriesReport& report) const {
    const std::lock_guard lock{mutex_};
    if (last_) report.summaries["beam"] = last_;
    if (lost_ > 0) {
        report.warnings.push_back(
            fmt::format("the beam's sums lack {} frames, which were lost with an analysis process", lost_));
    }
    if (!failure_.empty()) report.warnings.push_back("there are no proposals for the beam: " + failure_);
}

ProposalPtr BeamSearch::propose() {
    const std::lock_guard one_at_a_time{proposing_};
    std::unique_lock lock{mutex_};
    if (!sums_) return nullptr;
    ProposalPtr earlier = proposal_;
    const std::shared_ptr<beam::Accumulator> sums = sums_;
    const Geometry geometry = geometry_;
    lock.unlock();

    beam::Sums all;
    executor_.gather(sums, [&](ByteSpan bytes) { all.merge(sums->read_sums(bytes)); });
    if (earlier && earlier->proposal.frames == all.frames + sums->frames()) return earlier;
    all.merge(sums->snapshot());
    auto found = std::make_shared<const SeriesProposal>(
        SeriesProposal{series_id_, geometry.beam_center(), beam::propose(all, geometry, fft_.wait(), fallbacks_)});
    lock.lock();
    if (sums == sums_) proposal_ = found;
    return found;
}

}  // namespace beambroker

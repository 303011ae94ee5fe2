#include "broker/series/beam_search.hpp"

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
    if (has_place_) parts_.places.release();
}

std::shared_ptr<beam::Accumulator> BeamSearch::admit(const Plan& plan) {
    if (!plan.has<BeamStage>()) return nullptr;
    const std::lock_guard lock{mutex_};
    wanted_ = true;
    has_place_ = has_place_ || parts_.places.try_acquire();
    if (!has_place_ || admitted_ >= plan.inputs.settings->analysis.beam.frames) return nullptr;
    if (!sums_) {
        sums_ = std::make_shared<beam::Accumulator>(plan.inputs.width, plan.inputs.height);
        geometry_ = plan.inputs.geometry;
    }
    ++admitted_;
    return sums_;
}

void BeamSearch::withdraw(const std::shared_ptr<beam::Accumulator>& from) {
    const std::lock_guard lock{mutex_};
    if (from == sums_) --admitted_;
}

void BeamSearch::change(const Geometry& geometry) {
    const std::lock_guard lock{mutex_};
    if (geometry == geometry_) return;
    if (!only_recentred(geometry_, geometry, proposal_)) {
        sums_ = nullptr;
        admitted_ = 0;
    }
    proposal_ = nullptr;
    geometry_ = geometry;
}

bool BeamSearch::has_sums() const {
    const std::lock_guard lock{mutex_};
    return sums_ != nullptr;
}

bool BeamSearch::crowded_out() const {
    const std::lock_guard lock{mutex_};
    return wanted_ && !has_place_;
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
    if (parts_.others != nullptr) parts_.others->gather(sums, all);
    if (earlier && earlier->proposal.frames == all.frames + sums->frames()) return earlier;
    all.merge(sums->snapshot());
    auto found = std::make_shared<const SeriesProposal>(SeriesProposal{
        series_id_, geometry.beam_center(), beam::propose(all, geometry, {}, parts_.fft.wait(), parts_.fallbacks)});
    lock.lock();
    if (sums == sums_) proposal_ = found;
    return found;
}

}  // namespace beambroker

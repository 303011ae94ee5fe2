#include "broker/series/veto.hpp"

#include <cmath>

namespace beambroker {
namespace {

enum class Judgement { hit, blank, unknown };

Judgement judgement_of(const FrameResult& result) {
    if (result.outcome != Outcome::analysed) return Judgement::unknown;
    // A frame that overflowed, or had no valid pixel, has no `hit`.
    const auto* hit = result.find<int64_t>("hit");
    const auto* indexed = result.find<int64_t>("indexed");
    if ((hit != nullptr && *hit != 0) || (indexed != nullptr && *indexed != 0) || !result.crystals.empty()) {
        return Judgement::hit;
    }
    if (hit == nullptr || (indexed == nullptr && result.layout->find_if_any("indexed"))) return Judgement::unknown;
    return Judgement::blank;
}

/// Multiples of the golden ratio spread evenly but have no period, so they cannot fall in step with a laser or a
/// chopper, as every hundredth frame would.
bool in_kept_share(uint64_t frame_id, double share) {
    constexpr uint64_t golden_fraction = 0x9E3779B97F4A7C15;
    return std::ldexp(static_cast<double>((frame_id * golden_fraction) >> 11), -53) < share;
}

}  // namespace

std::optional<Column> Veto::column(const VetoSettings& settings) const {
    if (!applies(settings)) return std::nullopt;
    return Column{.name = "vetoed",
                  .path = "/entry/image/vetoed",
                  .type = ValueType::int32,
                  .description = settings.mode == VetoMode::drop ? "1 if the hit veto dropped the frame's pixels"
                                                                 : "1 if the hit veto would drop the frame's pixels"};
}

std::optional<std::string> Veto::warning(const ResultLayout& layout, const VetoSettings& settings) const {
    if (settings.mode == VetoMode::off) return std::nullopt;
    if (rotation_) return "the hit veto keeps every frame: this is a rotation series";
    if (!layout.find_if_any("hit")) return "the hit veto keeps every frame: spot finding is off";
    return std::nullopt;
}

void Veto::admit(const FramePtr& frame, bool can_judge, const VetoSettings& settings, Clock::time_point now) {
    if (!applies(settings) || frame->role) return outlets_.keep(frame);
    const std::lock_guard lock{mutex_};
    if (!report_) report_.emplace();
    if (!can_judge) {
        ++report_->unjudged;
        return outlets_.keep(frame);
    }
    const bool holds = settings.mode == VetoMode::drop;
    if (!holds) outlets_.keep(frame);
    const auto deadline = live_ ? now + from_seconds(settings.wait_s) : Clock::time_point::max();
    waiting_.emplace(frame->id, Waiting{holds ? frame : nullptr, deadline});
    deadlines_.emplace(deadline, frame->id);
    held_ += holds ? 1 : 0;
}

bool Veto::judge(FrameResult& result, const VetoSettings& settings, Clock::time_point now) {
    if (!applies(settings)) return false;
    const Judgement judgement = judgement_of(result);
    bool vetoed = false;
    std::unique_lock lock{mutex_};
    release_overdue(now);
    if (waiting_.contains(result.frame_id)) {
        vetoed = judgement == Judgement::blank && !in_kept_share(result.frame_id, settings.blank_share);
        if (vetoed) ++(settings.mode == VetoMode::drop ? report_->dropped : report_->marked);
        if (!vetoed && judgement == Judgement::blank) ++report_->blanks_kept;
        if (judgement == Judgement::unknown) ++report_->unjudged;
        release(result.frame_id, vetoed);
    }
    lock.unlock();
    if (result.layout) result.values.back() = int64_t{vetoed ? 1 : 0};
    return vetoed;
}

void Veto::release(uint64_t id, bool vetoed) {
    const Waiting waiting = std::move(waiting_.extract(id).mapped());
    deadlines_.erase({waiting.deadline, id});
    if (!waiting.held) return;
    if (--held_ == 0) none_held_.notify_all();
    (vetoed ? outlets_.drop : outlets_.keep)(waiting.held);
}

void Veto::release_overdue(Clock::time_point now) {
    while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
        ++report_->unjudged;
        release(deadlines_.begin()->second, false);
    }
}

void Veto::tick(Clock::time_point now) {
    const std::lock_guard lock{mutex_};
    release_overdue(now);
}

void Veto::wait_until_none_is_held() {
    std::unique_lock lock{mutex_};
    while (!none_held_.wait_for(lock, std::chrono::milliseconds{20}, [&] { return held_ == 0; })) {
        release_overdue(Clock::now());
    }
}

std::optional<VetoReport> Veto::report() const {
    const std::lock_guard lock{mutex_};
    return report_;
}

}  // namespace beambroker

// The part of CameraSeries for streams of frames alone, which have no header and no end.

#include <algorithm>

#include <fmt/core.h>

#include "broker/sequencer/camera_series.hpp"
#include "input/stream/camera_reader.hpp"

namespace beambroker {
namespace {

uint64_t number_of(const CameraFrame& frame) {
    return frame.frame.id;
}

bool are_near(uint64_t a, uint64_t b) {
    return std::max(a, b) - std::min(a, b) <= CameraSeries::slack;
}

}  // namespace

/// Whether the series is open, and has an empty row for this number.
bool CameraSeries::lacks(const Series& series, uint64_t number) const {
    const Tally* tally = tracker_.tally(series.key);
    return tally != nullptr && series.spans(number) && !tally->arrived.contains(number - *series.first);
}

/// Whether it fills a gap of a series that the camera has left, other than where it would count again.
bool CameraSeries::is_late(const std::optional<Series>& series, uint64_t number) const {
    if (!series || series->announced || series->superseded || !lacks(*series, number)) return false;
    const uint64_t id = number - *series->first;
    const uint64_t highest = series->highest_id.value_or(0);
    if (id > 0 && are_near(id, highest)) return series->count || id < highest;
    return series->count && id > slack;
}

/// Whether the `next` series begins with the very next frame, though this one is open.
bool CameraSeries::gives_way(const Series& series, const Preparation* next) const {
    return next != nullptr && (tracker_.tally(series.key)->aborted || next->accepted > series.last_heard + grace_);
}

/// Whether a number that is out of line in the current series is near one where an acquisition would begin.
bool CameraSeries::begins_anew(uint64_t number, const Preparation* next) const {
    const Series& series = *current_;
    if (series.spans(number)) {
        const uint64_t id = number - *series.first;
        return id <= slack && 2 * id <= series.highest_id.value_or(0);
    }
    const auto begins_at = [&](uint64_t first) { return first <= number && are_near(first, number); };
    return begins_at(0) || begins_at(given_first(next).value_or(0)) ||
           begins_at(*series.first + series.count.value_or(0));
}

/// One frame that is out of line decides nothing: it waits, and what follows tells a stray from another acquisition.
/// True if the frame was taken.
bool CameraSeries::doubt(CameraFrame& frame, const Preparation* next, Clock::time_point now) {
    const Series& series = *current_;
    const uint64_t number = number_of(frame);
    const uint64_t id = number - *series.first;
    const uint64_t highest = series.highest_id.value_or(0);
    const bool follows = !doubted_.empty() && are_near(number, number_of(doubted_.back()));
    if (number >= *series.first && id > highest && (series.spans(number) || series.overrun || are_near(id, highest))) {
        dismiss_doubted(now);
        return false;
    }
    if (lacks(series, number) && !follows) {
        // A camera that counts again may happen to begin in a gap.
        const bool has_gone_on = id == 0 || tracker_.tally(series.key)->arrived.size() > id + 1;
        if (id > slack || are_near(id, highest) || !has_gone_on) return false;
    }
    if (!follows) dismiss_doubted(now);
    doubted_.push_back(std::move(frame));
    doubted_at_ = now;
    const auto foreign = std::ranges::count_if(doubted_, [&](auto& one) { return !lacks(series, number_of(one)); });
    const bool anew = begins_anew(number_of(doubted_.front()), next) && number != number_of(doubted_.front());
    if (static_cast<uint64_t>(foreign) > (anew ? 1 : slack)) believe_doubted(now);
    return true;
}

/// Decides without further frames, if it is `forced` to or none need come.
void CameraSeries::settle_doubts(Clock::time_point now, bool forced) {
    if (doubted_.empty()) return;
    const Series& series = *current_;
    const Tally* tally = tracker_.tally(series.key);
    const PreparationPtr next = prepared_();
    const bool is_over =
        tally == nullptr || tally->ended || tally->aborted || series.highest_id.value_or(0) + 1 == series.count;
    const bool was_prepared = next && next->accepted <= doubted_at_;
    const bool fill_next = was_prepared && doubted_.size() >= next->frames.value_or(UINT64_MAX);
    if (!forced && !is_over && !fill_next) return;

    const uint64_t number = number_of(doubted_.front());
    const bool may_begin = begins_anew(number, next.get()) || ((is_over || fill_next) && !series.spans(number));
    const bool all_fit = std::ranges::all_of(doubted_, [&](auto& one) { return lacks(series, number_of(one)); });
    const bool is_new = all_fit ? number == series.first : was_prepared && may_begin;
    if (is_new && (was_prepared || !next)) return believe_doubted(now);
    dismiss_doubted(now);
}

/// They are of another acquisition.
void CameraSeries::believe_doubted(Clock::time_point now) {
    Series& series = *current_;
    const uint64_t number = number_of(doubted_.front());
    if (number > series.first && !series.spans(number)) {
        series.overrun = true;
    } else {
        series.superseded = true;
        if (previous_) previous_->superseded = true;
    }
    tracker_.expect_no_more(series.key, now);
    for (CameraFrame& frame : std::exchange(doubted_, {})) add_unannounced(std::move(frame), now);
}

/// They were late, or copies, or nobody's.
void CameraSeries::dismiss_doubted(Clock::time_point now) {
    for (CameraFrame& frame : std::exchange(doubted_, {})) {
        if (current_->spans(number_of(frame)) && tracker_.tally(current_->key) != nullptr) {
            const Clock::time_point last_heard = current_->last_heard;
            admit(*current_, std::move(frame), now);
            current_->last_heard = last_heard;
        } else {
            stray_(frame.frame, "its number was out of line with those around it");
        }
    }
}

/// Whether the frame is the open series' own, rather than the `next` one's or nobody's.
bool CameraSeries::continues(Series& series, uint64_t number, const Preparation* next, Clock::time_point now) {
    if (!series.spans(number)) {
        (number < series.first ? series.superseded : series.overrun) = true;
        tracker_.expect_no_more(series.key, now);
        return false;
    }
    if (next == nullptr) return true;
    const uint64_t id = number - *series.first;
    const uint64_t highest = series.highest_id.value_or(0);
    const std::optional<uint64_t> next_first = next->first_frame;
    const bool next_is_numbered = next_first > series.first;
    if (!gives_way(series, next) && !(next_is_numbered && number >= *next_first)) {
        if (series.count || next_is_numbered) return true;
        if (id <= highest) return id > 0 && (id == highest || is_late(series, number));
    }
    // None can have been lost at its end.
    if (!series.count && !tracker_.tally(series.key)->aborted && id == highest + 1) tracker_.end(series.key, now);
    return false;
}

void CameraSeries::add_unannounced(CameraFrame frame, Clock::time_point now) {
    const PreparationPtr next = prepared_();
    const uint64_t number = frame.frame.id;
    if (!held_.empty()) {
        if (current_ && current_->overrun && is_late(current_, number)) return admit(*current_, std::move(frame), now);
        held_.push_back(std::move(frame));
        if (!next || held_.size() == next->frames) release_held(now);
        return;
    }
    if (current_ && !current_->announced && number < *current_->first) {
        if (doubted_.empty() && is_late(previous_, number)) return admit(*previous_, std::move(frame), now);
        if (number > 1 && *current_->first - number <= slack && now - current_->last_heard <= grace_) {
            return stray_(frame.frame, fmt::format("its series had begun at number {}", *current_->first));
        }
    }
    const auto is_open = [&] { return current_ && !current_->announced && tracker_.tally(current_->key) != nullptr; };
    if (is_open() && current_->spans(number) && number - *current_->first == current_->highest_id.value_or(0) + 1 &&
        (current_->superseded || current_->overrun) && !are_near(number, last_number_.value_or(number))) {
        // It goes on where it left off, and has not counted its way back there.
        current_->superseded = current_->overrun = false;
        tracker_.expect_more(current_->key);
    }
    const bool runs_on = is_open() && !current_->superseded && !gives_way(*current_, next.get()) &&
                         (!next || current_->count || next->first_frame > current_->first);
    if (!runs_on && !doubted_.empty()) {
        settle_doubts(now, true);
        return add_unannounced(std::move(frame), now);
    }
    if (runs_on && doubt(frame, next.get(), now)) return;
    if (is_open() && !current_->superseded && continues(*current_, number, next.get(), now)) {
        return admit(*current_, std::move(frame), now);
    }
    if (!next) return give_up(frame, "no series was prepared for it");

    const bool echoes = current_ && current_->highest_id && number > slack && number >= *current_->first &&
                        number - *current_->first <= *current_->highest_id &&
                        number - *current_->first + slack > *current_->highest_id &&
                        now - current_->last_heard <= grace_ && number != current_->first;
    if (echoes) return stray_(frame.frame, "its series had closed");
    begin(std::move(frame), *next, now);
}

void CameraSeries::begin(CameraFrame frame, const Preparation& preparation, Clock::time_point now) {
    const uint64_t number = frame.frame.id;
    std::optional<uint64_t> first = given_first(&preparation);
    if (first && (number < *first || number - *first >= preparation.frames.value_or(UINT64_MAX))) {
        return give_up(frame, fmt::format("it is not of the prepared series, which begins at number {}", *first));
    }
    const bool follows_guess = !first && current_ && current_->guessed && number == *current_->first + *current_->count;
    if (!first && expected_first(number, frame.counts_from_zero, current_ ? &*current_ : nullptr) == number) {
        first = number;
    }
    if (!first) {
        held_.push_back(std::move(frame));
        held_until_ = now + hold;
        if (preparation.frames == 1U) release_held(now);
        return;
    }
    Series& series = open(camera::plain_start(), &preparation, now);
    series.first = first;
    series.guessed = follows_guess && series.count;
    if (follows_guess) {
        tracker_.remark(series.key,
                        fmt::format("frame 0 is the camera's number {}, where the series before is taken to "
                                    "end; if that one lost no frames at its start, every id here is too "
                                    "high as well, which first_frame would prevent",
                                    number));
    }
    admit(series, std::move(frame), now);
}

void CameraSeries::release_held(Clock::time_point now) {
    if (held_.empty()) return;
    std::vector<CameraFrame> frames = std::exchange(held_, {});
    const auto opening = std::span{frames}.first(std::min<size_t>(frames.size(), slack));
    std::ranges::stable_sort(opening, {}, number_of);
    auto rest = frames.begin();
    if (const PreparationPtr preparation = prepared_()) {
        const uint64_t least = number_of(frames.front());
        const uint64_t span = number_of(*std::ranges::max_element(frames, {}, number_of)) - least + 1;
        const std::optional<uint64_t> count = preparation->frames;
        const std::optional<uint64_t> expected =
            expected_first(least, frames.front().counts_from_zero, current_ ? &*current_ : nullptr);
        // However many were lost, unless the camera may be counting on from its last frame.
        const bool from_zero =
            !expected && frames.front().counts_from_zero && count > least && least <= last_number_.value_or(least);
        const uint64_t first = expected.value_or(0);
        // If the frames would not fit behind those that were taken to be lost, there were none.
        const bool first_known = (expected || from_zero) && !(count && least - first + span > *count);
        Series& series = open(camera::plain_start(), preparation.get(), now);
        series.first = first_known ? first : least;
        series.guessed = from_zero && first_known;
        note_assumed(series, least);
        if (!first_known) {
            tracker_.remark_if_short(
                series.key, fmt::format("frame 0 is the first that came, the camera's number {}; if frames were lost "
                                        "before it rather than at the end, every id is too low, which first_frame "
                                        "would prevent",
                                        least));
        }
        admit(series, std::move(*rest++), now);
    }
    for (; rest != frames.end(); ++rest) add_unannounced(std::move(*rest), now);
    if (current_) tracker_.settle_size(current_->key);  // they have waited already
}

}  // namespace beambroker

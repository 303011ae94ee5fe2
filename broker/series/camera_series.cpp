#include "broker/series/camera_series.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "broker/stream/camera_reader.hpp"

namespace beambroker {
namespace {

/// More messages than this between a series' last frame and its end are not believed.
constexpr uint64_t most_lost_at_the_end = 1'000'000;

}  // namespace

CameraSeries::CameraSeries(const InputSettings& settings, SeriesTracker& tracker, Prepared prepared,
                           SeriesTracker::Stray stray)
    : rule_{settings.first_frame},
      grace_{from_seconds(settings.end_grace_s)},
      tracker_{tracker},
      prepared_{std::move(prepared)},
      stray_{std::move(stray)} {}

CameraSeries::Series& CameraSeries::open(SeriesHeader header, const Booking* booking, Clock::time_point now) {
    const Preparation none;
    const Preparation& wanted = booking != nullptr ? booking->preparation : none;
    ++opened_;
    header.key = {wanted.series_id.value_or(opened_),
                  fmt::format("camera-{:x}-{}", header.start_date.time_since_epoch().count(), opened_)};
    Series series{.key = header.key,
                  .count = header.frame_count ? header.frame_count : wanted.frames,
                  .first = given_first(booking),
                  .last_heard = now};
    previous_ = std::exchange(current_, std::move(series));
    tracker_.start(std::make_shared<const SeriesHeader>(std::move(header)), now);
    return *current_;
}

void CameraSeries::admit(Series& series, CameraFrame frame, Clock::time_point now) {
    const uint64_t id = frame.frame.id - *series.first;
    if (id >= series.highest_id.value_or(0) && id < max_frames_per_series) {
        series.highest_id = id;
        series.highest_message = frame.message_number;
        last_number_ = frame.frame.id;
    }
    series.last_heard = now;
    frame.frame.series = series.key;
    frame.frame.id = id;
    tracker_.add(std::move(frame.frame), now);
    if (series.count && id == *series.count - 1) tracker_.expect_no_more(series.key, now);
}

void CameraSeries::give_up(const CameraFrame& frame, const std::string& reason) {
    last_number_ = frame.frame.id;
    stray_(frame.frame, reason);
}

std::optional<uint64_t> CameraSeries::given_first(const Booking* booking) const {
    if (booking != nullptr && booking->preparation.first_frame) return booking->preparation.first_frame;
    return rule_.rule == FirstFrame::Rule::given ? std::optional{rule_.number} : std::nullopt;
}

/// A camera either counts on, or begins again where it did before.
std::optional<uint64_t> CameraSeries::expected_first(uint64_t number, bool counts_from_zero,
                                                     const Series* before) const {
    if (rule_.rule == FirstFrame::Rule::received) return number;
    std::optional<uint64_t> best;
    const auto consider = [&](uint64_t first) {
        if (first <= number && number - first <= slack) best = std::max(best.value_or(0), first);
    };
    if (counts_from_zero || number == 0) consider(0);
    if (last_number_) consider(*last_number_ + 1);
    if (before != nullptr && before->first) {
        if (before->count) consider(*before->first + *before->count);
        if (*before->first <= 1) consider(*before->first);
    }
    return best;
}

void CameraSeries::note_assumed(const Series& series, uint64_t number) {
    if (series.first == number) return;
    tracker_.remark(series.key, fmt::format("the first frame to come had the camera's number {}, and those from {} "
                                            "are taken to be lost; if they are not, give first_frame",
                                            number, *series.first));
}

// Streams with a header and an end

void CameraSeries::start(CameraStart start, Clock::time_point now) {
    release_held(now);
    std::string start_json = start.header.other_fields_json + start.header.user_data_json;
    const bool repeats = current_ && current_->announced && !current_->highest_id && !current_->end_message &&
                         start.message_number && current_->start_json == start_json &&
                         tracker_.tally(current_->key) != nullptr;
    if (repeats) return;
    Series& series = open(std::move(start.header), prepared_().get(), now);
    series.announced = true;
    series.start_json = std::move(start_json);
    series.start_message = start.message_number;
    for (auto& early : std::exchange(early_, {})) {
        // Without numbers, there is no telling that a frame is not of an earlier series.
        const bool numbered = early.first.message_number && start.message_number;
        if (!numbered || !add_announced(early.first, now)) early_.push_back(std::move(early));
    }
}

bool CameraSeries::add_announced(CameraFrame& frame, Clock::time_point now) {
    const uint64_t number = frame.frame.id;
    const std::optional<uint64_t> message = frame.message_number;
    const auto covers = [&](const std::optional<Series>& series) {
        if (!series || !series->announced) return false;
        if (!message || !series->start_message) return &series == &current_;
        return *message > *series->start_message && *message < series->end_message.value_or(UINT64_MAX);
    };
    const bool is_current = covers(current_);
    if (!is_current && !(covers(previous_) && current_->start_message > message)) return false;
    Series& series = is_current ? *current_ : *previous_;

    // A later message that counts from the beginning again: the end and the next header were lost.
    if (series.highest_message && message > series.highest_message && *series.highest_id > 0 &&
        number <= *series.first) {
        series.end_message = message;
        tracker_.expect_no_more(series.key, now);
        return false;
    }
    if (!series.first) {
        const uint64_t between = message && series.start_message ? *message - *series.start_message - 1 : 0;
        const uint64_t least = between <= number ? number - between : number;
        series.first = expected_first(least, true, is_current && previous_ ? &*previous_ : nullptr).value_or(least);
        note_assumed(series, least);
    }
    if (number < *series.first) {
        give_up(frame, fmt::format("its series begins at number {}", *series.first));
    } else {
        admit(series, std::move(frame), now);
    }
    return true;
}

void CameraSeries::end(const CameraEnd& end, Clock::time_point now) {
    flush(now);
    const std::optional<uint64_t> message = end.message_number;
    std::optional<Series>& series = current_ && message && current_->start_message > message ? previous_ : current_;
    if (!series || series->end_message) return;
    series->end_message = message;

    // Where each message has the next number, the end's tells how many frames were sent after the last that came.
    std::optional<uint64_t> count;
    const uint64_t rows = series->highest_id ? *series->highest_id + 1 : 0;
    const std::optional<uint64_t> last = rows > 0 ? series->highest_message : series->start_message;
    if (last && series->start_message && message > last && *last - *series->start_message <= rows &&
        *message - *last <= most_lost_at_the_end) {
        count = rows + (*message - *last - 1);
    }
    tracker_.end(series->key, now, count > 0U && count <= max_frames_per_series ? count : std::nullopt);
}

void CameraSeries::add(CameraFrame frame, Clock::time_point now) {
    if (!frame.announced) return add_unannounced(std::move(frame), now);
    if (add_announced(frame, now)) return;
    // Its header may be on its way over another connection, unless the series has had to do without one.
    const bool goes_on = current_ && !current_->announced && !current_->end_message && tracker_.tally(current_->key);
    if (goes_on || !held_.empty()) return add_unannounced(std::move(frame), now);
    early_.emplace_back(std::move(frame), now + grace_);
}

void CameraSeries::release_early(Clock::time_point now, Clock::time_point until) {
    if (early_.empty() || early_.front().second > until) return;
    for (auto& early : std::exchange(early_, {})) add_unannounced(std::move(early.first), now);
}

// Streams of frames alone

/// Whether it fills a recent gap of a series that is still open.
bool CameraSeries::is_late(const std::optional<Series>& series, uint64_t number) const {
    if (!series || series->announced || series->superseded || !series->highest_id || number <= *series->first) {
        return false;
    }
    const Tally* tally = tracker_.tally(series->key);
    const uint64_t id = number - *series->first;
    return tally != nullptr && !tally->arrived.contains(id) && id + slack >= *series->highest_id &&
           id < series->count.value_or(*series->highest_id);
}

/// Whether the frame is the series' own, rather than the `next` one's or nobody's.
bool CameraSeries::continues(Series& series, uint64_t number, const Booking* next, Clock::time_point now) {
    const Tally* tally = tracker_.tally(series.key);
    if (tally == nullptr || series.announced || series.superseded) return false;
    const auto over = [&] {
        tracker_.expect_no_more(series.key, now);
        return false;
    };
    if (number < *series.first) {
        series.superseded = true;
        return over();
    }
    const uint64_t id = number - *series.first;
    const uint64_t highest = series.highest_id.value_or(0);
    if (series.count && id >= *series.count) return over();
    if (next == nullptr) {
        // One frame may come twice, but two in a row are another acquisition.
        const auto before =
            std::exchange(series.repeated_id, tally->arrived.contains(id) ? std::optional{id} : std::nullopt);
        series.superseded = series.repeated_id && before && id == *before + 1;
        return series.superseded ? over() : true;
    }

    const std::optional<uint64_t> next_first = next->preparation.first_frame;
    const bool had_stopped = next->booked > series.last_heard + grace_;
    if (tally->aborted || had_stopped || (next_first > series.first && number >= *next_first)) {
        if (!series.count && !tally->aborted && id == highest + 1) tracker_.end(series.key, now);
        return false;
    }
    if (id <= highest) return id > 0 && (id == highest || is_late(series, number));
    if (series.count || next_first > series.first) return true;
    if (id == highest + 1) tracker_.end(series.key, now);  // none can have been lost at its end
    return false;
}

void CameraSeries::add_unannounced(CameraFrame frame, Clock::time_point now) {
    const BookingPtr next = prepared_();
    if (!held_.empty()) {
        held_.push_back(std::move(frame));
        if (!next || held_.size() == next->preparation.frames) release_held(now);
        return;
    }
    const uint64_t number = frame.frame.id;
    if (current_ && !current_->announced && number < *current_->first) {
        if (is_late(previous_, number)) return admit(*previous_, std::move(frame), now);
        if (number > 1 && *current_->first - number <= slack && now - current_->last_heard <= grace_) {
            return stray_(frame.frame, fmt::format("its series had begun at number {}", *current_->first));
        }
    }
    if (current_ && continues(*current_, number, next.get(), now)) return admit(*current_, std::move(frame), now);
    if (!next) return give_up(frame, "no series was prepared for it");

    const bool echoes = current_ && current_->highest_id && number > slack && number >= *current_->first &&
                        number - *current_->first <= *current_->highest_id &&
                        number - *current_->first + slack > *current_->highest_id &&
                        now - current_->last_heard <= grace_ && number != current_->first;
    if (echoes) return stray_(frame.frame, "its series had closed");
    begin(std::move(frame), *next, now);
}

void CameraSeries::begin(CameraFrame frame, const Booking& booking, Clock::time_point now) {
    const uint64_t number = frame.frame.id;
    std::optional<uint64_t> first = given_first(&booking);
    if (first && (number < *first || number - *first >= booking.preparation.frames.value_or(UINT64_MAX))) {
        return give_up(frame, fmt::format("it is not of the prepared series, which begins at number {}", *first));
    }
    if (!first && expected_first(number, frame.counts_from_zero, current_ ? &*current_ : nullptr) == number) {
        first = number;
    }
    if (!first) {
        held_.push_back(std::move(frame));
        held_until_ = now + hold;
        if (booking.preparation.frames == 1U) release_held(now);
        return;
    }
    Series& series = open(camera::plain_start(), &booking, now);
    series.first = first;
    admit(series, std::move(frame), now);
}

void CameraSeries::release_held(Clock::time_point now) {
    if (held_.empty()) return;
    std::vector<CameraFrame> frames = std::exchange(held_, {});
    const auto number_of = [](const CameraFrame& frame) { return frame.frame.id; };
    const auto opening = std::span{frames}.first(std::min<size_t>(frames.size(), slack));
    std::ranges::stable_sort(opening, {}, number_of);
    auto rest = frames.begin();
    if (const BookingPtr booking = prepared_()) {
        const uint64_t least = number_of(frames.front());
        const uint64_t span = number_of(*std::ranges::max_element(frames, {}, number_of)) - least + 1;
        const std::optional<uint64_t> count = booking->preparation.frames;
        std::optional<uint64_t> first =
            expected_first(least, frames.front().counts_from_zero, current_ ? &*current_ : nullptr);
        // If the frames would not fit behind those that were taken to be lost, there were none.
        if (first && count && least - *first + span > *count) first.reset();
        Series& series = open(camera::plain_start(), booking.get(), now);
        series.first = first.value_or(least);
        note_assumed(series, least);
        if (!first) {
            tracker_.remark_if_short(
                series.key, fmt::format("frame 0 is the first that came, the camera's number {}; if frames were lost "
                                        "before it rather than at the end, every id is too low, which first_frame "
                                        "would prevent",
                                        least));
        }
        admit(series, std::move(*rest++), now);
    }
    for (; rest != frames.end(); ++rest) add_unannounced(std::move(*rest), now);
}

void CameraSeries::tick(Clock::time_point now, bool input_stalled) {
    if (input_stalled) {
        // They may be what fills the buffer. Nor is the camera silent while it is not being read.
        flush(now);
        if (current_) current_->last_heard = now;
        return;
    }
    release_early(now, now);
    if (now >= held_until_) release_held(now);
}

void CameraSeries::flush(Clock::time_point now) {
    release_early(now, Clock::time_point::max());
    while (!held_.empty()) release_held(now);
}

}  // namespace beambroker

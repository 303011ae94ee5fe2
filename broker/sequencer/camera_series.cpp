#include "broker/sequencer/camera_series.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "input/stream/camera_reader.hpp"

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

CameraSeries::Series& CameraSeries::open(SeriesHeader header, const Preparation* preparation, Clock::time_point now) {
    dismiss_doubted(now);
    const Preparation none;
    const Preparation& wanted = preparation != nullptr ? *preparation : none;
    ++opened_;
    header.key = {wanted.series_id.value_or(opened_),
                  fmt::format("camera-{:x}-{}", header.start_date.time_since_epoch().count(), opened_)};
    Series series{.key = header.key,
                  .count = header.frame_count ? header.frame_count : wanted.frames,
                  .first = given_first(preparation),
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

std::optional<uint64_t> CameraSeries::given_first(const Preparation* preparation) const {
    if (preparation != nullptr && preparation->first_frame) return preparation->first_frame;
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
    tracker_.remark(
        series.key,
        fmt::format("the first frame to come had the camera's number {}, and those from {} are taken to be "
                    "lost; if they are not, every id is {} too high{}, which first_frame would prevent",
                    number, *series.first, number - *series.first,
                    series.announced ? "" : " and the last frames are in a recovery file or the next series"));
}

// Streams with a header and an end

void CameraSeries::start(CameraStart start, Clock::time_point now) {
    settle_doubts(now, true);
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
    tracker_.hear_end({series->key, end.said.other_fields_json, end.said.message}, now,
                      count > 0U && count <= max_frames_per_series ? count : std::nullopt);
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

// Frames that wait

void CameraSeries::tick(Clock::time_point now, bool input_stalled) {
    if (input_stalled) {
        // They may be what fills the buffer. Nor is the camera silent while it is not being read.
        flush(now);
        if (current_) current_->last_heard = now;
        return;
    }
    release_early(now, now);
    if (now >= doubted_at_ + std::min<Clock::duration>(hold, grace_ / 2)) settle_doubts(now, false);
    if (now >= held_until_) release_held(now);
}

void CameraSeries::excuse_silence(Clock::time_point now) {
    if (current_ && now - current_->last_heard < grace_) current_->last_heard = now;
}

void CameraSeries::flush(Clock::time_point now) {
    release_early(now, Clock::time_point::max());
    while (!held_.empty() || !doubted_.empty()) {
        settle_doubts(now, true);
        release_held(now);
    }
}

}  // namespace beambroker

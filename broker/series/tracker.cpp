#include "broker/series/tracker.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

constexpr size_t remembered_series = 256;
/// In a series of unstated length, an id that is this far ahead is taken for a damaged one.
constexpr uint64_t longest_jump = 1'000'000;

/// Puts the frame's channels in the header's order.
void match_channels(const SeriesHeader& header, Frame& frame) {
    if (frame.images.size() != header.channels.size()) {
        fail("it has {} channels, but its series has {}", frame.images.size(), header.channels.size());
    }
    if (frame.images.size() == 1) return;
    for (auto place = frame.images.begin(); const Channel& channel : header.channels) {
        const auto found = std::ranges::find(place, frame.images.end(), channel.name, &EncodedImage::channel);
        if (found == frame.images.end()) fail("it lacks the channel {}", printable(channel.name));
        std::iter_swap(place++, found);
    }
}

/// Throws unless the frame can be a row of the series' dataset. A dataset has one encoding, so a frame in another
/// is compressed anew.
void conform(const SeriesHeader& header, const std::optional<EncodedImage>& first, Frame& frame) {
    if (!frame.defect.empty()) throw Error{frame.defect};
    match_channels(header, frame);
    const EncodedImage& model = first ? *first : frame.images.front();
    const PixelType type = header.pixel_type.value_or(model.type);
    for (EncodedImage& image : frame.images) {
        if (image.width != header.width || image.height != header.height) {
            fail("it has {} x {} pixels, but its series has {} x {}", image.width, image.height, header.width,
                 header.height);
        }
        if (image.type != type) fail("its pixels are {}, but its series' are {}", name_of(image.type), name_of(type));
        if (image.encoding == model.encoding) continue;
        const Bytes pixels = decode_chunk(image.chunk.view, image.format());
        image.chunk = SharedBytes::from(encode_chunk(pixels, model.encoding, bytes_per_pixel(type)));
        image.encoding = model.encoding;
    }
}

}  // namespace

SeriesTracker::SeriesList::iterator SeriesTracker::find(const SeriesKey& key) {
    return std::ranges::find_if(open_, [&](const Series& series) { return series.header->key == key; });
}

SeriesTracker::Closed* SeriesTracker::find_closed(const SeriesKey& key) {
    const auto found = std::ranges::find(closed_, key, &Closed::key);
    return found == closed_.end() ? nullptr : &*found;
}

void SeriesTracker::start(const HeaderPtr& header, Clock::time_point now) {
    if (const auto namesake = find(header->key); namesake != open_.end()) close(namesake);
    for (Series& earlier : open_) earlier.deadline = earlier.deadline.value_or(now + grace_);
    open_.push_back({header, open_sink_(header)});

    for (auto& early : std::exchange(early_frames_, {})) {
        if (early.message.series == header->key) {
            add(std::move(early.message), now);
        } else {
            early_frames_.push_back(std::move(early));
        }
    }
    if (std::erase_if(early_ends_, [&](const auto& early) { return early.message == header->key; }) > 0) {
        end(header->key, now);
    }
}

void SeriesTracker::add(Frame frame, Clock::time_point now) {
    const auto series = find(frame.series);
    if (series == open_.end()) {
        // After a series' end, its key may be used again by a sender that has no unique ids.
        if (const Closed* closed = find_closed(frame.series); closed != nullptr && !closed->ended) {
            stray_(frame, "its series had closed");
        } else {
            early_frames_.push_back({std::move(frame), now + grace_});
        }
        return;
    }
    admit(*series, std::move(frame));
    if (series->deadline) series->deadline = now + grace_;
    if (series->tally.arrived.size() == series->header->frame_count) close(series);
}

void SeriesTracker::admit(Series& series, Frame frame) {
    using enum SeriesSink::Refusal;
    Tally& tally = series.tally;
    const uint64_t limit =
        series.header->frame_count.value_or(std::min(tally.arrived.end() + longest_jump, max_frames_per_series));
    if (frame.id >= limit) {
        series.sink->refuse(frame, out_of_range, fmt::format("its id is not below {}", limit));
        return;
    }
    // A second copy is not looked at even if the first was unusable: that frame's outcome is already published.
    if (!tally.arrived.insert(frame.id)) {
        series.sink->refuse(frame, duplicate, "it came twice");
        return;
    }
    try {
        conform(*series.header, series.first, frame);
    } catch (const std::runtime_error& error) {
        series.sink->refuse(frame, unusable, error.what());
        return;
    }
    if (!series.first) series.first = {.type = frame.images.front().type, .encoding = frame.images.front().encoding};
    tally.usable.insert(frame.id);
    series.sink->accept(std::make_shared<const Frame>(std::move(frame)));
}

void SeriesTracker::end(const SeriesKey& key, Clock::time_point now) {
    if (const auto series = find(key); series != open_.end()) {
        series->tally.ended = true;
        series->deadline = now + grace_;
    } else if (Closed* closed = find_closed(key)) {
        closed->ended = true;
    } else {
        early_ends_.push_back({key, now + grace_});
    }
}

SeriesTracker::SeriesList::iterator SeriesTracker::close(SeriesList::iterator series) {
    closed_.push_front({series->header->key, series->tally.ended});
    if (closed_.size() > remembered_series) closed_.pop_back();
    series->sink->close(std::move(series->tally));
    return open_.erase(series);
}

void SeriesTracker::give_up_early_frames(Clock::time_point now) {
    for (; !early_frames_.empty() && early_frames_.front().deadline <= now; early_frames_.pop_front()) {
        const Frame& frame = early_frames_.front().message;
        stray_(frame, find_closed(frame.series) != nullptr ? "its series had closed" : "its series' start never came");
    }
}

void SeriesTracker::tick(Clock::time_point now, bool input_stalled) {
    for (auto series = open_.begin(); series != open_.end();) {
        if (series->deadline && input_stalled) series->deadline = now + grace_;
        const bool over = !input_stalled && series->deadline && *series->deadline <= now;
        series = over ? close(series) : std::next(series);
    }
    give_up_early_frames(now);
    std::erase_if(early_ends_, [&](const auto& early) { return early.deadline <= now; });
}

void SeriesTracker::close_all() {
    while (!open_.empty()) close(open_.begin());
    give_up_early_frames(Clock::time_point::max());
}

}  // namespace beambroker

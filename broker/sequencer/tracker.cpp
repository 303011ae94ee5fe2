#include "broker/sequencer/tracker.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/stream/camera_writer.hpp"

namespace beambroker {
namespace {

constexpr size_t remembered_series = 256;
/// An id that is this far ahead is taken for a damaged one, rather than have files made for all the rows between.
constexpr uint64_t longest_jump = 1'000'000;
/// So that a few such jumps cannot add up.
constexpr uint64_t most_rows_per_frame = 100;
constexpr size_t most_opening_frames = 4;
/// How long an end waits for its start. The same ids may be used again, by a series that it is not the end of.
constexpr std::chrono::seconds longest_skew{60};
constexpr std::chrono::seconds least_wait_in_doubt{5};
constexpr size_t most_early_end_bytes = 16'000'000;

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
void conform(const SeriesHeader& header, const std::optional<EncodedImage>& first, Frame& frame, ByteBudget* budget) {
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
        if (frame.message.proxy) image.encoding = model.encoding;  // its rank does the rest
        encode_as(image, model.encoding, budget);
    }
}

/// For a series whose start gave no size.
HeaderPtr with_size_of(const Frame& frame, SeriesHeader header) {
    header.width = frame.images.front().width;
    header.height = frame.images.front().height;
    return std::make_shared<const SeriesHeader>(std::move(header));
}

/// The first frame whose size and type another has too.
std::vector<Frame>::iterator first_borne_out(std::vector<Frame>& frames) {
    return std::ranges::find_if(frames, [&](const Frame& frame) {
        const auto is_alike = [&](const Frame& other) {
            if (&other == &frame || frame.images.empty() || other.images.empty()) return false;
            const EncodedImage& a = frame.images.front();
            const EncodedImage& b = other.images.front();
            return a.width == b.width && a.height == b.height && a.type == b.type;
        };
        return std::ranges::any_of(frames, is_alike);
    });
}

bool has_all(const Tally& tally) {
    return tally.arrived.size() == tally.count && tally.arrived.end() == tally.count;
}

}  // namespace

void encode_as(EncodedImage& image, Encoding encoding, ByteBudget* budget) {
    if (image.encoding == encoding) return;
    const Bytes pixels = decode_chunk(image.chunk.view, image.format());
    image.chunk = SharedBytes::from(encode_chunk(pixels, encoding, bytes_per_pixel(image.type)));
    image.encoding = encoding;
    image.found_offsets = nullptr;
    if (budget != nullptr) image.chunk = budget->charge_more(image.chunk, image.chunk.size());
}

SeriesTracker::SeriesList::iterator SeriesTracker::find(const SeriesKey& key) {
    return std::ranges::find_if(open_, [&](const Series& series) { return series.header->key == key; });
}

// Senders with several outputs, and previews, repeat a start. So can one that begins again, which only a frame tells.
void SeriesTracker::start(const HeaderPtr& header, Clock::time_point now) {
    const bool has_unique_id = !header->key.unique_id.empty();
    const StartMarks marks = StartMarks::of(*header);
    const auto is_the_same = [&](const Closed& series) { return series.key == header->key && series.marks == marks; };
    const bool was_seen = has_unique_id && std::ranges::any_of(closed_, is_the_same);
    if (const auto namesake = find(header->key); namesake != open_.end()) {
        if (was_seen || (has_unique_id && marks == namesake->marks)) {
            namesake->repeated_start = header;
            return;
        }
        close(namesake);
    } else if (was_seen) {
        echo_ = header;
        return;
    }
    open(header, now);
}

bool SeriesTracker::begins_again(const Series& series, const Frame& frame) {
    const auto earlier = series.fingerprints.find(frame.id);
    return series.repeated_start && frame.fingerprint && earlier != series.fingerprints.end() &&
           earlier->second != *frame.fingerprint;
}

void SeriesTracker::open(const HeaderPtr& header, Clock::time_point now) {
    echo_.reset();
    while (has_too_many_open()) close(open_.begin());
    for (Series& earlier : open_) {
        earlier.frame_wait = grace_;
        earlier.deadline = std::min(earlier.deadline.value_or(Clock::time_point::max()), now + grace_);
    }
    Series series{.marks = StartMarks::of(*header), .header = header, .last_heard = now, .frame_wait = grace_};
    series.sink = open_sink_(series.header);
    open_.push_back(std::move(series));

    for (auto& early : std::exchange(early_frames_, {})) {
        if (early.message.series == header->key) {
            add(std::move(early.message), now);
        } else {
            early_frames_.push_back(std::move(early));
        }
    }
    for (auto& early : std::exchange(early_ends_, {})) {
        if (early.end.key == header->key) {
            heed(early, now);
        } else {
            early_ends_.push_back(std::move(early));
        }
    }
}

bool SeriesTracker::has_too_many_open() const {
    if (open_.size() == most_open_series) return true;
    size_t header_bytes = 0;
    for (const Series& series : open_) header_bytes += series.header->footprint();
    return input_.budget != nullptr && open_.size() > 1 && header_bytes > input_.budget->fill().capacity_bytes;
}

// An end that is older than the grace time may be that of an earlier series with the same ids, whose successor must not
// be closed between two triggers. One that repeats a closed series' end may be just that, so it makes nothing whole.
void SeriesTracker::heed(const EarlyEnd& early, Clock::time_point now) {
    if (!early.repeats) hear_end(early.end, now);
    const auto series = find(early.end.key);
    if (series == open_.end() || (!early.repeats && now - early.came <= grace_)) return;
    series->frame_wait = std::max<Clock::duration>({grace_, 2 * (now - early.came), least_wait_in_doubt});
    series->deadline = now + series->frame_wait;
}

void SeriesTracker::add(Frame frame, Clock::time_point now) {
    if (echo_ && echo_->key == frame.series) open(HeaderPtr{echo_}, now);
    if (const auto earlier = find(frame.series); earlier != open_.end() && begins_again(*earlier, frame)) {
        const HeaderPtr start = earlier->repeated_start;
        earlier->tally.remarks.emplace_back("its sender began again with the same ids, which is the next series");
        close(earlier);
        open(start, now);
    }
    const auto series = find(frame.series);
    if (series == open_.end()) {
        // If the key is about to be used again, there is no telling which series the frame is of.
        if (std::ranges::count(closed_, frame.series, &Closed::key) > 0) {
            stray_(frame, "its series had closed");
        } else {
            last_without_start_ = frame.series;
            early_frames_.push_back({std::move(frame), now + grace_});
        }
        return;
    }
    if (frame.fingerprint) series->fingerprints.emplace(frame.id, *frame.fingerprint);
    admit(*series, std::move(frame), now);
    series->last_heard = now;
    series->stall.clear();
    if (series->deadline && !series->tally.aborted) series->deadline = now + series->frame_wait;
    if (series->tally.arrived.size() == series->header->frame_count || has_all(series->tally)) close(series);
}

void SeriesTracker::admit(Series& series, Frame frame, Clock::time_point now) const {
    using enum SeriesSink::Refusal;
    Tally& tally = series.tally;
    const uint64_t limit =
        std::min(series.header->frame_count.value_or(max_frames_per_series),
                 std::min(tally.arrived.end(), tally.arrived.size() * most_rows_per_frame) + longest_jump);
    // The sink has nowhere to keep a frame aside until it knows the size.
    if (frame.id >= limit || tally.arrived.contains(frame.id)) place_opening(series);
    if (frame.id >= limit) {
        series.sink->refuse(frame, out_of_range, fmt::format("its id is not below {}", limit));
        return;
    }
    // A second copy is not looked at even if the first was unusable: that frame's outcome is already published.
    if (!tally.arrived.insert(frame.id)) {
        series.sink->refuse(frame, duplicate, "it came twice");
        return;
    }
    if (!series.header->from_camera || series.first) return place(series, std::move(frame));
    std::vector<Frame>& opening = series.opening;
    if (opening.empty()) series.opening_until = now + size_wait;
    opening.push_back(std::move(frame));
    if (opening.size() == most_opening_frames || first_borne_out(opening) != opening.end()) place_opening(series);
}

/// The frame that is placed first gives the series its size and type.
void SeriesTracker::place_opening(Series& series) const {
    std::vector<Frame> frames = std::exchange(series.opening, {});
    auto model = first_borne_out(frames);
    if (model == frames.end()) model = std::ranges::find_if(frames, [](const Frame& f) { return !f.images.empty(); });
    if (model != frames.end()) std::rotate(frames.begin(), model, std::next(model));
    for (Frame& frame : frames) place(series, std::move(frame));
}

void SeriesTracker::place(Series& series, Frame frame) const {
    using enum SeriesSink::Refusal;
    if (series.header->channels.front().name.empty() && frame.images.size() > 1) {
        series.sink->refuse(frame, extra_channels, "the start lists no channels, so only the first has a row");
        frame.images.resize(1);
    }
    if (series.header->width == 0 && !frame.images.empty()) series.header = with_size_of(frame, *series.header);
    try {
        conform(*series.header, series.first, frame, input_.budget);
    } catch (const std::runtime_error& error) {
        if (series.header->width == 0 && series.unusable_before_first++ == 0) {
            series.first_cause = fmt::format("frame {}: {}", frame.id, error.what());
        }
        series.sink->refuse(frame, unusable, error.what());
        return;
    }
    if (!series.first) series.first = {.type = frame.images.front().type, .encoding = frame.images.front().encoding};
    series.tally.usable.insert(frame.id);
    // With a row to go to, it need not hold its pixels twice.
    if (series.header->from_camera && !frame.message.proxy) frame.message = camera::compressed_message(frame);
    series.sink->accept(std::make_shared<const Frame>(std::move(frame)));
}

bool SeriesTracker::hear_end(const End& end, Clock::time_point now, std::optional<uint64_t> count) {
    const SeriesKey& key = end.key;
    if (echo_ && echo_->key == key) echo_.reset();
    if (const auto series = find(key); series != open_.end()) {
        series->tally.ended = true;
        series->frame_wait = grace_;
        series->tally.end_note->hear(end);
        if (!series->tally.aborted) series->deadline = now + grace_;
        series->sink->hear_end();
        if (count && !series->header->frame_count) series->tally.count = count;
        if (has_all(series->tally)) close(series);
        return true;
    }
    const auto closed = std::ranges::find(closed_, key, &Closed::key);
    if (closed != closed_.end()) {
        const bool repeats = closed->end_note->was_heard();
        closed->end_note->hear(end);
        if (repeats) remember_early({{key}, now, true});
    } else if (!input_.in_order || !key.unique_id.empty() || last_without_start_ != key) {
        // Otherwise it follows its own frames on a link that keeps the order, so the start was missed.
        remember_early({{key, end.other_fields_json}, now, false});
    }
    return false;
}

void SeriesTracker::remember_early(EarlyEnd early) {
    early_ends_.push_back(std::move(early));
    const auto bytes_of_end = [](const EarlyEnd& of) {
        return of.end.key.unique_id.size() + of.end.other_fields_json.size();
    };
    size_t bytes = 0;
    for (const EarlyEnd& each : early_ends_) bytes += bytes_of_end(each);
    while (early_ends_.size() > remembered_series || (early_ends_.size() > 1 && bytes > most_early_end_bytes)) {
        bytes -= bytes_of_end(early_ends_.front());
        early_ends_.pop_front();
    }
}

void SeriesTracker::expect_no_more(const SeriesKey& key, Clock::time_point now) {
    if (const auto series = find(key); series != open_.end())
        series->deadline = series->deadline.value_or(now + grace_);
}

void SeriesTracker::expect_more(const SeriesKey& key) {
    if (open_.empty()) return;
    Series& newest = open_.back();
    if (newest.header->key == key && !newest.tally.ended && !newest.tally.aborted) newest.deadline.reset();
}

void SeriesTracker::settle_size(const SeriesKey& key) {
    if (const auto series = find(key); series != open_.end()) place_opening(*series);
}

std::optional<Encoding> SeriesTracker::other_encoding_for(const Frame& frame) {
    const auto series = find(frame.series);
    if (series == open_.end() || !series->first || frame.message.proxy || !frame.defect.empty()) return std::nullopt;
    const auto fits = [&](const EncodedImage& image) { return image.pixel_count() == series->header->pixel_count(); };
    const auto differs = [&](const EncodedImage& image) { return image.encoding != series->first->encoding; };
    const bool needs_it = std::ranges::any_of(frame.images, differs) && std::ranges::all_of(frame.images, fits);
    return needs_it ? std::optional{series->first->encoding} : std::nullopt;
}

const Tally* SeriesTracker::tally(const SeriesKey& key) {
    const auto series = find(key);
    return series == open_.end() ? nullptr : &series->tally;
}

void SeriesTracker::remark(const SeriesKey& key, std::string text) {
    if (const auto series = find(key); series != open_.end()) series->tally.remarks.push_back(std::move(text));
}

void SeriesTracker::remark_if_short(const SeriesKey& key, std::string text) {
    if (const auto series = find(key); series != open_.end()) series->tally.remark_if_short = std::move(text);
}

bool SeriesTracker::abort(const SeriesKey& key, Clock::time_point now) {
    const auto series = find(key);
    if (series == open_.end()) return false;
    series->tally.aborted = true;
    series->frame_wait = grace_;
    series->deadline = std::min(series->deadline.value_or(Clock::time_point::max()), now + grace_);
    return true;
}

SeriesTracker::SeriesList::iterator SeriesTracker::close(SeriesList::iterator series) {
    place_opening(*series);
    if (series->unusable_before_first > 0) {
        series->tally.remarks.push_back(fmt::format("{} could be decoded, so {} went to a recovery file; {}",
                                                    series->first ? "at first no frame" : "no frame",
                                                    series->unusable_before_first, series->first_cause));
    }
    closed_.push_front({series->header->key, series->marks, series->tally.end_note});
    if (closed_.size() > remembered_series) closed_.pop_back();
    if (Tally& tally = series->tally;
        !tally.remark_if_short.empty() && !tally.aborted && series->header->frame_count > tally.arrived.end()) {
        tally.remarks.push_back(tally.remark_if_short);
    }
    series->sink->close(std::move(series->tally));
    return open_.erase(series);
}

void SeriesTracker::give_up_early_frames(Clock::time_point now) {
    for (; !early_frames_.empty() && early_frames_.front().deadline <= now; early_frames_.pop_front()) {
        stray_(early_frames_.front().message,
               "its series' start never came: the daemon began after it, or a second consumer took it");
    }
}

size_t SeriesTracker::early_bytes() const {
    size_t bytes = 0;
    for (const auto& early : early_frames_) bytes += early.message.footprint();
    return bytes;
}

std::string SeriesTracker::stall(Clock::time_point now, Clock::duration limit) {
    // A start gives every earlier series a deadline, so only the newest can be without one.
    if (open_.empty() || open_.back().deadline) return {};
    Series& series = open_.back();
    const SeriesHeader& header = *series.header;
    if (now - series.last_heard < std::max(limit, from_seconds(3 * header.frame_time_s.value_or(0)))) return {};
    if (!series.stall.empty()) return series.stall;

    const RangeSet& arrived = series.tally.arrived;
    const auto since = std::chrono::system_clock::now() - (now - series.last_heard);
    series.stall = fmt::format("series {} is stalled: nothing has come since {}, after {} frames{}", header.key.id,
                               format_date(since), arrived.size(),
                               header.frame_count ? fmt::format(" of {}", *header.frame_count) : "");
    if (arrived.size() < arrived.end())
        series.stall += "; missing so far: " + format_ranges(arrived.gaps(arrived.end()));
    if (const auto hint = second_consumer_hint(arrived)) series.stall += "; " + *hint;
    return series.stall;
}

void SeriesTracker::extend_grace(Clock::time_point now, Extend extend) {
    for (Series& series : open_) {
        if (series.tally.aborted && extend == Extend::but_for_aborted) continue;
        place_opening(series);  // they may be what fills the buffer
        series.last_heard = now;
        if (series.deadline) series.deadline = now + series.frame_wait;
    }
    for (auto& early : early_frames_) early.deadline = now + grace_;
    for (EarlyEnd& early : early_ends_)
        early.came = std::max(early.came, now - std::max<Clock::duration>(grace_, longest_skew / 2));
}

void SeriesTracker::tick(Clock::time_point now) {
    for (Series& series : open_) {
        if (series.opening_until <= now) place_opening(series);
    }
    for (auto series = open_.begin(); series != open_.end();) {
        series = series->deadline && *series->deadline <= now ? close(series) : std::next(series);
    }
    give_up_early_frames(now);
    std::erase_if(early_ends_, [&](const EarlyEnd& early) {
        return now - early.came > std::max<Clock::duration>(grace_, longest_skew);
    });
}

void SeriesTracker::close_all() {
    while (!open_.empty()) close(open_.begin());
    give_up_early_frames(Clock::time_point::max());
}

}  // namespace beambroker

#include "writer/journal.hpp"

#include <zlib.h>

#include "core/error.hpp"
#include "core/scan_plan.hpp"

namespace beambroker {
namespace {

// An entry is the length and the CRC-32 of its body (u32 each), then the body, whose first byte is its kind.
enum class Kind : uint8_t { format = 1, frame = 2, sealed = 3, vetoed_frame = 4, keys = 5, details = 6 };
constexpr uint8_t has_role = 1;
constexpr uint8_t has_angle = 2;
constexpr uint8_t has_series_date = 1;
constexpr uint8_t has_stop_time = 2;
constexpr size_t prefix_bytes = 8;

uint32_t checksum(ByteSpan body) {
    return static_cast<uint32_t>(crc32_z(0, body.data(), body.size()));
}

Bytes body_of(Kind kind, auto... fields) {
    Bytes body{static_cast<uint8_t>(kind)};
    (append_little_endian(body, fields), ...);
    return body;
}

Bytes entry_with(const Bytes& body) {
    Bytes entry;
    append_little_endian(entry, static_cast<uint32_t>(body.size()));
    append_little_endian(entry, checksum(body));
    append(entry, body);
    return entry;
}

template <class T>
T take(ByteSpan& body) {
    if (body.size() < sizeof(T)) fail("an entry is too short");
    const T value = load_little_endian<T>(body.data());
    body = body.subspan(sizeof(T));
    return value;
}

/// It comes before its frame's entry, so that no frame is listed without it.
Bytes keys_entry(const JournalFrame& frame) {
    if (!frame.role && !frame.angle_deg) return {};
    Bytes body = body_of(Kind::keys);
    body.push_back((frame.role ? has_role : 0) | (frame.angle_deg ? has_angle : 0));
    if (frame.role) append_little_endian(body, *frame.role);
    if (frame.angle_deg) append_little_endian(body, *frame.angle_deg);
    return entry_with(body);
}

void take_keys(ByteSpan body, JournalFrame& frame) {
    const auto has = take<uint8_t>(body);
    if (has == 0) fail("unknown frame keys");
    if ((has & has_role) != 0) frame.role = take<FrameRole>(body);
    if ((has & has_angle) != 0) frame.angle_deg = take<double>(body);
    if (has > (has_role | has_angle) || frame.role > FrameRole::invalid || !body.empty()) fail("unknown frame keys");
}

/// It comes before the keys. Being an entry of its own, it is passed over by a release that does not know it.
Bytes details_entry(const JournalFrame& frame) {
    Bytes body = body_of(Kind::details, static_cast<uint8_t>(frame.checksums.size()));
    for (const uint64_t sum : frame.checksums) append_little_endian(body, sum);
    body.push_back((frame.series_date ? has_series_date : 0) | (frame.stop_time_s ? has_stop_time : 0));
    if (frame.series_date) {
        append_little_endian(body, std::chrono::nanoseconds{frame.series_date->time_since_epoch()}.count());
    }
    if (frame.stop_time_s) append_little_endian(body, *frame.stop_time_s);
    append(body, bytes_of(frame.other_fields_json));
    const bool says_nothing = body.size() == 3;
    return says_nothing ? Bytes{} : entry_with(body);
}

void take_details(ByteSpan body, JournalFrame& frame) {
    frame.checksums.resize(take<uint8_t>(body));
    for (uint64_t& sum : frame.checksums) sum = take<uint64_t>(body);
    const auto has = take<uint8_t>(body);
    if ((has & has_series_date) != 0) frame.series_date = Date{std::chrono::nanoseconds{take<int64_t>(body)}};
    if ((has & has_stop_time) != 0) frame.stop_time_s = take<double>(body);
    if (has > (has_series_date | has_stop_time) || frame.series_date.value_or(Date{}) < Date{})
        fail("unknown frame details");
    frame.other_fields_json = text_of(body);
}

/// Reads a file more or less from front to back, in few calls and with little memory.
class ReadAhead {
public:
    explicit ReadAhead(const Path& path) : file_{File::open_for_reading(path)}, size_{file_.size()} {}

    /// When it was opened.
    uint64_t size() const { return size_; }

    /// Fewer bytes where the file ends. They are valid until the next call.
    ByteSpan at(uint64_t offset, size_t size) {
        constexpr size_t least_bytes = 1 << 20;
        if (offset < first_ || offset + size > first_ + held_.size()) {
            held_ = file_.read_at(offset, std::max(size, least_bytes));
            first_ = offset;
        }
        const ByteSpan rest = ByteSpan{held_}.subspan(offset - first_);
        return rest.first(std::min(size, rest.size()));
    }

private:
    File file_;
    uint64_t size_;
    Bytes held_;
    uint64_t first_ = 0;
};

/// `next` carries what entries have for the frame that follows them. Gives that frame, once its own entry has come.
std::optional<JournalFrame> apply(ByteSpan body, Journal& journal, JournalFrame& next) {
    const auto kind = take<Kind>(body);
    JournalFrame frame = std::exchange(next, {});
    if (kind == Kind::format) {
        const StoredFormat format{take<PixelType>(body), take<Encoding>(body)};
        if (format.type > PixelType::float32 || format.encoding > Encoding::bszstd) fail("unknown pixel format");
        journal.format = format;
    } else if (kind == Kind::frame || kind == Kind::vetoed_frame) {
        frame.vetoed = kind == Kind::vetoed_frame;
        frame.id = take<uint64_t>(body);
        frame.start_time_s = take<double>(body);
        frame.real_time_s = take<double>(body);
        frame.chunks.resize(take<uint8_t>(body));
        for (Extent& chunk : frame.chunks) chunk = {take<uint64_t>(body), take<uint64_t>(body)};
        frame.user_data_json = text_of(body);
        if (!frame.checksums.empty() && frame.checksums.size() != frame.chunks.size())
            fail("a chunk lacks its checksum");
        journal.user_data_bytes += frame.user_data_json.size();
        journal.other_fields_bytes += frame.other_fields_json.size();
        journal.sealed_rows.reset();
        return frame;
    } else if (kind == Kind::details) {
        take_details(body, next);
    } else if (kind == Kind::keys) {
        if (!frame.role && !frame.angle_deg) next = std::move(frame);
        take_keys(body, next);
    } else if (kind == Kind::sealed) {
        journal.sealed_rows = take<uint64_t>(body);
    }
    return std::nullopt;
}

}  // namespace

Bytes format_entry(const StoredFormat& format) {
    return entry_with(body_of(Kind::format, format.type, format.encoding));
}

Bytes frame_entry(const JournalFrame& frame) {
    Bytes body = body_of(frame.vetoed ? Kind::vetoed_frame : Kind::frame, frame.id, frame.start_time_s,
                         frame.real_time_s, static_cast<uint8_t>(frame.chunks.size()));
    for (const Extent& chunk : frame.chunks) {
        append_little_endian(body, chunk.offset);
        append_little_endian(body, chunk.size);
    }
    append(body, bytes_of(frame.user_data_json));
    Bytes entries = details_entry(frame);
    append(entries, keys_entry(frame));
    append(entries, entry_with(body));
    return entries;
}

Bytes sealed_entry(uint64_t rows) {
    return entry_with(body_of(Kind::sealed, rows));
}

Journal scan_journal(const Path& path, const std::function<void(JournalFrame&)>& visit) {
    Journal journal;
    if (!name_taken(path)) return journal;
    ReadAhead file{path};
    JournalFrame next;
    for (uint64_t at = 0; at + prefix_bytes < file.size();) {
        ByteSpan prefix = file.at(at, prefix_bytes + 1);
        const auto length = take<uint32_t>(prefix);
        const auto expected = take<uint32_t>(prefix);
        // Past damage, the next entry is looked for at every byte.
        const bool searching = at > journal.valid_bytes;
        const bool fits = length > 0 && length <= file.size() - at - prefix_bytes &&
                          (!searching || take<Kind>(prefix) <= Kind::details);
        const ByteSpan body = fits ? file.at(at + prefix_bytes, length) : ByteSpan{};
        if (!fits || checksum(body) != expected) {
            next = {};
            ++at;
            continue;
        }
        auto frame = with_context(path.native(), [&] { return apply(body, journal, next); });
        journal.damaged_bytes += at - journal.valid_bytes;
        journal.valid_bytes = at += prefix_bytes + length;
        if (frame) visit(*frame);
    }
    return journal;
}

Journal read_journal(const Path& path) {
    std::vector<JournalFrame> frames;
    Journal journal = scan_journal(path, [&](JournalFrame& frame) {
        std::string{}.swap(frame.user_data_json);
        std::string{}.swap(frame.other_fields_json);
        frames.push_back(std::move(frame));
    });
    journal.frames = std::move(frames);
    return journal;
}

}  // namespace beambroker

#include "writer/journal.hpp"

#include <zlib.h>

#include "core/error.hpp"
#include "core/scan_plan.hpp"

namespace beambroker {
namespace {

// An entry is the length and the CRC-32 of its body (u32 each), then the body, whose first byte is its kind.
enum class Kind : uint8_t { format = 1, frame = 2, sealed = 3, vetoed_frame = 4, keys = 5 };
constexpr uint8_t has_role = 1;
constexpr uint8_t has_angle = 2;
constexpr size_t prefix_bytes = 8;

uint32_t checksum(ByteSpan body) {
    return static_cast<uint32_t>(crc32_z(0, body.data(), body.size()));
}

Bytes body_of(Kind kind) {
    return {static_cast<uint8_t>(kind)};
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
    if ((has & has_role) != 0) frame.role = take<FrameRole>(body);
    if ((has & has_angle) != 0) frame.angle_deg = take<double>(body);
    if (has > (has_role | has_angle) || frame.role > FrameRole::invalid || !body.empty()) fail("unknown frame keys");
}

/// `keyed` carries what one entry has for the next.
void apply(ByteSpan body, Journal& journal, JournalFrame& keyed) {
    const auto kind = take<Kind>(body);
    JournalFrame begun = std::exchange(keyed, {});
    if (kind == Kind::format) {
        const StoredFormat format{take<PixelType>(body), take<Encoding>(body)};
        if (format.type > PixelType::float32 || format.encoding > Encoding::bszstd) fail("unknown pixel format");
        journal.format = format;
    } else if (kind == Kind::frame || kind == Kind::vetoed_frame) {
        JournalFrame& frame = journal.frames.emplace_back(std::move(begun));
        frame.vetoed = kind == Kind::vetoed_frame;
        frame.id = take<uint64_t>(body);
        frame.start_time_s = take<double>(body);
        frame.real_time_s = take<double>(body);
        frame.chunks.resize(take<uint8_t>(body));
        for (Extent& chunk : frame.chunks) chunk = {take<uint64_t>(body), take<uint64_t>(body)};
        frame.user_data_json = text_of(body);
        journal.sealed_rows.reset();
    } else if (kind == Kind::keys) {
        take_keys(body, keyed);
    } else if (kind == Kind::sealed) {
        journal.sealed_rows = take<uint64_t>(body);
    }
}

}  // namespace

Bytes format_entry(const StoredFormat& format) {
    Bytes body = body_of(Kind::format);
    append_little_endian(body, format.type);
    append_little_endian(body, format.encoding);
    return entry_with(body);
}

Bytes frame_entry(const JournalFrame& frame) {
    Bytes body = body_of(frame.vetoed ? Kind::vetoed_frame : Kind::frame);
    append_little_endian(body, frame.id);
    append_little_endian(body, frame.start_time_s);
    append_little_endian(body, frame.real_time_s);
    append_little_endian(body, static_cast<uint8_t>(frame.chunks.size()));
    for (const Extent& chunk : frame.chunks) {
        append_little_endian(body, chunk.offset);
        append_little_endian(body, chunk.size);
    }
    append(body, bytes_of(frame.user_data_json));
    Bytes entries = keys_entry(frame);
    append(entries, entry_with(body));
    return entries;
}

Bytes sealed_entry(uint64_t rows) {
    Bytes body = body_of(Kind::sealed);
    append_little_endian(body, rows);
    return entry_with(body);
}

Journal read_journal(const Path& path) {
    Journal journal;
    if (!name_taken(path)) return journal;
    const Bytes bytes = read_file(path);
    JournalFrame keyed;
    for (ByteSpan rest = bytes; rest.size() > prefix_bytes;) {
        const auto length = take<uint32_t>(rest);
        const auto expected = take<uint32_t>(rest);
        if (length == 0 || length > rest.size() || checksum(rest.first(length)) != expected) break;
        with_context(path.string(), [&] { apply(rest.first(length), journal, keyed); });
        rest = rest.subspan(length);
        journal.valid_bytes = bytes.size() - rest.size();
    }
    return journal;
}

}  // namespace beambroker

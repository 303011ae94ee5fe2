#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/bytes.hpp"
#include "core/chunk.hpp"
#include "core/pixels.hpp"
#include "core/range_set.hpp"
#include "core/time.hpp"

namespace beambroker {

enum class FrameRole : uint8_t;  // in scan_plan.hpp

/// Detectors reuse series numbers, so both parts identify a series.
struct SeriesKey {
    uint64_t id = 0;
    std::string unique_id;

    bool operator==(const SeriesKey&) const = default;
};

/// One channel of one exposure, as it was sent.
struct EncodedImage {
    std::string channel;
    uint32_t width = 0;
    uint32_t height = 0;
    PixelType type = PixelType::uint16;
    Encoding encoding = Encoding::raw;
    SharedBytes chunk;
    SharedArray<uint32_t> found_offsets;  ///< of its blocks, for `recall_blocks`; or null

    std::span<const uint32_t> block_offsets() const {
        return found_offsets ? *found_offsets : std::span<const uint32_t>{};
    }
    size_t pixel_count() const { return size_t{width} * height; }
    ChunkFormat format() const { return {encoding, bytes_per_pixel(type), pixel_count() * bytes_per_pixel(type)}; }
};

/// Stands in for what another rank has, since pixels never travel between ranks.
struct Proxy {
    size_t rank = 0;
    uint64_t ticket = 0;  ///< by which that rank knows the message
    size_t bytes = 0;     ///< of the message
};

/// All that arrived as one message: one part in Stream V2, several in V1, and none for a frame from a file.
struct RawMessage {
    std::vector<SharedBytes> parts;
    std::shared_ptr<const Proxy> proxy;  ///< if set, there are no parts here, and its frame's chunks are empty

    size_t size() const {
        size_t bytes = proxy ? proxy->bytes : 0;
        for (const SharedBytes& part : parts) bytes += part.size();
        return bytes;
    }
};

/// How a sender was seen to mark gaps or bad pixels.
struct NegativeMarks {
    bool all = false;           ///< every negative value is a mark
    std::vector<Range> pixels;  ///< or else, among negative noise, those of these indices

    bool any() const { return all || !pixels.empty(); }
};

/// One exposure. Once it is admitted to a series it is immutable, and writer, worker and preview share it.
struct Frame {
    SeriesKey series;
    uint64_t id = 0;
    std::vector<EncodedImage> images;  ///< one per channel; the first is analysed
    std::optional<double> start_time_s;
    std::optional<double> real_time_s;
    std::optional<FrameRole> role;    ///< if its message says; `scan_point` has the last word on both
    std::optional<double> angle_deg;  ///< likewise; finite
    std::string user_data_json;
    std::string defect;               ///< why its pixels cannot be used; empty if they can
    std::string remark;               ///< something odd about a usable frame, for the series' warnings
    RawMessage message;               ///< kept aside if the frame has no place in a series
    std::optional<Date> series_date;  ///< from which its times count, if its message says
    std::optional<double> stop_time_s;
    std::string other_fields_json;  ///< fields of its message that have no place above
    /// Of its pixels as they were sent, for the first few frames of a series. It tells a copy from a new exposure.
    std::optional<uint64_t> fingerprint;
    std::shared_ptr<const NegativeMarks> negative_marks;  ///< or null; its sender's frames share them
    bool partial = false;                                 ///< some of its pixels never came, and are invalid

    size_t text_bytes() const { return user_data_json.size() + other_fields_json.size(); }
    /// The memory that this frame holds.
    size_t footprint() const;
    static constexpr size_t bookkeeping_bytes = 1024;
};

using FramePtr = std::shared_ptr<const Frame>;

/// The first bytes of each CBOR record in a file of messages that were kept aside.
constexpr std::string_view kept_message_opening = "\xA3\x67message";

}  // namespace beambroker

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/chunk.hpp"
#include "core/file.hpp"
#include "core/frame.hpp"

/// A data file's journal says where each frame's chunks lie. An entry is appended after the chunks are written, and
/// carries a checksum, so a journal that was cut off or damaged anywhere is still true in what it has.
namespace beambroker {

struct StoredFormat {
    PixelType type = PixelType::uint32;
    Encoding encoding = Encoding::bslz4;
};

struct Extent {
    uint64_t offset = 0;
    uint64_t size = 0;
};

struct JournalFrame {
    uint64_t id = 0;
    std::vector<Extent> chunks;  ///< one per channel
    double start_time_s = 0;     ///< NaN if not known
    double real_time_s = 0;
    std::string user_data_json;
    bool vetoed = false;            ///< it arrived, but the hit veto dropped its pixels, so it has no chunks
    std::optional<FrameRole> role;  ///< as its own message gave them
    std::optional<double> angle_deg;
    std::vector<uint64_t> checksums;  ///< one per chunk; the first release wrote none
    std::optional<Date> series_date;
    std::optional<double> stop_time_s;
    std::string other_fields_json;
};

struct Journal {
    std::optional<StoredFormat> format;
    std::vector<JournalFrame> frames;  ///< without their two texts, which can be larger than the memory
    uint64_t user_data_bytes = 0;      ///< of those texts
    uint64_t other_fields_bytes = 0;
    std::optional<uint64_t> sealed_rows;  ///< the file is valid HDF5 with this many rows
    uint64_t damaged_bytes = 0;           ///< that were passed over between entries
    uint64_t valid_bytes = 0;             ///< where the next entry goes
};

Bytes format_entry(const StoredFormat& format);
Bytes frame_entry(const JournalFrame& frame);
Bytes sealed_entry(uint64_t rows);

/// A journal that does not exist is empty.
Journal read_journal(const Path& path);

/// Gives `visit` one frame after another, whole, in place of listing them.
Journal scan_journal(const Path& path, const std::function<void(JournalFrame&)>& visit);

}  // namespace beambroker

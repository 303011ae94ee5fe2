#pragma once

#include <mutex>

#include "input/frame_source.hpp"

namespace beambroker {

/// Reads some rows of a source's frames. Where a frame is stored in one piece, only the blocks with those rows are
/// read. Threads may read different frames at once.
class RowReader {
public:
    explicit RowReader(FrameSource& source) : source_{source}, frames_(source.frame_count()) {}

    bool reads_rows_alone(uint64_t id) { return examined(id).place.has_value(); }
    /// Throws if they cannot be read.
    void read(uint64_t id, uint32_t first_row, uint32_t rows, uint8_t* pixels);

private:
    struct Known {
        std::mutex mutex;
        bool examined = false;
        std::optional<ChunkPlace> place;
        size_t block_bytes = 0;
        std::vector<uint32_t> block_starts;  ///< as far as they have been walked
    };

    Known& examined(uint64_t id);
    static void read_blocks(Known& frame, size_t first_byte, std::span<uint8_t> wanted);

    FrameSource& source_;
    std::mutex source_mutex_;
    std::vector<Known> frames_;
};

}  // namespace beambroker

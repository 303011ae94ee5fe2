#pragma once

#include <span>

#include "core/bytes.hpp"
#include "writer/journal.hpp"

/// The one part of the HDF5 format that is written here rather than by the library: the index of a dataset whose
/// chunks are already on disk. The library cannot adopt such chunks, and writing them through it would put every
/// byte under its process-wide lock and leave the file unreadable after a crash. The format is that of the HDF5 File
/// Format Specification: version 0 superblock, version 3 layout message, version 1 B-tree.
namespace beambroker {

struct ChunkIndex {
    Bytes nodes;
    uint64_t root_address = 0;
};

/// The B-tree of a [rows, y, x] dataset with one chunk per row, to be placed at `address`. Rows may share a chunk.
ChunkIndex build_chunk_index(std::span<const Extent> rows, uint64_t address);

/// The places in a file's image where a dataset with such chunks, none written yet, awaits the address of its index.
std::vector<size_t> find_index_slots(ByteSpan image, uint32_t height, uint32_t width, size_t element_bytes);

void set_address(Bytes& image, size_t slot, uint64_t address);
void set_file_size(Bytes& image, uint64_t size);

}  // namespace beambroker

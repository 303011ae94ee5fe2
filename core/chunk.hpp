#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "core/bytes.hpp"

/// The host codecs. A chunk is one array in the framing that detector streams and HDF5's filters share:
/// the decoded size (u64) and the block size (u32), big-endian, then blocks that each follow their length (u32).
namespace beambroker {

/// The numbers are stored in journals.
enum class Encoding : uint8_t { raw = 0, lz4 = 1, bslz4 = 2, bszstd = 3 };

const char* name_of(Encoding encoding);
std::optional<Encoding> encoding_named(std::string_view name);

/// The bytes of a chunk are not what its encoding requires.
class CorruptChunk : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct ChunkFormat {
    Encoding encoding = Encoding::raw;
    size_t element_bytes = 1;  ///< 1, 2 or 4
    size_t decoded_bytes = 0;
};

/// Where a block's compressed bytes lie in its chunk.
struct Block {
    uint32_t offset;
    uint32_t size;
};

struct ChunkLayout {
    std::vector<Block> blocks;
    size_t block_bytes = 0;    ///< decoded size of every block but the last
    size_t blocked_bytes = 0;  ///< decoded size of all blocks together
    size_t tail_bytes = 0;     ///< up to 7 elements that end a bitshuffled chunk as they are
};

constexpr size_t default_block_bytes = 8192;

/// Walks a chunk's lengths into `layout`, whose memory is reused. Throws CorruptChunk unless they add up exactly.
/// A caller that reads the whole chunk anyway can do so just ahead of the walk, which then finds it in the cache:
/// `read_past(offset)` is called as the walk comes to what has not been read, and gives how far it now has been.
void locate_blocks(ByteSpan chunk, const ChunkFormat& format, ChunkLayout& layout,
                   const std::function<size_t(size_t)>& read_past = {});
/// Checks the framing in that way, and gives the blocks' offsets. That is null if keeping them would not pay.
SharedArray<uint32_t> find_block_offsets(ByteSpan chunk, const ChunkFormat& format,
                                         const std::function<size_t(size_t)>& read_past = {});
/// Spares a second walk, which would wait for memory at every block. The blocks always lie within the chunk, and it is
/// walked after all if there are no offsets, or if they seem to be another chunk's.
void recall_blocks(std::span<const uint32_t> offsets, ByteSpan chunk, const ChunkFormat& format, ChunkLayout& layout);

/// Keeps its working memory from one chunk to the next.
class ChunkDecoder {
public:
    /// Fills `format.decoded_bytes` at `out`, or throws CorruptChunk.
    void decode(ByteSpan chunk, const ChunkFormat& format, uint8_t* out);

private:
    ChunkLayout layout_;
    Bytes planes_;
    std::shared_ptr<void> zstd_;
};

Bytes decode_chunk(ByteSpan chunk, const ChunkFormat& format);

/// `block_bytes` is a multiple of 8 elements.
Bytes encode_chunk(ByteSpan elements, Encoding encoding, size_t element_bytes,
                   size_t block_bytes = default_block_bytes);
/// The same, but not for `raw`, with elements that `next` gives in turn, at most a block at a time.
Bytes encode_chunk(const ChunkFormat& format, const std::function<ByteSpan(size_t bytes)>& next,
                   size_t block_bytes = default_block_bytes, int lz4_acceleration = 1);

}  // namespace beambroker

#pragma once

#include <functional>
#include <memory>

#include "core/non_copyable.hpp"
#include "core/series.hpp"
#include "input/chunk_place.hpp"
#include "input/number_array.hpp"

namespace beambroker {

class ByteBudget;

/// Gives room for a chunk of so many bytes. If it is empty or gives null, ordinary memory is used.
using ChunkMemory = std::function<std::shared_ptr<uint8_t>(size_t bytes)>;

/// What is left of reading, which any thread may do while the source goes on to other frames.
using ImageFetch = std::function<EncodedImage(const ChunkMemory&)>;
using FrameFetch = std::function<Frame(const ChunkMemory&)>;

/// A series that can be read frame by frame: files, or the simulator.
class FrameSource : public Interface {
public:
    /// It always has a frame count, which is the number announced.
    virtual const SeriesHeader& header() const = 0;
    uint64_t announced_count() const { return header().frame_count.value_or(0); }
    /// How many frames there are to read. Those from there to the number announced were never taken, or are lost.
    virtual uint64_t frame_count() const { return announced_count(); }
    /// Whether its file holds floats or 64-bit integers, which become pixels of the header's type as they are read.
    virtual bool converts() const { return false; }
    /// Whether they are 64-bit floats, which are rounded if they become float32.
    virtual bool has_doubles() const { return false; }
    /// Whether its file says which the least valid pixel value is. Otherwise the header has what is usual for the
    /// format.
    virtual bool states_underload() const { return false; }
    virtual bool is_own_master() const { return false; }
    /// Whether `locate` leaves most of the work to be done.
    virtual bool fetches_apart() const { return false; }
    /// Throws with the reason if another file cannot show these frames by linking to them.
    virtual FrameLinks links() const;

    /// The frame's images, one for each of the header's channels. Throws if they cannot be read.
    virtual Frame read(uint64_t id) = 0;
    /// A frame of this series with this id; if it cannot be read, one whose defect says why.
    Frame read_or_flag(uint64_t id) { return locate_or_flag(id)({}); }

    // The same two in two steps. The source must outlive the second.
    virtual FrameFetch locate(uint64_t id);
    FrameFetch locate_or_flag(uint64_t id);
    /// Of the frame's first image, if some of its rows can be read from there without the others. Throws as `read`
    /// does.
    virtual std::optional<ChunkPlace> place_of(uint64_t /*id*/) { return std::nullopt; }
};

/// Frames from files have no message, so their chunks are what is paid for.
Frame charge_for(Frame frame, ByteBudget& budget);

/// Compresses pixels as a detector would.
EncodedImage encode_image(ByteSpan pixels, uint32_t width, uint32_t height, PixelType type,
                          Encoding encoding = Encoding::bslz4);
/// The same for an image from a file. Floats and 64-bit integers become `convert_to`, or throw if that would change
/// one; but 64-bit floats become the nearest float32.
EncodedImage encode_image(const NumberArray& array, PixelType convert_to);
/// The values of an image.
NumberArray decode_image(const EncodedImage& image);
/// The same values as pixels of this type. Throws if that would change one.
EncodedImage convert_image(EncodedImage image, PixelType type);

/// Throws if frames with the second geometry would get wrong results in a series with the first.
void require_same_geometry(const Geometry& a, const Geometry& b);

/// The header of frames that come with no description. They have one channel, and their negative pixels are invalid.
SeriesHeader plain_header(uint64_t frame_count, uint32_t width, uint32_t height, PixelType type);

}  // namespace beambroker

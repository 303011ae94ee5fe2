#include "broker/sources/frame_source.hpp"

namespace beambroker {

Frame FrameSource::read_or_flag(uint64_t id) {
    Frame frame;
    try {
        frame = read(id);
    } catch (const std::runtime_error& error) {
        frame.defect = error.what();
    }
    frame.series = header().key;
    frame.id = id;
    for (size_t i = 0; i < frame.images.size(); ++i) frame.images[i].channel = header().channels.at(i).name;
    return frame;
}

EncodedImage encode_image(ByteSpan pixels, uint32_t width, uint32_t height, PixelType type, Encoding encoding) {
    return {{},   width,    height,
            type, encoding, SharedBytes::from(encode_chunk(pixels, encoding, bytes_per_pixel(type)))};
}

}  // namespace beambroker

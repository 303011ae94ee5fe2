#include "input/frame_source.hpp"

#include "core/byte_budget.hpp"
#include "core/error.hpp"

namespace beambroker {

FrameLinks FrameSource::links() const {
    fail("it is not a master file");
}

FrameFetch FrameSource::locate(uint64_t id) {
    return [frame = read(id)](const ChunkMemory& /*memory*/) { return frame; };
}

FrameFetch FrameSource::locate_or_flag(uint64_t id) {
    FrameFetch fetch;
    try {
        fetch = locate(id);
    } catch (const std::exception& error) {
        fetch = [cause = std::string{error.what()}](const ChunkMemory& /*memory*/) -> Frame { throw Error{cause}; };
    }
    return [this, id, fetch = std::move(fetch)](const ChunkMemory& memory) {
        Frame frame;
        try {
            frame = fetch(memory);
        } catch (const std::exception& error) {
            frame.defect = error.what();
        }
        frame.series = header().key;
        frame.id = id;
        for (size_t i = 0; i < frame.images.size(); ++i) frame.images[i].channel = header().channels.at(i).name;
        return frame;
    };
}

Frame charge_for(Frame frame, ByteBudget& budget) {
    for (EncodedImage& image : frame.images) {
        image.chunk = budget.charge(image.chunk, image.chunk.size() + Frame::bookkeeping_bytes);
    }
    if (!frame.images.empty())
        frame.images.front().chunk = budget.charge_more(frame.images.front().chunk, frame.text_bytes());
    return frame;
}

EncodedImage encode_image(ByteSpan pixels, uint32_t width, uint32_t height, PixelType type, Encoding encoding) {
    return {{},   width,    height,
            type, encoding, SharedBytes::from(encode_chunk(pixels, encoding, bytes_per_pixel(type)))};
}

EncodedImage encode_image(const NumberArray& array, PixelType convert_to) {
    if (const auto type = array.type.as_pixels()) return encode_image(array.values, array.width, array.height, *type);
    if (is_float(convert_to) && array.type.is_double()) {
        return encode_image(bytes_of(array.floats()), array.width, array.height, convert_to);
    }
    return encode_image(array.pixels(convert_to), array.width, array.height, convert_to);
}

NumberArray decode_image(const EncodedImage& image) {
    using enum NumberType::Kind;
    const auto integer = is_signed(image.type) ? signed_integer : unsigned_integer;
    return {image.width,
            image.height,
            {is_float(image.type) ? floating : integer, bytes_per_pixel(image.type)},
            decode_chunk(image.chunk.view, image.format())};
}

EncodedImage convert_image(EncodedImage image, PixelType type) {
    if (image.type == type) return image;
    return encode_image(decode_image(image).pixels(type), image.width, image.height, type);
}

void require_same_geometry(const Geometry& a, const Geometry& b) {
    if (std::abs(a.wavelength_A - b.wavelength_A) > 1e-3 * a.wavelength_A) {
        fail("its wavelength is {} A, but the series' is {} A", b.wavelength_A, a.wavelength_A);
    }
    if (length(a.corner_m - b.corner_m) > std::max(a.pixel_x_m, 1e-6) ||
        length(a.fast - b.fast) + length(a.slow - b.slow) > 1e-3 || a.unplaced_swing_deg != b.unplaced_swing_deg) {
        fail(
            "its detector stands elsewhere than the series' (distance {:.2f} mm, not {:.2f} mm; beam centre {:.1f}, "
            "{:.1f}, not {:.1f}, {:.1f})",
            b.distance_m() * 1e3, a.distance_m() * 1e3, b.beam_center().x, b.beam_center().y, a.beam_center().x,
            a.beam_center().y);
    }
    const auto are_alike = [&](const Panel& one, const Panel& other) {
        return one.window == other.window &&
               length(one.origin_m - other.origin_m) + length(one.middle_m() - other.middle_m()) < 0.1 * a.pixel_x_m;
    };
    if (!std::ranges::equal(a.panels.list(), b.panels.list(), are_alike) || a.distortion != b.distortion)
        fail("its detector's panels lie otherwise than the series'");
    if (std::abs(a.pixel_x_m - b.pixel_x_m) + std::abs(a.pixel_y_m - b.pixel_y_m) > 1e-4 * a.pixel_x_m) {
        fail("its pixels have another size than the series'");
    }
}

SeriesHeader plain_header(uint64_t frame_count, uint32_t width, uint32_t height, PixelType type) {
    SeriesHeader header;
    header.key.id = 1;
    header.start_date = std::chrono::system_clock::now();
    header.frame_count = frame_count;
    header.width = width;
    header.height = height;
    header.pixel_type = type;
    header.channels.push_back({"threshold_1"});
    header.limits.underload = 0;
    return header;
}

}  // namespace beambroker

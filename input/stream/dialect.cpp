#include "input/stream/dialect.hpp"

#include "input/stream/camera_writer.hpp"
#include "input/stream/v1.hpp"
#include "input/stream/v2_writer.hpp"
#include "input/user_data.hpp"

namespace beambroker {
namespace {

RawMessage one_part(cbor::Writer& out) {
    return {{SharedBytes::from(out.take())}};
}

}  // namespace

void Dialect::adapt(SeriesHeader& header) const {
    if (protocol == Protocol::v2) return;
    if (header.channels.size() > 1)
        header.warnings.emplace_back("this protocol has one channel, so only the first is sent");
    header.channels.resize(1);
    if (protocol != Protocol::jungfraujoch && !header.geometry.is_plain()) {
        header.warnings.emplace_back("this protocol cannot place panels, so the consumer must have a geometry.file");
        header.geometry = {header.geometry.wavelength_A, header.geometry.pixel_x_m, header.geometry.pixel_y_m};
    }
    if (protocol == Protocol::jungfraujoch) header.channels.front().name = "default";
    if (is_camera() && protocol != Protocol::maxiv) {
        header.warnings.emplace_back("this protocol has no start, so the consumer must have a series prepared");
    }
}

RawMessage Dialect::start(const SeriesHeader& header) const {
    if (is_camera()) return protocol == Protocol::maxiv ? camera::start_message(header) : RawMessage{};
    if (protocol == Protocol::v1) return v1::header_message(header, detail);
    cbor::Writer out;
    v2::write_start(out, header, detail == HeaderDetail::all ? v2::Arrays::all : v2::Arrays::none);
    return one_part(out);
}

RawMessage Dialect::image(const SeriesHeader& header, Frame frame) const {
    frame.images.resize(header.channels.size());
    if (is_camera()) return camera::image_message(protocol, header, frame);
    put_into_user_data(frame);
    if (protocol == Protocol::v1) return v1::image_message(header, frame);
    if (EncodedImage& image = frame.images.front();
        protocol == Protocol::jungfraujoch && image.encoding == Encoding::lz4) {
        const Bytes pixels = decode_chunk(image.chunk.view, image.format());
        image.encoding = Encoding::bslz4;  // it has no plain LZ4
        image.chunk = SharedBytes::from(encode_chunk(pixels, image.encoding, bytes_per_pixel(image.type)));
        image.found_offsets = nullptr;
    }
    cbor::Writer out;
    cbor::Map map = v2::write_frame(out, header, frame);
    v2::add_other_fields(map, frame.other_fields_json);
    return one_part(out);
}

RawMessage Dialect::end(const SeriesHeader& header) const {
    if (is_camera()) return protocol == Protocol::maxiv ? camera::end_message(header) : RawMessage{};
    if (protocol == Protocol::v1) return v1::end_message(header.key);
    cbor::Writer out;
    cbor::Map map = v2::write_end(out, header.key);
    v2::add_other_fields(map, header.other_end_fields_json);
    return one_part(out);
}

}  // namespace beambroker

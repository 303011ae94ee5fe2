#include <array>

#include <blosc.h>
#include <nlohmann/json.hpp>
#include <turbojpeg.h>
#include <zlib.h>

#include "core/error.hpp"
#include "input/stream/camera_adzmq.hpp"
#include "input/stream/camera_codecs.hpp"
#include "tests/fuzz/targets.hpp"

namespace beambroker::fuzz {
namespace {

void read_adzmq_header(ByteSpan input) {
    const auto header = camera::adzmq::split_header(text_of(input));
    if (!header) fail("it has no attributes");
    const nlohmann::json attributes = camera::adzmq::read_attributes(*header);
    if (attributes.is_null()) fail("it cannot be parted into attributes");
    require(nlohmann::json::accept(attributes.dump()), "attributes are passed on as valid JSON");
}

Inputs adzmq_headers() {
    const std::string fields = R"({"htype":"array-1.0", "type":"uint8", "shape":[2,3], "frame":1, "ndattr":)";
    return texts({fields + "{}}", fields + R"({"path":"D:\new\","size":"5" disk","gain":-nan,"t":1.5e-07}})",
                  fields + R"({,"a":","b":,,"c":},"setup":"{"x":"y","z":["w"]}",,"d":1.#INF}})",
                  fields + "{\"unit\":\"\xB5m\t\",\"mode\":\x01}}", R"({"ndattr": {"a": "C:\", "b": 2}})"});
}

/// The input is a text that ADZMQ prints. Without a quote in it, it cannot look like the end of an attribute.
void read_adzmq_text(ByteSpan input) {
    const std::string_view value = text_of(input);
    if (value.find('"') != std::string_view::npos) fail("it has a quote");
    const std::string text = fmt::format(R"({{"frame":1, "ndattr":{{"a":1,"b":"{}","c":"d"}}}})", value);
    const nlohmann::json expected{{"a", 1}, {"b", camera::adzmq::text_value(value)}, {"c", "d"}};
    require(camera::adzmq::read_attributes(camera::adzmq::split_header(text).value()).at("ndattr") == expected,
            "a text is read as it was printed");
}

Inputs adzmq_texts() {
    return texts({R"(D:\new\table\)", "{[,:]}", "\xC3\x85 \xC5\n"});
}

constexpr std::array area_detector_codecs{"bslz4", "lz4", "lz4hdf5", "zlib", "blosc", "jpeg"};

/// An array's first byte gives its codec and the size of its values.
camera::ArrayShape shape_for(uint8_t format) {
    return {52, 42, size_t{1} << (format / area_detector_codecs.size() % 4)};
}

void read_adzmq_array(ByteSpan input) {
    if (input.empty()) fail("it has no format");
    const camera::ArrayShape shape = shape_for(input.front());
    const char* codec = area_detector_codecs.at(input.front() % area_detector_codecs.size());
    const SharedBytes values = camera::decode_blob(codec, SharedBytes::from({input.begin() + 1, input.end()}), shape);
    require(values.size() == shape.bytes(), "the values fill the shape");
}

Bytes packed_with(std::string_view codec, const Bytes& pixels, const camera::ArrayShape& shape) {
    if (codec == "bslz4" || codec.starts_with("lz4")) {
        // Whole blocks of 64-bit values are framed as those of 32-bit ones are.
        const size_t element_bytes = std::min<size_t>(shape.element_bytes, 4);
        const Bytes chunk = codec == "bslz4" ? encode_chunk(pixels, Encoding::bslz4, element_bytes)
                                             : encode_chunk(pixels, Encoding::lz4, 1, size_t{1} << 20);
        const ptrdiff_t framing = codec == "lz4hdf5" ? 0 : codec == "lz4" ? 16 : 12;
        return {chunk.begin() + framing, chunk.end()};
    }
    const int width = static_cast<int>(shape.width);
    const int height = static_cast<int>(shape.height);
    Bytes packed(pixels.size() + tjBufSize(width, height, TJSAMP_GRAY));
    unsigned long size = packed.size();
    if (codec == "zlib") {
        require(compress(packed.data(), &size, pixels.data(), pixels.size()) == Z_OK, "zlib packs a seed");
    } else if (codec == "blosc") {
        size = static_cast<unsigned long>(blosc_compress_ctx(5, BLOSC_SHUFFLE, shape.element_bytes, pixels.size(),
                                                             pixels.data(), packed.data(), size, "lz4", 0, 1));
    } else {
        const std::unique_ptr<void, decltype(&tjDestroy)> encoder{tjInitCompress(), tjDestroy};
        uint8_t* out = packed.data();
        require(tjCompress2(encoder.get(), pixels.data(), width, 0, height, TJPF_GRAY, &out, &size, TJSAMP_GRAY, 80,
                            TJFLAG_NOREALLOC) == 0,
                "JPEG packs a seed");
    }
    packed.resize(size);
    return packed;
}

Inputs adzmq_arrays() {
    Inputs seeds;
    for (uint8_t format = 0; format < 24; ++format) {
        const std::string_view codec = area_detector_codecs.at(format % area_detector_codecs.size());
        const camera::ArrayShape shape = shape_for(format);
        if (codec == "jpeg" && shape.element_bytes > 1) continue;
        Bytes packed = packed_with(codec, some_pixels(shape.width * shape.height, shape.element_bytes), shape);
        append(seeds.emplace_back(1, format), packed);
        packed.resize(shape.bytes(), 0xA5);
        append(seeds.emplace_back(1, format), packed);
    }
    return seeds;
}

}  // namespace

Target adzmq_target() {
    return {"adzmq",
            {{read_adzmq_header, adzmq_headers}, {read_adzmq_text, adzmq_texts}, {read_adzmq_array, adzmq_arrays}}};
}

}  // namespace beambroker::fuzz

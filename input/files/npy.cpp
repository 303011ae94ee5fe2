#include <charconv>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/files/formats.hpp"

namespace beambroker {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// The header is a Python dictionary. This is its text from the key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
    const size_t colon = header.find(':', header.find(key));
    if (colon == std::string_view::npos) fail("its .npy header has no {}", key);
    return trim(header.substr(colon + 1));
}

std::vector<uint64_t> shape_of(std::string_view header) {
    std::string_view text = value_of(header, "shape");
    if (!text.starts_with('(') || text.find(')') == std::string_view::npos) fail("its .npy header has no valid shape");
    text = text.substr(1, text.find(')') - 1);
    std::vector<uint64_t> shape;
    // Python 2 wrote an L after a long integer.
    for (size_t at = 0; (at = text.find_first_not_of(" ,L", at)) != std::string_view::npos;) {
        const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), shape.emplace_back());
        if (error != std::errc{}) fail("its .npy header has no valid shape");
        at = static_cast<size_t>(end - text.data());
    }
    return shape;
}

/// `descr` is a quote, the byte order, a letter for the kind, and the size in bytes.
NumberType npy_type(std::string_view descr) {
    using Kind = NumberType::Kind;
    size_t bytes = 0;
    if (descr.size() > 3) std::from_chars(descr.data() + 3, descr.data() + descr.size(), bytes);
    switch (bytes == 0 || descr.starts_with('[') ? '?' : descr[2]) {
        case 'b':
        case 'u': return NumberType::of(Kind::unsigned_integer, bytes);
        case 'i': return NumberType::of(Kind::signed_integer, bytes);
        case 'f': return NumberType::of(Kind::floating, bytes);
        default:
            fail("its type, {}, is not an integer, a bool or a float", printable(descr.substr(0, descr.find(','))));
    }
}

NumberArray transposed(const NumberArray& array) {
    NumberArray result{array.height, array.width, array.type, Bytes(array.values.size())};
    const size_t bytes = array.type.bytes;
    for (size_t y = 0; y < result.height; ++y) {
        for (size_t x = 0; x < result.width; ++x) {
            std::memcpy(&result.values[(y * result.width + x) * bytes], &array.values[(x * array.width + y) * bytes],
                        bytes);
        }
    }
    return result;
}

}  // namespace

bool is_npy(ByteSpan file) {
    return text_of(file).starts_with(magic);
}

NumberArray read_npy(ByteSpan file) {
    if (file.size() < 12) fail("the file is cut off in its header");
    const int version = file[magic.size()];
    if (version < 1 || version > 3) fail("version {} of .npy is not supported", version);
    const size_t start = version == 1 ? 10 : 12;
    const size_t size = version == 1 ? load_little_endian<uint16_t>(&file[8]) : load_little_endian<uint32_t>(&file[8]);
    if (size > file.size() - start) fail("the file is cut off in its header");
    const std::string_view header = text_of(file.subspan(start, size));
    const ByteSpan stored = file.subspan(start + size);

    const std::string_view descr = value_of(header, "descr");
    const NumberType type = npy_type(descr);
    const std::endian order = descr[1] == '>' ? std::endian::big : std::endian::little;
    std::vector<uint64_t> shape = shape_of(header);
    if (shape.size() == 3 && shape.front() == 1) shape.erase(shape.begin());
    if (shape.size() != 2) fail("its array has {} dimensions, but an image has 2", shape.size());
    if (value_of(header, "fortran_order").starts_with("True")) {
        return transposed(NumberArray::copy_of(stored, shape[0], shape[1], type, order));
    }
    return NumberArray::copy_of(stored, shape[1], shape[0], type, order);
}

}  // namespace beambroker

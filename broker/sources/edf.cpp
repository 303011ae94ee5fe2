#include "broker/sources/edf.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

/// The "Key = value ;" entries between a pair of braces.
class Header {
public:
    /// Takes the header from the start of `rest`.
    explicit Header(ByteSpan& rest) {
        const std::string_view text = text_of(rest);
        const size_t start = text.find('{') + 1;
        size_t end = start;
        for (;; ++end) {
            end = text.find('}', end);
            if (end == std::string_view::npos) fail("its EDF header has no end: the file is cut off, or is not EDF");
            const size_t next = text.find_first_not_of(" \t\r", end + 1);
            if (next != std::string_view::npos && text[next] == '\n') break;
        }
        rest = rest.subspan(text.find('\n', end) + 1);

        std::string entries{text.substr(start, end - start)};
        std::ranges::replace(entries, ';', '\n');
        for (const std::string_view entry : split_lines(entries)) {
            const size_t equals = entry.find('=');
            if (equals == std::string_view::npos) continue;
            fields_[lower_case(trim(entry.substr(0, equals)))] = trim(entry.substr(equals + 1));
        }
    }

    bool has(std::string_view key) const { return fields_.contains(lower_case(key)); }

    const std::string& text(std::string_view key) const {
        if (!has(key)) fail("its EDF header has no {}", key);
        return fields_.at(lower_case(key));
    }

    uint64_t count(std::string_view key) const {
        const auto number = parse_number(text(key));
        if (!number || *number < 0 || *number > 1e15 || *number != std::floor(*number)) {
            fail("{}: \"{}\" is not a count", key, printable(text(key)));
        }
        return static_cast<uint64_t>(*number);
    }

private:
    std::map<std::string, std::string> fields_;
};

NumberType edf_type(const Header& header) {
    using enum NumberType::Kind;
    struct Named {
        std::string_view names;
        NumberType type;
    };
    constexpr std::array<Named, 10> types{{
        {" unsignedbyte unsigned8 unsignedchar ", {unsigned_integer, 1}},
        {" signedbyte signed8 signedchar ", {signed_integer, 1}},
        {" unsignedshort unsigned16 unsignedshortinteger ", {unsigned_integer, 2}},
        {" signedshort signed16 ", {signed_integer, 2}},
        {" unsignedinteger unsigned32 unsignedlong ", {unsigned_integer, 4}},
        {" signedinteger signed32 signedlong ", {signed_integer, 4}},
        {" unsigned64 ", {unsigned_integer, 8}},
        {" signed64 ", {signed_integer, 8}},
        {" floatvalue float floatieee32 float32 ", {floating, 4}},
        {" doublevalue double doubleieee64 floatieee64 ", {floating, 8}},
    }};
    const std::string& name = header.text("DataType");
    for (const auto& [names, type] : types) {
        if (names.find(' ' + lower_case(name) + ' ') != std::string_view::npos) return type;
    }
    fail("DataType: \"{}\" is not supported", printable(name));
}

std::endian order_of(const Header& header) {
    const std::string& name = header.text("ByteOrder");
    if (lower_case(name) == "lowbytefirst") return std::endian::little;
    if (lower_case(name) == "highbytefirst") return std::endian::big;
    fail("ByteOrder: \"{}\" is neither LowByteFirst nor HighByteFirst", printable(name));
}

}  // namespace

bool is_edf(ByteSpan file) {
    const std::string_view start = text_of(file).substr(0, 16);
    const size_t first = start.find_first_not_of(" \t\r\n");
    return first != std::string_view::npos && start[first] == '{';
}

NumberArray read_edf(ByteSpan file) {
    Header header{file};
    // Version 2 may begin with a header that has no image.
    if (header.has("EDF_DataFormatVersion") && !header.has("Dim_1") && is_edf(file)) header = Header{file};
    if (header.has("Compression") && !lower_case(header.text("Compression")).starts_with("no")) {
        fail("Compression: \"{}\" is not supported; the whole file may be gzipped",
             printable(header.text("Compression")));
    }
    if (header.has("Dim_3") && header.count("Dim_3") != 1) fail("its array has 3 dimensions, but an image has 2");
    const uint64_t width = header.count("Dim_1");
    const uint64_t height = header.count("Dim_2");
    const NumberType type = edf_type(header);
    NumberArray array =
        NumberArray::copy_of(file, width, height, type, type.bytes == 1 ? std::endian::little : order_of(header));

    const ByteSpan rest = file.subspan(array.values.size());
    if (is_edf(rest)) fail("it holds several images, not one");
    const bool other_size = header.has("Size") && header.count("Size") != array.values.size();
    if (other_size || (!header.has("Size") && !rest.empty())) {
        fail("it has {} bytes of pixels, but Dim_1, Dim_2 and DataType give {}",
             other_size ? header.count("Size") : file.size(), array.values.size());
    }
    return array;
}

}  // namespace beambroker

#include "input/files/edf.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.hpp"
#include "core/series.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

std::endian order_of(const EdfHeader& header) {
    const std::string& name = header.text("ByteOrder");
    if (lower_case(name) == "lowbytefirst") return std::endian::little;
    if (lower_case(name) == "highbytefirst") return std::endian::big;
    fail("ByteOrder: \"{}\" is neither LowByteFirst nor HighByteFirst", printable(name));
}

}  // namespace

EdfHeader::EdfHeader(ByteSpan& rest) {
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

void EdfHeader::inherit(const EdfHeader& general) {
    for (const auto& [key, value] : general.fields_) {
        if (!key.starts_with("edf_") && key != "size") fields_.emplace(key, value);
    }
}

bool EdfHeader::has(std::string_view key) const {
    return fields_.contains(lower_case(key));
}

const std::string& EdfHeader::text(std::string_view key) const {
    if (!has(key)) fail("its EDF header has no {}", key);
    return fields_.at(lower_case(key));
}

uint64_t EdfHeader::count(std::string_view key) const {
    const auto number = parse_number(text(key));
    if (!number || *number < 0 || *number > 1e15 || *number != std::floor(*number)) {
        fail("{}: \"{}\" is not a count", key, printable(text(key)));
    }
    return static_cast<uint64_t>(*number);
}

NumberType EdfHeader::type() const {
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
    const std::string& name = text("DataType");
    for (const auto& [names, named] : types) {
        if (names.find(' ' + lower_case(name) + ' ') != std::string_view::npos) return named;
    }
    fail("DataType: \"{}\" is not supported", printable(name));
}

std::optional<uint64_t> EdfHeader::stated_bytes() const {
    for (const char* key : {"Size", "EDF_BinarySize"}) {
        if (has(key)) return count(key);
    }
    return std::nullopt;
}

uint64_t EdfHeader::image_bytes() const {
    if (has("Compression") && !lower_case(text("Compression")).starts_with("no")) {
        fail("Compression: \"{}\" is not supported; the whole file may be gzipped", printable(text("Compression")));
    }
    if (has("EDF_BinaryFileName")) fail("its pixels are in another file, which is not supported");
    if (has("Dim_3") && count("Dim_3") != 1) fail("its array has 3 dimensions, but an image has 2");
    const uint64_t width = count("Dim_1");
    const uint64_t height = count("Dim_2");
    const size_t bytes = type().bytes;
    check_image_size(width, height);
    return width * height * bytes;
}

NumberArray EdfHeader::image_from(ByteSpan stored) const {
    const std::endian order = type().bytes == 1 ? std::endian::little : order_of(*this);
    return NumberArray::copy_of(stored, count("Dim_1"), count("Dim_2"), type(), order);
}

bool is_edf(ByteSpan file) {
    const std::string_view start = text_of(file).substr(0, 16);
    const size_t first = start.find_first_not_of(" \t\r\n");
    return first != std::string_view::npos && start[first] == '{';
}

NumberArray read_edf(ByteSpan file) {
    EdfHeader header{file};
    if (header.is_general() && is_edf(file)) header = EdfHeader{file};
    const uint64_t bytes = header.image_bytes();
    NumberArray array = header.image_from(file);
    if (is_edf(file.subspan(bytes))) fail("it holds several images, not one");
    if (const uint64_t stored = header.stated_bytes().value_or(file.size()); stored != bytes) {
        fail("it has {} bytes of pixels, but Dim_1, Dim_2 and DataType give {}", stored, bytes);
    }
    return array;
}

}  // namespace beambroker

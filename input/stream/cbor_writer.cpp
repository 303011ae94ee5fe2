#include "input/stream/cbor_writer.hpp"

#include <algorithm>
#include <array>

#include <cbor.h>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace beambroker::cbor {
namespace {

constexpr size_t longest_head = 9;

// Each writes a number as libcbor does, and gives its end. A call of the library would cost several times as much.

uint8_t* put(uint8_t* at, float number) {
    constexpr uint8_t single_precision = 0xFA;
    const uint32_t big_endian = __builtin_bswap32(std::bit_cast<uint32_t>(number));
    *at = single_precision;
    std::memcpy(at + 1, &big_endian, sizeof big_endian);
    return at + 1 + sizeof big_endian;
}

template <std::integral T>
uint8_t* put(uint8_t* at, T number) {
    if (number < 0) return at + cbor_encode_negint(static_cast<uint64_t>(-(number + 1)), at, longest_head);
    constexpr T first_with_a_byte = 24;
    if (number <= UINT8_MAX) {
        at[0] = static_cast<uint8_t>(std::min(number, first_with_a_byte));
        at[1] = static_cast<uint8_t>(number);
        return at + (number < first_with_a_byte ? 1 : 2);
    }
    if (number > UINT16_MAX) return at + cbor_encode_uint(number, at, longest_head);
    constexpr uint8_t two_bytes = 0x19;
    at[0] = two_bytes;
    at[1] = static_cast<uint8_t>(number >> 8);
    at[2] = static_cast<uint8_t>(number);
    return at + 3;
}

}  // namespace

template <class T>
Writer& Writer::numbers(const std::vector<T>& values) {
    const size_t begin = array(values.size()).size();
    out_.resize(begin + values.size() * (1 + sizeof(T)));
    uint8_t* end = out_.data() + begin;
    for (const T number : values) end = put(end, number);
    out_.resize(static_cast<size_t>(end - out_.data()));
    return *this;
}

Writer& Writer::value(const std::vector<float>& values) {
    return numbers(values);
}
Writer& Writer::value(const std::vector<int32_t>& values) {
    return numbers(values);
}
Writer& Writer::value(const std::vector<int64_t>& values) {
    return numbers(values);
}

template <class Encode, class... Argument>
Writer& Writer::head(Encode encode, Argument... argument) {
    std::array<uint8_t, longest_head> buffer{};
    const size_t size = encode(argument..., buffer.data(), buffer.size());
    return encoded({buffer.data(), size});
}

Writer& Writer::encoded(ByteSpan items) {
    append(out_, items);
    return *this;
}

Writer& Writer::tag(uint64_t number) {
    return head(cbor_encode_tag, number);
}
Writer& Writer::array(size_t length) {
    return head(cbor_encode_array_start, length);
}
Writer& Writer::map(size_t entries) {
    return head(cbor_encode_map_start, entries);
}
Writer& Writer::bytes(ByteSpan value) {
    return head(cbor_encode_bytestring_start, value.size()).encoded(value);
}
Writer& Writer::value(bool flag) {
    return head(cbor_encode_bool, flag);
}
Writer& Writer::value(float number) {
    return head(cbor_encode_single, number);
}
Writer& Writer::value(double number) {
    return head(cbor_encode_double, number);
}
Writer& Writer::null() {
    return head(cbor_encode_null);
}
Writer& Writer::positive(uint64_t number) {
    return head(cbor_encode_uint, number);
}
Writer& Writer::negative(uint64_t minus_one_minus) {
    return head(cbor_encode_negint, minus_one_minus);
}

Writer& Writer::value(std::string_view text) {
    const bool plain = std::ranges::all_of(text, [](unsigned char letter) { return letter > 0 && letter < 0x80; });
    if (plain) return head(cbor_encode_string_start, text.size()).encoded(bytes_of(text));
    const std::string valid = valid_utf8(text);
    return head(cbor_encode_string_start, valid.size()).encoded(bytes_of(valid));
}

Writer& Writer::json(const std::string& text) {
    const auto parsed = nlohmann::ordered_json::parse(text, nullptr, false);
    return parsed.is_discarded() ? value(text) : encoded(nlohmann::ordered_json::to_cbor(parsed));
}

Map::Map(Writer& writer) : writer_{writer}, count_at_{writer.size() + 1} {
    constexpr std::array<uint8_t, 3> map_with_16_bit_count{0xB9, 0, 0};
    writer_.encoded(map_with_16_bit_count);
}

Writer& Map::key(std::string_view name) {
    ++count_;
    writer_.out_[count_at_] = static_cast<uint8_t>(count_ >> 8);
    writer_.out_[count_at_ + 1] = static_cast<uint8_t>(count_);
    return writer_.value(name);
}

}  // namespace beambroker::cbor

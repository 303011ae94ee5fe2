#include "broker/stream/cbor_writer.hpp"

#include <array>

#include <cbor.h>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace beambroker::cbor {

template <class Encode, class... Argument>
Writer& Writer::head(Encode encode, Argument... argument) {
    std::array<uint8_t, 9> buffer{};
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

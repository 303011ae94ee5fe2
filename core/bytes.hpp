#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace beambroker {

static_assert(std::endian::native == std::endian::little, "pixels and journals are handled as little-endian");

using Bytes = std::vector<uint8_t>;
using ByteSpan = std::span<const uint8_t>;

template <class T>
using SharedArray = std::shared_ptr<const std::vector<T>>;

template <class T>
SharedArray<T> share(std::vector<T> values) {
    return std::make_shared<const std::vector<T>>(std::move(values));
}

/// Bit for bit, so that NaN equals NaN.
template <class T>
bool same_values(const SharedArray<T>& a, const SharedArray<T>& b) {
    return a == b || (a && b && a->size() == b->size() &&
                      (a->empty() || std::memcmp(a->data(), b->data(), a->size() * sizeof(T)) == 0));
}

/// A view of immutable bytes that keeps their owner alive. Parts of one message share it without a copy.
struct SharedBytes {
    ByteSpan view;
    std::shared_ptr<const void> owner;

    static SharedBytes from(Bytes bytes) {
        auto held = std::make_shared<const Bytes>(std::move(bytes));
        return {*held, held};
    }
    SharedBytes part(ByteSpan inside) const { return {inside, owner}; }
    size_t size() const { return view.size(); }
};

template <class T>
ByteSpan bytes_of(const std::vector<T>& values) {
    return {reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
std::span<uint8_t> writable_bytes_of(std::vector<T>& values) {
    return {reinterpret_cast<uint8_t*>(values.data()), values.size() * sizeof(T)};
}

template <class T>
ByteSpan bytes_of(std::span<T> values) {
    return {reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()};
}

inline ByteSpan bytes_of(std::string_view text) {
    return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view text_of(ByteSpan bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <class T>
T load_little_endian(const uint8_t* at) {
    T value;
    std::memcpy(&value, at, sizeof value);
    return value;
}

template <class T>
T load_big_endian(const uint8_t* at) {
    T value = 0;
    for (size_t i = 0; i < sizeof(T); ++i) value = static_cast<T>(value << 8) | at[i];
    return value;
}

inline void append(Bytes& out, ByteSpan bytes) {
    if (bytes.empty()) return;
    const size_t at = out.size();
    out.resize(at + bytes.size());
    std::memcpy(out.data() + at, bytes.data(), bytes.size());
}

template <class T>
void append_little_endian(Bytes& out, T value) {
    append(out, {reinterpret_cast<const uint8_t*>(&value), sizeof value});
}

template <class T>
void append_big_endian(Bytes& out, T value) {
    for (size_t i = sizeof(T); i-- > 0;) out.push_back(static_cast<uint8_t>(value >> (8 * i)));
}

/// For plain values that travel between processes of one build.
template <class T>
Bytes bytes_of_value(const T& value) {
    const auto bytes = std::bit_cast<std::array<uint8_t, sizeof(T)>>(value);
    return {bytes.begin(), bytes.end()};
}

template <class T>
T value_of_bytes(ByteSpan bytes) {
    std::array<uint8_t, sizeof(T)> copy{};
    std::ranges::copy(bytes.first(sizeof(T)), copy.begin());
    return std::bit_cast<T>(copy);
}

/// XXH3 with 64 bits. Journals store it, so it must not change.
uint64_t checksum_of(ByteSpan bytes);
/// The same value. Each piece is given to `use` just before it is summed.
uint64_t checksum_in_pieces(ByteSpan bytes, size_t piece_bytes, const std::function<void(ByteSpan)>& use);

}  // namespace beambroker

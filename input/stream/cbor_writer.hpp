#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/bytes.hpp"

namespace beambroker::cbor {

/// Builds CBOR. Calls return the writer, so that they chain.
class Writer {
public:
    Writer& tag(uint64_t number);
    Writer& array(size_t length);
    Writer& map(size_t entries);
    Writer& bytes(ByteSpan value);
    /// Appends CBOR that is already encoded.
    Writer& encoded(ByteSpan items);
    /// JSON text, as the CBOR of the same value.
    Writer& json(const std::string& text);

    Writer& value(std::string_view text);
    Writer& value(const char* text) { return value(std::string_view{text}); }
    Writer& value(bool flag);
    Writer& value(float number);
    Writer& value(double number);
    Writer& null();

    template <std::integral T>
    Writer& value(T number) {
        if constexpr (std::is_signed_v<T>) {
            if (number < 0) return negative(static_cast<uint64_t>(-(number + 1)));
        }
        return positive(static_cast<uint64_t>(number));
    }

    // A frame's results hold thousands of these.
    Writer& value(const std::vector<float>& values);
    Writer& value(const std::vector<int32_t>& values);
    Writer& value(const std::vector<int64_t>& values);

    template <class T>
    Writer& value(const std::vector<T>& values) {
        array(values.size());
        for (const T& item : values) value(item);
        return *this;
    }

    template <class T>
    Writer& value(const std::optional<T>& maybe) {
        return maybe ? value(*maybe) : null();
    }

    size_t size() const { return out_.size(); }
    const Bytes& view() const { return out_; }
    /// Keeps its memory.
    void clear() { out_.clear(); }
    Bytes take() { return std::exchange(out_, {}); }

private:
    friend class Map;

    Writer& positive(uint64_t number);
    Writer& negative(uint64_t minus_one_minus);
    template <class Encode, class... Argument>
    Writer& head(Encode encode, Argument... argument);
    template <class T>
    Writer& numbers(const std::vector<T>& values);

    Bytes out_;
};

/// A map whose number of entries is filled in as they are added. It has a definite length, as detectors' maps do.
class Map {
public:
    explicit Map(Writer& writer);

    /// Starts an entry; the caller writes its value.
    Writer& key(std::string_view name);

    template <class T>
    Map& add(std::string_view name, const T& value) {
        key(name).value(value);
        return *this;
    }

    /// Leaves the entry out if there is no value.
    template <class T>
    Map& add(std::string_view name, const std::optional<T>& value) {
        return value ? add(name, *value) : *this;
    }

private:
    Writer& writer_;
    size_t count_at_;
    uint16_t count_ = 0;
};

}  // namespace beambroker::cbor

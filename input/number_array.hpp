#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/bytes.hpp"
#include "core/pixels.hpp"

namespace beambroker {

/// An integer of 1, 2, 4 or 8 bytes, or a float of 2, 4 or 8.
struct NumberType {
    enum class Kind : uint8_t { unsigned_integer, signed_integer, floating };

    Kind kind = Kind::unsigned_integer;
    size_t bytes = 1;

    /// Throws if there is no such type.
    static NumberType of(Kind kind, size_t bytes);
    /// The pixel type that is the same, if there is one.
    std::optional<PixelType> as_pixels() const;

    bool is_double() const { return kind == Kind::floating && bytes == sizeof(double); }

    bool operator==(const NumberType&) const = default;
};

/// An image with the values that its file holds.
struct NumberArray {
    uint32_t width = 0;
    uint32_t height = 0;
    NumberType type;
    Bytes values;  ///< [y, x], little-endian

    /// Takes the image from the start of `stored`. Throws if it is too large, or if `stored` is too short for it.
    static NumberArray copy_of(ByteSpan stored, uint64_t width, uint64_t height, NumberType type, std::endian order);

    /// The nearest floats, except that no value becomes 0 or infinite by rounding.
    std::vector<float> floats() const;
    /// The same values as pixels of this type. Throws if that would change one.
    Bytes pixels(PixelType as) const;
};

}  // namespace beambroker

#include "input/number_array.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.hpp"
#include "core/series.hpp"

namespace beambroker {
namespace {

using Kind = NumberType::Kind;

/// IEEE 754 binary16.
struct Half {
    uint16_t bits;

    explicit operator double() const {
        const int exponent = bits >> 10 & 31;
        const int fraction = bits & 1023;
        double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
        if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::nan("");
        return bits >> 15 == 0 ? size : -size;
    }
};

/// Calls `take` with each index and value. A double holds every value that a pixel can have exactly.
template <class Take>
void for_each_value(const NumberArray& array, const Take& take) {
    const auto run = [&]<class T>(T) {
        for (size_t i = 0; i < array.values.size() / sizeof(T); ++i) {
            take(i, static_cast<double>(load_little_endian<T>(&array.values[i * sizeof(T)])));
        }
    };
    const bool floating = array.type.kind == Kind::floating;
    const bool has_sign = array.type.kind == Kind::signed_integer;
    switch (array.type.bytes) {
        case 1: return has_sign ? run(int8_t{}) : run(uint8_t{});
        case 2: return floating ? run(Half{}) : has_sign ? run(int16_t{}) : run(uint16_t{});
        case 4: return floating ? run(float{}) : has_sign ? run(int32_t{}) : run(uint32_t{});
        default: return floating ? run(double{}) : has_sign ? run(int64_t{}) : run(uint64_t{});
    }
}

Bytes exact_floats(const NumberArray& array) {
    const bool floating = array.type.kind == Kind::floating;
    if (floating && array.type.bytes == sizeof(float)) return array.values;
    if (!floating && array.type.bytes > sizeof(uint32_t)) fail("its pixels are 64-bit integers, not floats");
    Bytes result(size_t{array.width} * array.height * sizeof(float));
    for_each_value(array, [&](size_t i, double value) {
        const bool fits = !std::isfinite(value) || std::abs(value) <= std::numeric_limits<float>::max();
        const float narrow = fits ? static_cast<float>(value) : 0;
        if (narrow != value && !std::isnan(value)) {
            fail("the pixel at x {}, y {} is {}, which float32 cannot hold; nothing is rounded", i % array.width,
                 i / array.width, value);
        }
        std::memcpy(&result[i * sizeof narrow], &narrow, sizeof narrow);
    });
    return result;
}

}  // namespace

NumberType NumberType::of(Kind kind, size_t bytes) {
    if (!std::has_single_bit(bytes) || bytes > 8 || (kind == Kind::floating && bytes == 1)) {
        fail("{} of {} bits are not supported", kind == Kind::floating ? "floats" : "integers", 8 * bytes);
    }
    return {kind, bytes};
}

std::optional<PixelType> NumberType::as_pixels() const {
    return kind == Kind::floating ? std::nullopt : pixel_type_with(bytes, kind == Kind::signed_integer);
}

NumberArray NumberArray::copy_of(ByteSpan stored, uint64_t width, uint64_t height, NumberType type, std::endian order) {
    check_image_size(width, height);
    const size_t size = width * height * type.bytes;
    if (stored.size() < size) fail("the file is cut off: it has {} of its {} bytes of pixels", stored.size(), size);
    NumberArray array{static_cast<uint32_t>(width), static_cast<uint32_t>(height), type};
    append(array.values, stored.first(size));
    if (order == std::endian::big) {
        for (size_t at = 0; at < size; at += type.bytes) {
            std::ranges::reverse(std::span{array.values}.subspan(at, type.bytes));
        }
    }
    return array;
}

std::vector<float> NumberArray::floats() const {
    using Limits = std::numeric_limits<float>;
    std::vector<float> result(size_t{width} * height);
    if (type.kind != NumberType::Kind::floating) {
        for_each_value(*this, [out = result.data()](size_t i, auto value) { out[i] = static_cast<float>(value); });
        return result;
    }
    for_each_value(*this, [&](size_t i, double value) {
        if (value != 0 && std::isfinite(value)) {
            value = std::copysign(std::clamp<double>(std::abs(value), Limits::min(), Limits::max()), value);
        }
        result[i] = static_cast<float>(value);
    });
    return result;
}

Bytes NumberArray::pixels(PixelType as) const {
    if (is_float(as)) return exact_floats(*this);
    const size_t bytes = bytes_per_pixel(as);
    const auto least = static_cast<double>(PixelRange::of(as, {}).least);
    const double beyond = least + std::ldexp(1, static_cast<int>(8 * bytes));
    Bytes result(size_t{width} * height * bytes);
    for_each_value(*this, [&](size_t i, double value) {
        if (value != std::floor(value)) {
            fail("the pixel at x {}, y {} is {}, but this series' frames hold whole numbers; nothing is rounded",
                 i % width, i / width, value);
        }
        if (value < least || value >= beyond) {
            fail("the pixel at x {}, y {} is {}, which {} cannot hold; frames have at most 32 bits", i % width,
                 i / width, value, name_of(as));
        }
        const auto whole = static_cast<int64_t>(value);
        std::memcpy(&result[i * bytes], &whole, bytes);
    });
    return result;
}

}  // namespace beambroker

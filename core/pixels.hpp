#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/host_device.hpp"

namespace beambroker {

/// The numbers are stored in journals.
enum class PixelType : uint8_t { uint8 = 0, uint16 = 1, uint32 = 2, int8 = 3, int16 = 4, int32 = 5, float32 = 6 };

constexpr bool is_float(PixelType type) {
    return type == PixelType::float32;
}
/// Whether it is a signed integer.
constexpr bool is_signed(PixelType type) {
    return type >= PixelType::int8 && !is_float(type);
}
constexpr size_t bytes_per_pixel(PixelType type) {
    return is_float(type) ? sizeof(float) : size_t{1} << (static_cast<int>(type) % 3);
}
const char* name_of(PixelType type);
std::optional<PixelType> pixel_type_named(std::string_view name);
/// An integer type.
std::optional<PixelType> pixel_type_with(size_t bytes, bool has_sign);

/// Calls `work` with a value of the unsigned type that is as wide as the pixels. Engines handle pixels as raw bits,
/// and leave the sign to PixelRange, so they exist in three forms instead of six.
template <class Work>
decltype(auto) with_pixel_bits(PixelType type, Work&& work) {
    switch (bytes_per_pixel(type)) {
        case 1: return work(uint8_t{});
        case 2: return work(uint16_t{});
        default: return work(uint32_t{});
    }
}

/// What a detector or a setting says about special pixel values.
struct PixelLimits {
    std::optional<int64_t> underload;   ///< the least valid value
    std::optional<int64_t> saturation;  ///< the greatest valid value
    std::optional<int64_t> no_data;

    bool operator==(const PixelLimits&) const = default;
};

/// PixelLimits made definite for one pixel type. Floats have no limits, and are valid if they are finite: for them only
/// `no_data` and `blank` have a meaning, which are the bits of a NaN.
struct PixelRange {
    int64_t low = 0;      ///< the least valid value
    int64_t high = 0;     ///< the greatest valid value
    int64_t no_data = 0;  ///< marks a pixel that measured nothing; may lie between `low` and `high`
    int64_t blank = 0;    ///< a value that is never valid
    int64_t least = 0;    ///< the least value of the type

    static PixelRange of(PixelType type, const PixelLimits& limits);

    template <class Bits>
    BB_HOST_DEVICE int64_t value(Bits bits) const {
        return least + static_cast<Bits>(bits - static_cast<Bits>(least));
    }

    template <class Bits>
    BB_HOST_DEVICE bool contains(Bits bits) const {
        return static_cast<Bits>(bits - static_cast<Bits>(low)) <= static_cast<Bits>(high - low);
    }
};

/// A number for each pixel, from a file: a mask, a dark image or a flat field.
struct PixelMap {
    std::string source;  ///< as the settings name it
    uint32_t width = 0;
    uint32_t height = 0;
    std::vector<float> values;  ///< [y, x]
};

using PixelMapPtr = std::shared_ptr<const PixelMap>;

}  // namespace beambroker

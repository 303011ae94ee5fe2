#include "core/pixels.hpp"

#include <algorithm>
#include <array>

namespace beambroker {
namespace {

constexpr std::array pixel_type_names{"uint8", "uint16", "uint32", "int8", "int16", "int32", "float32"};

}  // namespace

const char* name_of(PixelType type) {
    return pixel_type_names.at(static_cast<size_t>(type));
}

std::optional<PixelType> pixel_type_named(std::string_view name) {
    const auto* found = std::find(pixel_type_names.begin(), pixel_type_names.end(), name);
    if (found == pixel_type_names.end()) return std::nullopt;
    return static_cast<PixelType>(found - pixel_type_names.begin());
}

std::optional<PixelType> pixel_type_with(size_t bytes, bool has_sign) {
    for (size_t i = 0; i < pixel_type_names.size(); ++i) {
        const auto type = static_cast<PixelType>(i);
        if (bytes_per_pixel(type) == bytes && is_signed(type) == has_sign) return type;
    }
    return std::nullopt;
}

PixelRange PixelRange::of(PixelType type, const PixelLimits& limits) {
    constexpr int64_t quiet_nan = 0x7FC00000;
    if (is_float(type)) return {.no_data = quiet_nan, .blank = quiet_nan};
    const int64_t values = int64_t{1} << (8 * bytes_per_pixel(type));
    const int64_t least = is_signed(type) ? -values / 2 : 0;
    const int64_t greatest = least + values - 1;

    // The extremes of a type are markers: all ones or the signed minimum for no data, the signed maximum for
    // saturation. EIGER detectors also flag pixels with all ones minus one, so that value is valid only on their word.
    const int64_t lowest_valid = is_signed(type) ? least + 1 : least;
    const int64_t highest_valid = greatest - 1;
    const int64_t usual_high = type == PixelType::uint16 || type == PixelType::uint32 ? greatest - 2 : highest_valid;

    PixelRange range;
    range.least = least;
    range.blank = is_signed(type) ? least : greatest;
    range.low = std::clamp(limits.underload.value_or(lowest_valid), lowest_valid, usual_high);
    const bool saturation_fits = limits.saturation && *limits.saturation <= highest_valid;
    range.high = std::max(range.low, saturation_fits ? *limits.saturation : usual_high);
    const bool no_data_fits = limits.no_data && *limits.no_data >= least && *limits.no_data <= greatest;
    range.no_data = no_data_fits ? *limits.no_data : range.blank;
    return range;
}

}  // namespace beambroker

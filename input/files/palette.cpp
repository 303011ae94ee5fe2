#include "input/files/palette.hpp"

#include <algorithm>
#include <vector>

#include "core/error.hpp"

namespace beambroker {
namespace {

/// Of an image of unsigned integers with 1 or 2 bytes.
uint16_t level_at(const NumberArray& image, size_t pixel) {
    return image.type.bytes == 1 ? image.values[pixel] : load_little_endian<uint16_t>(&image.values[2 * pixel]);
}

/// The values that occur, in rising order.
std::vector<uint16_t> levels_in(const NumberArray& image) {
    std::vector<bool> occurs(size_t{1} << 16);
    for (size_t i = 0; i < size_t{image.width} * image.height; ++i) occurs[level_at(image, i)] = true;
    std::vector<uint16_t> levels;
    for (size_t level = 0; level < occurs.size(); ++level) {
        if (occurs[level]) levels.push_back(static_cast<uint16_t>(level));
    }
    return levels;
}

template <class Change>
NumberArray with_levels_changed(const NumberArray& image, const Change& change) {
    NumberArray changed{image.width, image.height, {NumberType::Kind::unsigned_integer, 2}};
    for (size_t i = 0; i < size_t{image.width} * image.height; ++i) {
        append_little_endian(changed.values, static_cast<uint16_t>(change(level_at(image, i))));
    }
    return changed;
}

}  // namespace

uint16_t brightness_of(const Colour& colour) {
    return std::ranges::max(colour);
}

bool is_grey(const Colour& colour) {
    return colour[0] == colour[1] && colour[1] == colour[2];
}

NumberArray apply_palette(NumberArray indices, std::span<const Colour> palette) {
    const std::vector<uint16_t> used = levels_in(indices);
    if (used.back() >= palette.size()) fail("a pixel has colour {} of a palette of {}", used.back(), palette.size());
    const auto is_black = [&](uint16_t index) { return brightness_of(palette[index]) == 0; };
    if (std::ranges::all_of(used, [&](uint16_t index) { return is_black(index) == (index == 0); })) return indices;
    if (std::ranges::none_of(used, is_black) || (used.size() > 1 && std::ranges::all_of(used, is_black))) {
        fail("its palette does not show which pixels are 0; save it in greyscale, with black for 0");
    }
    return with_levels_changed(indices, [&](uint16_t index) { return brightness_of(palette[index]); });
}

NumberArray apply_white_is_zero(NumberArray stored, uint32_t black) {
    const std::vector<uint16_t> used = levels_in(stored);
    // A dark or a flat from a camera has many levels of more than 8 bits, and they are counts however they are shown.
    const bool drawn = used.size() <= 2 || stored.type.bytes == 1;
    if (!drawn || used.back() != black) return stored;
    if (used.front() == 0) {
        fail(
            "it is stored as white-is-zero, which some programs invert and others do not, so it is not certain which "
            "pixels are 0; save it with black for 0, or as .npy or EDF");
    }
    if (used.size() > 2) return stored;
    return with_levels_changed(stored, [&](uint16_t level) { return black - level; });
}

}  // namespace beambroker

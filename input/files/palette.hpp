#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "input/number_array.hpp"

/// Masks that were drawn as pictures, whose stored numbers need not be what their author saw. Black is 0.
namespace beambroker {

using Colour = std::array<uint16_t, 3>;

/// Black is 0, a grey is its level, and a colour is its strongest component.
uint16_t brightness_of(const Colour& colour);

bool is_grey(const Colour& colour);

/// The indices themselves if they are 0 just where the picture is black, and otherwise its brightness. Throws if
/// black does not tell some pixels from the others.
NumberArray apply_palette(NumberArray indices, std::span<const Colour> palette);

/// For an image in which 0 is shown as white and `black` as black. Programs disagree on whether to turn those values
/// round, so this throws for a mask that makes sense either way.
NumberArray apply_white_is_zero(NumberArray stored, uint32_t black);

}  // namespace beambroker

#pragma once

#include <array>
#include <string>

#include "core/bytes.hpp"
#include "core/file.hpp"
#include "core/pixels.hpp"

/// The bytes of files that hold one image. Pixels are [y, x].
namespace beambroker {

std::string tiff_file(ByteSpan pixels, uint32_t width, uint32_t height, PixelType type);
/// Straight into a new file.
void save_tiff(const Path& path, ByteSpan pixels, uint32_t width, uint32_t height, PixelType type);

using Colours = std::array<std::array<uint8_t, 3>, 256>;
std::string png_file(ByteSpan shades, uint32_t width, uint32_t height, const Colours& palette);

}  // namespace beambroker

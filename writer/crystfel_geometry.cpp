#include <algorithm>

#include <fmt/core.h>

#include "writer/master.hpp"

namespace beambroker {
namespace {

/// CrystFEL splits a direction at its signs, so its numbers cannot have exponents.
std::string direction(Vec3 step_px) {
    return fmt::format("{:+.9f}x {:+.9f}y {:+.9f}z", step_px.x, step_px.y, step_px.z);
}

/// Marks as bad the values that the analysis does not take as valid.
std::string flags(const PixelRange& range) {
    // CrystFEL holds these limits as floats and as signed integers of 32 bits. This is the greatest that is both.
    constexpr int64_t greatest = (int64_t{1} << 31) - 128;
    const int64_t low = std::clamp(range.low, -greatest, greatest);
    const int64_t high = std::clamp(range.high, -greatest, greatest);
    std::string lines = fmt::format("flag_lessthan = {}\nflag_morethan = {}\n", low, high);
    if (range.no_data >= low && range.no_data <= high) lines += fmt::format("flag_equal = {}\n", range.no_data);
    return lines;
}

}  // namespace

std::string crystfel_geometry(const SeriesHeader& header, PixelType stored_type) {
    // CrystFEL's frame is NeXus's. Its unit of length across the beam is the pixel, here the fast side of one.
    const Geometry& geometry = header.geometry;
    const double pixels_per_m = 1 / geometry.pixel_x_m;
    return fmt::format(
        R"(; CrystFEL geometry, written by beambroker for the master file of the same name
wavelength = {wavelength:.9f} A
clen = {clen:.9f} m
res = {res:.6f}
adu_per_photon = 1

data = /entry/data/data
dim0 = %
dim1 = ss
dim2 = fs
peak_list = /entry/MX
peak_list_type = cxi

mask0_data = /entry/instrument/detector/pixel_mask
mask0_goodbits = 0x0
mask0_badbits = 0xFFFF
{flags}
p0/min_fs = 0
p0/max_fs = {max_fs}
p0/min_ss = 0
p0/max_ss = {max_ss}
p0/corner_x = {corner_x:.6f}
p0/corner_y = {corner_y:.6f}
p0/fs = {fs}
p0/ss = {ss}
)",
        fmt::arg("wavelength", geometry.wavelength_A), fmt::arg("clen", geometry.corner_m.z),
        fmt::arg("res", pixels_per_m), fmt::arg("flags", flags(PixelRange::of(stored_type, header.limits))),
        fmt::arg("max_fs", header.width - 1), fmt::arg("max_ss", header.height - 1),
        fmt::arg("corner_x", geometry.corner_m.x * pixels_per_m),
        fmt::arg("corner_y", geometry.corner_m.y * pixels_per_m), fmt::arg("fs", direction(geometry.fast)),
        fmt::arg("ss", direction(geometry.pixel_y_m * pixels_per_m * geometry.slow)));
}

}  // namespace beambroker

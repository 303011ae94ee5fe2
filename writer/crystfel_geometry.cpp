#include <algorithm>

#include <fmt/core.h>

#include "core/text.hpp"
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

std::string panel_lines(const SeriesHeader& header) {
    const Geometry& geometry = header.geometry;
    const double pixels_per_m = 1 / geometry.pixel_x_m;
    const std::vector<std::string> names = crystfel_panel_names(geometry);
    std::string lines;
    for (size_t i = 0; const Panel& panel : geometry.placed_panels(header.width, header.height)) {
        const std::string& name = names[i++];
        const PixelWindow& window = panel.window;
        lines += fmt::format(
            "\n{0}/min_fs = {1}\n{0}/max_fs = {2}\n{0}/min_ss = {3}\n{0}/max_ss = {4}\n{0}/corner_x = {5:.6f}\n"
            "{0}/corner_y = {6:.6f}\n{0}/fs = {7}\n{0}/ss = {8}\n",
            name, window.x, window.right() - 1, window.y, window.bottom() - 1, panel.origin_m.x * pixels_per_m,
            panel.origin_m.y * pixels_per_m, direction(pixels_per_m * panel.fast_m),
            direction(pixels_per_m * panel.slow_m));
        if (!geometry.panels.empty())
            lines += fmt::format("{}/coffset = {:.9f}\n", name, panel.origin_m.z - camera_length_m(geometry));
    }
    return lines;
}

}  // namespace

double camera_length_m(const Geometry& geometry) {
    return geometry.panels.empty() ? geometry.corner_m.z : geometry.distance_m();
}

std::vector<std::string> crystfel_panel_names(const Geometry& geometry) {
    std::vector<std::string> names;
    for (size_t i = 0; i < std::max<size_t>(geometry.panels.list().size(), 1); ++i) {
        constexpr size_t longest = 60;
        const std::string name = safe_name(geometry.panel_name(i));
        // Some beginnings have a meaning of their own there.
        const bool is_taken = name.starts_with("bad") || name.starts_with("group") || name.starts_with("rigid_group") ||
                              name.size() > longest || std::ranges::count(names, name) > 0;
        names.push_back(is_taken ? fmt::format("panel_number_{}", i) : name);
    }
    return names;
}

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
{flags}{panels})",
        fmt::arg("wavelength", geometry.wavelength_A), fmt::arg("clen", camera_length_m(geometry)),
        fmt::arg("res", pixels_per_m), fmt::arg("flags", flags(PixelRange::of(stored_type, header.limits))),
        fmt::arg("panels", panel_lines(header)));
}

}  // namespace beambroker

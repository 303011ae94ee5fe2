#include "writer/export/crystfel_stream.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include <fmt/format.h>

#include "core/identity.hpp"
#include "writer/journal.hpp"
#include "writer/master.hpp"
#include "writer/reflection_table.hpp"

namespace beambroker {
namespace {

constexpr double A_per_nm = 10;
/// CrystFEL stops at a greater one.
constexpr int greatest_index = 511;

template <class... Args>
void print(std::string& text, fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text), format, std::forward<Args>(args)...);
}

/// One line of a table of numbers. A stream has millions of them a second, which is more than fmt can convert.
class Row {
public:
    /// After a space, to the right of a column of `width`, or in as much more as it needs.
    template <int decimals>
    Row& add(double value, ptrdiff_t width) {
        static_assert(decimals == 0 || decimals == 2);
        *end_++ = ' ';
        const double scaled = std::abs(value) * (decimals == 0 ? 1 : 100);
        if (!(scaled < 9e8)) {
            end_ = fmt::format_to(end_, "{:>{}.7g}", value, width);
            return *this;
        }
        auto digits = static_cast<uint32_t>(std::lrint(scaled));
        const bool negative = value < 0 && digits != 0;
        ptrdiff_t length = (decimals == 0 ? 1 : decimals + 2) + (negative ? 1 : 0);
        for (uint32_t next = decimals == 0 ? 10 : 1000; next <= digits; next *= 10) ++length;
        std::fill_n(end_, widest, ' ');
        char* at = end_ += std::max(width, length);
        for (int place = 0; place <= decimals || digits != 0; ++place, digits /= 10) {
            if (decimals > 0 && place == decimals) *--at = '.';
            *--at = static_cast<char>('0' + digits % 10);
        }
        if (negative) *--at = '-';
        return *this;
    }

    /// Ends it with its panel's name.
    void append_to(std::string& text, std::string_view panel) {
        *end_++ = ' ';
        text.append(letters_.data(), end_).append(panel) += '\n';
    }

private:
    static constexpr size_t widest = 16;
    static constexpr size_t most_columns = 10;

    std::array<char, widest*(most_columns + 1)> letters_;
    char* end_ = letters_.data();
};

class PanelNames {
public:
    PanelNames(const Detector& panels, std::span<const std::string> names) : panels_{panels}, names_{names} {}

    std::string_view at(double x_px, double y_px) const {
        const Panel* const panel = panels_.at(x_px, y_px);
        return names_[panel != nullptr ? static_cast<size_t>(panel - panels_.list().data()) : 0];
    }

private:
    const Detector& panels_;
    std::span<const std::string> names_;
};

void append_symmetry(std::string& text, const Bravais& bravais) {
    const char* type = "triclinic";
    char unique_axis = '*';
    if (bravais.system == 'o') type = "orthorhombic";
    if (bravais.system == 'c') type = "cubic";
    // CrystFEL cannot have these three without their unique axis, and every lattice is triclinic too.
    for (const char* name : {"monoclinic", "tetragonal", "hexagonal"}) {
        if (bravais.system != name[0] || bravais.unique_axis == 0) continue;
        type = name;
        unique_axis = bravais.unique_axis;
    }
    // Its R is a primitive cell on rhombohedral axes.
    const char centering = bravais.centering == 'R' ? 'H' : bravais.centering;
    print(text, "lattice_type = {}\ncentering = {}\nunique_axis = {}\n", type, centering, unique_axis);
}

/// The symmetry of a cell as somebody typed it, with its equal lengths exactly equal.
Bravais evident_symmetry(const UnitCell& cell, char centering) {
    const auto [a, b, c] = cell.lengths_A;
    const auto right_angles = std::ranges::count(cell.angles_deg, 90.0);
    if (right_angles == 3 && a == b) return b == c ? Bravais{'c', centering} : Bravais{'t', centering, 'c'};
    if (right_angles == 3) return {'o', centering};
    if (right_angles < 2) return {'a', centering};
    if (a == b && cell.angles_deg[2] == 120) return {'h', centering, 'c'};
    const auto oblique = std::ranges::find_if(cell.angles_deg, [](double angle_deg) { return angle_deg != 90; });
    return {'m', centering, "abc"[oblique - cell.angles_deg.begin()]};
}

void append_peaks(std::string& text, const FrameResult& result, const PanelNames& panels) {
    const auto list = [&](std::string_view column) {
        const auto* values = result.find<std::vector<float>>(column);
        return values != nullptr ? std::span{*values} : std::span<const float>{};
    };
    const auto x_px = list("spot_x_px");
    const auto y_px = list("spot_y_px");
    const auto intensity = list("spot_intensity");
    const auto d_A = list("spot_d_A");
    const size_t count = std::min({x_px.size(), y_px.size(), intensity.size(), d_A.size()});
    print(text, "num_peaks = {}\n", count);
    if (count > 0) {
        const double d_min_A = std::ranges::min(d_A);
        print(text, "peak_resolution = {:.6f} nm^-1 or {:.6f} A\n", A_per_nm / d_min_A, d_min_A);
    }
    text += "Peaks from peak search\n  fs/px   ss/px (1/d)/nm^-1   Intensity  Panel\n";
    for (size_t i = 0; i < count; ++i) {
        // CrystFEL counts from the first pixel's corner.
        Row row;
        row.add<2>(x_px[i] + 0.5, 6).add<2>(y_px[i] + 0.5, 7).add<2>(A_per_nm / d_A[i], 10).add<2>(intensity[i], 11);
        row.append_to(text, panels.at(x_px[i] + 0.5, y_px[i] + 0.5));
    }
    text += "End of peak list\n";
}

void append_lattice(std::string& text, const Crystal& crystal) {
    const auto [a, b, c, alpha, beta, gamma] = crystal.lattice.cell().numbers();
    print(text, "Cell parameters {:.5f} {:.5f} {:.5f} nm, {:.5f} {:.5f} {:.5f} deg\n", a / A_per_nm, b / A_per_nm,
          c / A_per_nm, alpha, beta, gamma);
    const Lattice reciprocal = crystal.lattice.reciprocal();
    for (size_t i = 0; i < 3; ++i) {
        const Vec3 axis = A_per_nm * reciprocal.axes[i];
        print(text, "{}star = {:+.7f} {:+.7f} {:+.7f} nm^-1\n", "abc"[i], axis.x, axis.y, axis.z);
    }
    append_symmetry(text, crystal.bravais);
}

void append_crystal(std::string& text, const FrameResult& result, int32_t number, const PanelNames& panels) {
    const auto listed = [&](const Reflection& reflection) {
        return reflection.crystal == number && fit_to_merge(reflection) &&
               std::max({std::abs(reflection.h), std::abs(reflection.k), std::abs(reflection.l)}) <= greatest_index;
    };
    size_t count = 0;
    size_t overloaded = 0;
    float d_min_A = std::numeric_limits<float>::infinity();
    for (const Reflection& reflection : result.reflections) {
        if (reflection.crystal == number && (reflection.flags & Reflection::overloaded) != 0) ++overloaded;
        if (!listed(reflection)) continue;
        ++count;
        d_min_A = std::min(d_min_A, reflection.d_A);
    }

    const Crystal& crystal = result.crystals[static_cast<size_t>(number)];
    text += "--- Begin crystal\n";
    append_lattice(text, crystal);
    print(text, "profile_radius = {:.7f} nm^-1\n", A_per_nm * crystal.mosaic.sigma_inv_A(1 / d_min_A));
    print(text, "predict_refine/det_shift x = {:.4f} y = {:.4f} mm\n", 1e3 * crystal.detector_shift_m.x,
          1e3 * crystal.detector_shift_m.y);
    const auto* limits_A = result.find<std::vector<float>>("lattice_d_min_A");
    if (const float limit_A = limits_A != nullptr ? limits_A->at(static_cast<size_t>(number)) : NAN; limit_A > 0)
        print(text, "diffraction_resolution_limit = {:.2f} nm^-1 or {:.2f} A\n", A_per_nm / limit_A, limit_A);
    print(text, "num_reflections = {}\nnum_saturated_reflections = {}\nnum_implausible_reflections = 0\n", count,
          overloaded);
    // Even an empty list is written, because CrystFEL's merging programs expect every crystal to have one.
    text += "Reflections measured after indexing\n";
    text += "   h    k    l          I   sigma(I)       peak background  fs/px  ss/px panel\n";
    for (const Reflection& reflection : result.reflections) {
        if (!listed(reflection)) continue;
        constexpr double unknown_peak = 0;
        Row row;
        row.add<0>(reflection.h, 3).add<0>(reflection.k, 4).add<0>(reflection.l, 4);
        row.add<2>(reflection.intensity, 10).add<2>(std::sqrt(reflection.variance), 10);
        row.add<2>(unknown_peak, 10).add<2>(reflection.background, 10);
        row.add<2>(reflection.x_px, 7).add<2>(reflection.y_px, 7);
        row.append_to(text, panels.at(reflection.x_px, reflection.y_px));
    }
    text += "End of reflections\n--- End crystal\n";
}

}  // namespace

std::string stream_preamble(const SeriesHeader& header, const GivenCell& index) {
    std::string text = fmt::format("{}{}\n", stream_opening, program_version());
    print(text, "----- Begin geometry file -----\n{}----- End geometry file -----\n",
          crystfel_geometry(header, header.pixel_type.value_or(StoredFormat{}.type)));
    if (!index.unit_cell) return text;
    text += "----- Begin unit cell -----\nCrystFEL unit cell file version 1.0\n\n";
    append_symmetry(text, evident_symmetry(*index.unit_cell, index.centering.value_or('P')));
    const auto [a, b, c, alpha, beta, gamma] = index.unit_cell->numbers();
    print(text, "a = {} A\nb = {} A\nc = {} A\nal = {} deg\nbe = {} deg\nga = {} deg\n", a, b, c, alpha, beta, gamma);
    return text + "----- End unit cell -----\n";
}

void append_stream_chunk(std::string& text, const SeriesHeader& header, std::span<const std::string> panel_names,
                         const Path& master, const FrameResult& result) {
    const bool indexed = !result.crystals.empty();
    const int64_t* hit = result.find<int64_t>("hit");
    print(text, "----- Begin chunk -----\nImage filename: {}\nEvent: //{}\nImage serial number: {}\n", master.string(),
          result.frame_id, result.frame_id + 1);
    // CrystFEL knows only its own indexers, and "file" for a lattice that came from elsewhere.
    print(text, "hit = {:d}\nindexed_by = {}\n", indexed || (hit != nullptr && *hit == 1), indexed ? "file" : "none");
    print(text, "photon_energy_eV = {:.6f}\n", hc_eV_A / header.geometry.wavelength_A);
    // No detector tells these two. CrystFEL needs a bandwidth above 0, and this is the one that it assumes.
    text += "beam_divergence = 0.00e+00 rad\nbeam_bandwidth = 1.00e-08 (fraction)\n";
    print(text, "average_camera_length = {:.6f} m\n", camera_length_m(header.geometry));
    const PanelNames panels{header.geometry.panels, panel_names};
    append_peaks(text, result, panels);
    for (int32_t number = 0; number < std::ssize(result.crystals); ++number)
        append_crystal(text, result, number, panels);
    text += "----- End chunk -----\n";
}

}  // namespace beambroker

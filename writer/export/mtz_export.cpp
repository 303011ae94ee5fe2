#include "writer/export/mtz_export.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/identity.hpp"
#include "core/space_group.hpp"
#include "core/text.hpp"
#include "writer/export/mtz_format.hpp"
#include "writer/reflection_table.hpp"

namespace beambroker {
namespace {

/// With less of it measured, a reflection's full intensity would rest mostly on the model of its shape.
constexpr float least_partiality = 0.5F;
/// What the header's lines have room for.
constexpr size_t longest_name = 64;
constexpr Vec3 beam{0, 0, 1};

bool fits(const Crystal& crystal, const std::string& space_group) {
    try {
        return check_space_group(space_group, crystal.lattice.cell().numbers()) == crystal.bravais.centering;
    } catch (const Error&) {
        return false;
    }
}

/// The symbol, less its centring.
const char* lowest_rotations(const Bravais& bravais) {
    switch (bravais.system) {
        case 'm':
            if (bravais.unique_axis == 'a') return "2 1 1";
            if (bravais.unique_axis == 'b') return "1 2 1";
            return bravais.unique_axis == 'c' ? "1 1 2" : "1";
        case 'o': return "2 2 2";
        case 't': return bravais.unique_axis == 'c' ? "4" : "1";
        case 'h': return bravais.unique_axis == 'c' ? "3" : "1";
        case 'c': return "2 3";
        default: return "1";
    }
}

/// Programs that read the format expect the angle to grow. A turn backwards is one forwards about the opposite axis.
Scan forwards(const Scan& scan) {
    return scan.increment_rad < 0 ? Scan{-1 * scan.axis, -scan.start_rad, -scan.increment_rad} : scan;
}

/// The axes of the Cambridge frame.
Lattice cambridge_frame(Vec3 rotation_axis) {
    const Vec3 z = unit(rotation_axis);
    const Vec3 across = cross(z, beam);
    const Vec3 y = length(across) > 1e-9 ? unit(across) : Vec3{0, 1, 0};
    return {{cross(y, z), y, z}};
}

MtzSweep describe(const SeriesHeader& header, const IndexedRotation& model, const Scan& scan) {
    const Lattice frame = cambridge_frame(scan.axis);
    const auto in_frame = [&](Vec3 direction) {
        const Vec3 turned = frame.indices_of(direction);
        return MtzSweep::Direction{turned.x, turned.y, turned.z};
    };
    // Busing and Levy's B has a* along x and c along z.
    const Lattice& lattice = model.crystal.lattice;
    const Vec3 x = unit(lattice.reciprocal().axes[0]);
    const Vec3 z = unit(lattice.axes[2]);
    return {.history = fmt::format("From beambroker {}", program_version()),
            .cell = lattice.cell().numbers(),
            .wavelength_A = model.wavelength_A,
            .beam = in_frame(beam),
            .orientation = {in_frame(x), in_frame(cross(z, x)), in_frame(z)},
            .mosaic_deg = degrees(model.crystal.mosaic.spread_rad),
            .start_deg = degrees(scan.start_rad),
            .increment_deg = degrees(scan.increment_rad),
            .distance_mm = model.distance_mm,
            .size_px = {static_cast<double>(header.width), static_cast<double>(header.height)}};
}

std::optional<MtzRow> row_of(const Reflection& reflection, const Scan& scan, uint64_t frames) {
    const float lp = lp_correction(reflection);
    const bool usable = fit_to_merge(reflection) && reflection.partiality >= least_partiality && lp > 0 &&
                        std::isfinite(lp) && std::isfinite(reflection.frame);
    if (!usable) return std::nullopt;
    const float scale = lp / reflection.partiality;
    const double frame = std::clamp(std::floor(reflection.frame), 0.0, static_cast<double>(frames - 1));
    return MtzRow{.h = static_cast<float>(reflection.h),
                  .k = static_cast<float>(reflection.k),
                  .l = static_cast<float>(reflection.l),
                  .symmetry = 0,
                  .batch = static_cast<float>(frame + 1),
                  .intensity = scale * reflection.intensity,
                  .sigma = scale * std::sqrt(reflection.variance),
                  .background = reflection.background,
                  .fraction = reflection.partiality,
                  .x_px = reflection.x_px,
                  .y_px = reflection.y_px,
                  .angle_deg = static_cast<float>(degrees(scan.angle_rad(reflection.frame))),
                  .lp = lp};
}

}  // namespace

std::string mtz_space_group(const Crystal& crystal, const std::optional<std::string>& wanted) {
    if (wanted && fits(crystal, *wanted)) return *wanted;
    for (const char* rotations : {lowest_rotations(crystal.bravais), "1"}) {
        std::string name = fmt::format("{} {}", crystal.bravais.centering, rotations);
        if (fits(crystal, name)) return name;
    }
    return "P 1";
}

void export_mtz(const SeriesPaths& paths, const SeriesHeader& header, uint64_t frames, const IndexedRotation& model,
                const std::string& space_group) {
    if (frames == 0) fail("the series has no frames");
    const Scan scan = forwards(model.scan);
    MtzSweep sweep = describe(header, model, scan);
    sweep.name = safe_name(paths.name).substr(0, longest_name);
    sweep.space_group = space_group;
    sweep.frames = frames;
    read_reflections(paths.results(), [&](std::span<const Reflection> reflections) {
        for (const Reflection& reflection : reflections) {
            if (const auto row = row_of(reflection, scan, frames)) sweep.add(*row);
        }
    });
    if (sweep.values.empty()) fail("no reflection was measured at least half, and without an overload");

    const auto fill = [&](const File& draft) {
        try {
            write_mtz(std::move(sweep),
                      [&](size_t offset, std::string_view piece) { draft.write_at(offset, bytes_of(piece)); });
        } catch (const std::exception& error) {
            throw Error{error.what()};  // for which the draft is removed
        }
        draft.sync();
        // A rename would replace anything, so the name is first taken by an empty file, which fails if there is one.
        File::create(paths.mtz(), paths.access);
    };
    replace_file(paths.mtz(), fill, paths.access);
}

}  // namespace beambroker

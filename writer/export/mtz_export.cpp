#include "writer/export/mtz_export.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/sensor.hpp"
#include "core/space_group.hpp"
#include "writer/export/mtz_file.hpp"
#include "writer/reflection_table.hpp"

namespace beambroker {
namespace {

/// With less of it measured, a reflection's full intensity would rest mostly on the model of its shape.
constexpr float least_partiality = 0.5F;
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
    return {.beam = in_frame(beam),
            .orientation = {in_frame(x), in_frame(cross(z, x)), in_frame(z)},
            .mosaic_deg = degrees(model.crystal.mosaic.spread_rad),
            .distance_mm = model.distance_mm,
            .size_px = {static_cast<double>(header.width), static_cast<double>(header.height)}};
}

/// Screening frames have angles of their own. They change sign as the scan does.
std::vector<MtzBatch> batches_of(const SeriesHeader& header, const Scan& scan, uint64_t frames) {
    const auto turning =
        std::ranges::find_if(header.goniometer, [](const GoniometerAxis& axis) { return axis.increment_deg != 0; });
    const bool has_own = motion_of(header) == Motion::uneven;
    std::vector<MtzBatch> batches;
    for (uint64_t frame = 0; frame < frames; ++frame) {
        const double own_deg = has_own ? turning->angle_deg(frame) * std::copysign(1.0, turning->increment_deg) : NAN;
        const double start_deg = std::isnan(own_deg) ? degrees(scan.angle_rad(static_cast<double>(frame))) : own_deg;
        batches.push_back({start_deg, start_deg + degrees(scan.increment_rad)});
    }
    return batches;
}

constexpr std::array<MtzColumn, 13> unmerged_columns{{{"M/ISYM", 'Y'},
                                                      {"BATCH", 'B'},
                                                      {"I", 'J'},
                                                      {"SIGI", 'Q'},
                                                      {"BG", 'R'},
                                                      {"FRACTIONCALC", 'R'},
                                                      {"XDET", 'R'},
                                                      {"YDET", 'R'},
                                                      {"ROT", 'R'},
                                                      {"LP", 'R'},
                                                      {"QE", 'R'},
                                                      {"IPR", 'J'},
                                                      {"SIGIPR", 'Q'}}};

void add_row(MtzTable& table, const Reflection& reflection, const SensorEfficiency& efficiency) {
    const float lp = lp_correction(reflection);
    const bool usable = fit_to_merge(reflection) && reflection.partiality >= least_partiality && lp > 0 &&
                        std::isfinite(lp) && std::isfinite(reflection.frame);
    if (!usable) return;
    const auto absorbed = static_cast<float>(efficiency.at(reflection.x_px, reflection.y_px));
    const float scale = lp / reflection.partiality / absorbed;
    // Its middle may lie outside its frames, and a neighbouring frame may be at quite another angle.
    const double last = std::min<double>(std::max(reflection.first_frame, reflection.last_frame),
                                         static_cast<double>(table.batches.size() - 1));
    const double frame = std::min(std::max<double>(std::floor(reflection.frame), reflection.first_frame), last);
    const auto [start_deg, end_deg] = table.batches[static_cast<size_t>(frame)];
    table.values.insert(
        table.values.end(),
        {static_cast<float>(reflection.h), static_cast<float>(reflection.k), static_cast<float>(reflection.l), 0,
         static_cast<float>(frame + 1), scale * reflection.intensity, scale * std::sqrt(reflection.variance),
         reflection.background, reflection.partiality, reflection.x_px, reflection.y_px,
         static_cast<float>(std::lerp(start_deg, end_deg, reflection.frame - frame)), lp, absorbed,
         scale * reflection.fitted, scale * std::sqrt(reflection.fitted_variance)});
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
    MtzTable table = new_mtz_table(paths.name);
    table.space_group = space_group;
    table.cell = model.crystal.lattice.cell().numbers();
    table.wavelength_A = model.wavelength_A;
    table.columns.assign(unmerged_columns.begin(), unmerged_columns.end());
    table.batches = batches_of(header, scan, frames);
    table.sweep = describe(header, model, scan);
    const SensorEfficiency efficiency{header};
    read_reflections(paths.results(), [&](std::span<const Reflection> reflections) {
        for (const Reflection& reflection : reflections) add_row(table, reflection, efficiency);
    });
    if (table.values.empty()) fail("no reflection was measured at least half, and without an overload");
    create_mtz(paths.mtz(), paths.access, std::move(table));
}

}  // namespace beambroker

#include <algorithm>

#include "input/files/axis_chain.hpp"
#include "input/files/nexus_fields.hpp"
#include "input/files/stated_angles.hpp"
#include "input/goniometer.hpp"

namespace beambroker {
namespace {

std::vector<double> angles_at(const NexusFields& in, const std::string& path, const char* usual_unit = "deg") {
    std::vector<double> angles = in.file.values<double>(path);
    const double to_deg = in.scale(path, usual_unit);
    for (double& angle : angles) angle *= to_deg;
    return angles;
}

/// Empty if the file does not say.
std::vector<double> ends_at(const NexusFields& in, const std::string& path, const std::vector<double>& starts_deg) {
    const std::string unit = in.file.units(path);
    const char* usual_unit = unit.empty() ? "deg" : unit.c_str();
    std::vector<double> ends = angles_at(in, path + "_end", usual_unit);
    // Some writers fill it with zeros, or copy the starts, whatever the axis does.
    const bool is_blank = ends.size() > 1 && std::ranges::count(ends, 0) == std::ssize(ends);
    if (ends.size() == starts_deg.size() && !is_blank && ends != starts_deg) return ends;
    for (const char* suffix : {"_increment_set", "_range_average"}) {
        const double width_deg = in.quantity(path + suffix, usual_unit).value_or(0);
        if (width_deg == 0) continue;
        // It may be stated without its sign.
        const double step_deg = starts_deg.size() > 1 ? std::remainder(starts_deg[1] - starts_deg[0], 360) : 0;
        ends = starts_deg;
        for (double& end : ends) end += step_deg == 0 ? width_deg : std::copysign(width_deg, step_deg);
        return ends;
    }
    // In a master of ours, an axis that turns during its frames always has their ends.
    return in.file.exists(in.groups.entry + "/beambroker") ? starts_deg : std::vector<double>{};
}

GoniometerAxis axis_at(const NexusFields& in, const std::string& path) {
    GoniometerAxis axis = usual_axis(Path{path}.filename());
    const std::vector<double> starts_deg = angles_at(in, path);
    if (std::ranges::none_of(starts_deg, [](double angle) { return std::isfinite(angle); })) {
        fail("{} has no angles", path);
    }
    set_angles(axis, starts_deg, ends_at(in, path, starts_deg));
    return axis;
}

}  // namespace

void read_nexus_goniometer(const NexusFields& in) {
    std::vector<GoniometerAxis> axes;
    const std::vector<std::string> chain =
        axis_paths_from(in.file, in.groups.sample, in.file.text(in.groups.sample + "/depends_on"));
    for (auto path = chain.rbegin(); path != chain.rend(); ++path) {
        if (in.file.text_attribute(*path, "transformation_type") != "rotation") continue;
        GoniometerAxis axis = axis_at(in, *path);
        if (const Vec3 stated = in.vector_attribute(*path, "vector"); length(stated) > 0)
            axis.direction = checked_unit(stated);
        add_axis(axes, std::move(axis));
    }
    if (axes.empty()) {
        for (const char* name : {"omega", "kappa", "chi", "phi"}) {
            const std::string path = in.groups.sample + "/goniometer/" + name;
            if (in.file.exists(path)) add_axis(axes, axis_at(in, path));
        }
        mount_as_usual(axes, in.header.warnings);
    }
    in.header.goniometer = std::move(axes);
}

}  // namespace beambroker

#include <algorithm>

#include "broker/sources/nexus_fields.hpp"
#include "broker/sources/stated_angles.hpp"
#include "broker/stream/goniometer.hpp"

namespace beambroker {
namespace {

class GoniometerReader : NexusFields {
public:
    explicit GoniometerReader(const NexusFields& fields) : NexusFields{fields} {}

    void read_goniometer() {
        std::vector<GoniometerAxis> axes;
        const std::vector<std::string> chain =
            axis_paths_from(file_, groups_.sample, file_.text(groups_.sample + "/depends_on"));
        for (auto path = chain.rbegin(); path != chain.rend(); ++path) {
            if (file_.text_attribute(*path, "transformation_type") != "rotation") continue;
            GoniometerAxis axis = axis_at(*path);
            if (const Vec3 stated = vector_attribute(*path, "vector"); length(stated) > 0)
                axis.direction = checked_unit(stated);
            add_axis(axes, std::move(axis));
        }
        if (axes.empty()) {
            for (const char* name : {"omega", "kappa", "chi", "phi"}) {
                const std::string path = groups_.sample + "/goniometer/" + name;
                if (file_.exists(path)) add_axis(axes, axis_at(path));
            }
            mount_as_usual(axes, header_.warnings);
        }
        header_.goniometer = std::move(axes);
    }

private:
    std::vector<double> angles_deg(const std::string& path, const char* usual_unit = "deg") const {
        std::vector<double> angles = file_.values<double>(path);
        const double to_deg = scale(path, usual_unit);
        for (double& angle : angles) angle *= to_deg;
        return angles;
    }

    /// Empty if the file does not say.
    std::vector<double> ends_deg(const std::string& path, const std::vector<double>& starts_deg) const {
        const std::string unit = file_.text_attribute(path, "units");
        const char* usual_unit = unit.empty() ? "deg" : unit.c_str();
        std::vector<double> ends = angles_deg(path + "_end", usual_unit);
        // Some writers fill it with zeros, or copy the starts, whatever the axis does.
        const bool is_blank = ends.size() > 1 && std::ranges::count(ends, 0) == std::ssize(ends);
        if (ends.size() == starts_deg.size() && !is_blank && ends != starts_deg) return ends;
        for (const char* suffix : {"_increment_set", "_range_average"}) {
            const double width_deg = quantity(path + suffix, usual_unit).value_or(0);
            if (width_deg == 0) continue;
            // It may be stated without its sign.
            const double step_deg = starts_deg.size() > 1 ? std::remainder(starts_deg[1] - starts_deg[0], 360) : 0;
            ends = starts_deg;
            for (double& end : ends) end += step_deg == 0 ? width_deg : std::copysign(width_deg, step_deg);
            return ends;
        }
        // In a master of ours, an axis that turns during its frames always has their ends.
        return file_.exists(groups_.entry + "/beambroker") ? starts_deg : std::vector<double>{};
    }

    GoniometerAxis axis_at(const std::string& path) const {
        GoniometerAxis axis = usual_axis(Path{path}.filename());
        const std::vector<double> starts_deg = angles_deg(path);
        if (std::ranges::none_of(starts_deg, [](double angle) { return std::isfinite(angle); })) {
            fail("{} has no angles", path);
        }
        set_angles(axis, starts_deg, ends_deg(path, starts_deg));
        return axis;
    }
};

}  // namespace

void read_nexus_goniometer(const NexusFields& fields) {
    GoniometerReader{fields}.read_goniometer();
}

}  // namespace beambroker

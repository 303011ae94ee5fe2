#include "writer/master_tomography.hpp"

#include <algorithm>
#include <limits>

#include "core/scan_plan.hpp"

namespace beambroker {
namespace {

constexpr auto projection_key = static_cast<int32_t>(FrameRole::projection);
constexpr auto invalid_key = static_cast<int32_t>(FrameRole::invalid);

struct RoleRows {
    std::vector<int32_t> keys;
    std::vector<double> angles_deg;
};

RoleRows resolve(const SeriesHeader& header, const StoredSeries& stored, const SeriesReport& report) {
    RoleRows rows;
    Frame frame;
    for (; frame.id < stored.rows; ++frame.id) {
        frame.role = stored.roles.empty() ? std::nullopt : stored.roles[frame.id];
        frame.angle_deg.reset();
        if (!stored.angles_deg.empty() && std::isfinite(stored.angles_deg[frame.id])) {
            frame.angle_deg = stored.angles_deg[frame.id];
        }
        const ScanPoint point = scan_point(header, frame);
        const bool has_pixels = stored.frames.contains(frame.id) && !stored.vetoed.contains(frame.id);
        rows.keys.push_back(has_pixels ? static_cast<int32_t>(point.role) : invalid_key);
        rows.angles_deg.push_back(point.angle_deg.value_or(std::numeric_limits<double>::quiet_NaN()));
    }
    for (const Range& range : report.unusable) {
        for (uint64_t id = range.first; id <= range.last && id < stored.rows; ++id) rows.keys[id] = invalid_key;
    }
    return rows;
}

/// Readers expect a number also where the angle does not matter, so such a row gets the last that is known.
void fill_idle_angles(RoleRows& rows) {
    const auto first = std::ranges::find_if(rows.angles_deg, [](double angle) { return !std::isnan(angle); });
    double last_deg = first == rows.angles_deg.end() ? 0 : *first;
    for (size_t id = 0; id < rows.keys.size(); ++id) {
        double& angle_deg = rows.angles_deg[id];
        if (!std::isnan(angle_deg)) last_deg = angle_deg;
        if (rows.keys[id] != projection_key) angle_deg = last_deg;
    }
}

}  // namespace

bool is_tomography(const SeriesHeader& header, const StoredSeries& stored) {
    return header.tomography || header.scan_plan || !stored.roles.empty() ||
           (header.from_camera && !stored.angles_deg.empty());
}

void write_tomography(const h5::Node& entry, const SeriesHeader& header, const StoredSeries& stored,
                      const SeriesReport& report) {
    RoleRows rows = resolve(header, stored, report);
    fill_idle_angles(rows);
    const std::string detector = "/entry/instrument/detector/";
    const std::string angles = "/entry/sample/rotation_angle";
    entry.array(detector + "image_key", rows.keys).attribute("target", detector + "image_key");
    entry.array(detector + "image_key_control", rows.keys);  // where ESRF's programs look
    entry.array(angles, rows.angles_deg).attribute("units", "degree").attribute("target", angles);
    entry.hard_link(detector + "data", "/entry/data/data");
    entry.hard_link("data/image_key", detector + "image_key");
    entry.hard_link("data/rotation_angle", angles);
    if (const double wavelength_A = header.geometry.wavelength_A; wavelength_A > 0) {
        entry.quantity("instrument/beam/incident_energy", hc_eV_A / wavelength_A / 1e3, "keV");
    }
}

}  // namespace beambroker

#include <algorithm>
#include <limits>

#include "core/scan_plan.hpp"
#include "writer/master_parts.hpp"

namespace beambroker {
namespace {

constexpr auto projection_key = static_cast<int32_t>(FrameRole::projection);
constexpr auto invalid_key = static_cast<int32_t>(FrameRole::invalid);

struct RoleRows {
    std::vector<int32_t> keys;
    std::vector<double> angles_deg;
};

/// Of one data file.
RoleRows resolve(const SeriesRecord& record, const SeriesPaths& paths, const StoredSeries& stored,
                 const SeriesReport& report, uint64_t index) {
    const uint64_t first = record.first_row(index);
    const uint64_t count = record.rows_in(index, stored.rows);
    RoleRows rows{std::vector(count, invalid_key), std::vector<double>(count)};
    const auto place = [&](const Frame& frame, bool has_pixels) {
        const ScanPoint point = scan_point(*record.header, frame);
        const auto unusable = std::ranges::lower_bound(report.unusable, frame.id, {}, &Range::last);
        const bool usable = has_pixels && (unusable == report.unusable.end() || unusable->first > frame.id);
        rows.keys[frame.id - first] = usable ? static_cast<int32_t>(point.role) : invalid_key;
        rows.angles_deg[frame.id - first] = point.angle_deg.value_or(std::numeric_limits<double>::quiet_NaN());
    };
    for (Frame absent{.id = first}; absent.id < first + count; ++absent.id) place(absent, false);
    for_each_frame(record, paths, stored, index, [&](const JournalFrame& entry) {
        const bool is_finite = entry.angle_deg && std::isfinite(*entry.angle_deg);
        place({.id = entry.id, .role = entry.role, .angle_deg = is_finite ? entry.angle_deg : std::nullopt},
              !entry.vetoed);
    });
    return rows;
}

double first_known_angle_deg(const SeriesRecord& record, const SeriesPaths& paths, const StoredSeries& stored,
                             const SeriesReport& report) {
    for (uint64_t index = 0; index < record.files_for(stored.rows); ++index) {
        for (const double angle_deg : resolve(record, paths, stored, report, index).angles_deg) {
            if (!std::isnan(angle_deg)) return angle_deg;
        }
    }
    return 0;
}

/// Readers expect a number also where the angle does not matter, so such a row gets the last that is known.
void fill_idle_angles(RoleRows& rows, double& last_deg) {
    for (size_t id = 0; id < rows.keys.size(); ++id) {
        double& angle_deg = rows.angles_deg[id];
        if (!std::isnan(angle_deg)) last_deg = angle_deg;
        if (rows.keys[id] != projection_key) angle_deg = last_deg;
    }
}

}  // namespace

bool is_tomography(const SeriesHeader& header, const StoredSeries& stored) {
    return header.nxtomo || header.scan_plan || stored.fields.role || (header.from_camera && stored.fields.angle);
}

void write_tomography(const h5::Node& file, const SeriesRecord& record, const SeriesPaths& paths,
                      const StoredSeries& stored, const SeriesReport& report) {
    const std::string detector = "/entry/instrument/detector/";
    const std::string angles_path = "/entry/sample/rotation_angle";
    std::optional<h5::Lock> lock{std::in_place};
    const hid_t key_type = h5::type_of<int32_t>();
    const hid_t angle_type = h5::type_of<double>();
    const h5::Node keys = file.list(detector + "image_key", key_type, stored.rows);
    const h5::Node control =
        file.list(detector + "image_key_control", key_type, stored.rows);  // where ESRF's programs look
    const h5::Node angles = file.list(angles_path, angle_type, stored.rows);
    keys.attribute("target", detector + "image_key");
    angles.attribute("units", "degree").attribute("target", angles_path);
    file.hard_link(detector + "data", "/entry/data/data");
    file.hard_link("/entry/data/image_key", detector + "image_key");
    file.hard_link("/entry/data/rotation_angle", angles_path);
    if (const double wavelength_A = record.header->geometry.wavelength_A; wavelength_A > 0) {
        file.quantity("/entry/instrument/beam/incident_energy", hc_eV_A / wavelength_A / 1e3, "keV");
    }
    lock.reset();

    double last_deg = first_known_angle_deg(record, paths, stored, report);
    for (uint64_t index = 0; index < record.files_for(stored.rows); ++index) {
        RoleRows rows = resolve(record, paths, stored, report, index);
        fill_idle_angles(rows, last_deg);
        keys.write_stretch(record.first_row(index), rows.keys.size(), key_type, rows.keys.data());
        control.write_stretch(record.first_row(index), rows.keys.size(), key_type, rows.keys.data());
        angles.write_stretch(record.first_row(index), rows.keys.size(), angle_type, rows.angles_deg.data());
    }
}

}  // namespace beambroker

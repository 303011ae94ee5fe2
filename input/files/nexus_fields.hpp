#pragma once

#include <string>

#include "core/error.hpp"
#include "input/files/nexus_header.hpp"

namespace beambroker {

/// The factor to metres, degrees, seconds or electronvolts. Throws if the unit is not known.
double scale_of(const std::string& unit);

/// What the readers of a master's description share: its fields with their units, and the header that they fill in.
struct NexusFields {
    const h5::Reader& file;
    const NexusGroups& groups;
    SeriesHeader& header;

    double scale(const std::string& path, const char* usual_unit) const {
        const std::string unit = file.units(path);
        return with_context(path, [&] { return scale_of(unit.empty() ? usual_unit : unit); });
    }

    std::optional<double> quantity(const std::string& path, const char* usual_unit) const {
        const auto value = file.number(path);
        return value ? std::optional{*value * scale(path, usual_unit)} : std::nullopt;
    }

    /// The path of a detector's field, which DECTRIS files may keep a level down.
    std::string field(const char* name) const {
        const std::string direct = groups.detector + '/' + name;
        return file.exists(direct) ? direct : groups.detector + "/detectorSpecific/" + name;
    }

    Vec3 vector_attribute(const std::string& path, const char* name) const {
        const std::vector<double> parts = file.numbers_attribute(path, name);
        if (parts.empty()) return {};
        if (parts.size() != 3) fail("{}@{} does not have three values", path, name);
        return {parts[0], parts[1], parts[2]};
    }
};

/// Where the detector is, and the size of its pixels.
void read_nexus_pose(const NexusFields& in);
/// Whether its pixels are a regular grid, and what a master of ours says of distortion and parallax.
void read_nexus_layout(const NexusFields& in);
void read_nexus_goniometer(const NexusFields& in);

}  // namespace beambroker

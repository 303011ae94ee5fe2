#pragma once

#include "broker/sources/nexus_header.hpp"
#include "core/error.hpp"

namespace beambroker {

/// What the readers of a master's description share: its fields with their units, and the header that they fill in.
class NexusFields {
public:
    NexusFields(const h5::Reader& file, const NexusGroups& groups, SeriesHeader& header)
        : file_{file}, groups_{groups}, header_{header} {}

protected:
    double scale(const std::string& path, const char* usual_unit) const {
        const std::string unit = file_.text_attribute(path, "units");
        return with_context(path, [&] { return scale_of(unit.empty() ? usual_unit : unit); });
    }

    std::optional<double> quantity(const std::string& path, const char* usual_unit) const {
        const auto value = file_.number(path);
        return value ? std::optional{*value * scale(path, usual_unit)} : std::nullopt;
    }

    /// The path of a detector's field, which DECTRIS files may keep a level down.
    std::string field(const char* name) const {
        const std::string direct = groups_.detector + '/' + name;
        return file_.exists(direct) ? direct : groups_.detector + "/detectorSpecific/" + name;
    }

    Vec3 vector_attribute(const std::string& path, const char* name) const {
        const std::vector<double> parts = file_.numbers_attribute(path, name);
        if (parts.empty()) return {};
        if (parts.size() != 3) fail("{}@{} does not have three values", path, name);
        return {parts[0], parts[1], parts[2]};
    }

    const h5::Reader& file_;
    const NexusGroups& groups_;
    SeriesHeader& header_;
};

/// Where the detector is, and the size of its pixels.
void read_nexus_pose(const NexusFields& fields);
/// Whether its pixels are a regular flat grid.
void read_nexus_layout(const NexusFields& fields);
void read_nexus_goniometer(const NexusFields& fields);

}  // namespace beambroker

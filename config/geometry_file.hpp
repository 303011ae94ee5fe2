#pragma once

#include <functional>

#include "config/poni.hpp"

namespace beambroker {

/// What a PONI file, a CrystFEL geometry or an NXmx master says of the detector.
struct GeometryFile {
    std::optional<Poni> poni;
    Geometry placed;           ///< by one of the other two; its wavelength may be 0
    bool has_distance = true;  ///< otherwise the frames or a setting must give it
    std::vector<PixelWindow> bad_regions;
    std::vector<std::string> warnings;
    std::string fault;  ///< why it could not be read, if the daemon has started all the same
};

/// Only the readers of files know HDF5.
using MasterReader = std::function<Geometry(const std::string& path)>;

/// It tells the three by their content.
GeometryFile read_geometry_file(const std::string& path, const MasterReader& read_master);

GeometryFile parse_crystfel_geometry(std::string_view text);

}  // namespace beambroker

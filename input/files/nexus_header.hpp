#pragma once

#include <string>
#include <vector>

#include "core/series.hpp"
#include "hdf5/reader.hpp"

namespace beambroker {

/// The paths of a master's groups: found by their NeXus class, or else taken to have the usual names.
struct NexusGroups {
    /// `named` is the NXentry, NXdata or NXdetector that has the frames, if the user said.
    explicit NexusGroups(const h5::Reader& file, const std::string& named = {});

    std::string entry, data, sample, instrument, detector, beam, source, monochromator;
    std::string signal;                     ///< the dataset of the frames
    std::string image_key;                  ///< empty unless it is a tomographic scan
    std::vector<std::string> other_frames;  ///< groups that could have been chosen as well
};

/// "pixel_mask", or one that adds to it, such as "pixel_mask_2".
bool is_pixel_mask_name(std::string_view name);

/// The paths from the axis that `depends_on` names, as seen from `group`, out to the floor.
std::vector<std::string> axis_paths_from(const h5::Reader& file, std::string group, std::string depends_on);

/// Fills in a header whose size and channel names are set. What cannot be read costs a warning.
void read_nexus_header(const h5::Reader& file, const NexusGroups& groups, SeriesHeader& header);

/// The most frames that anything in a master, apart from the frames themselves, says its series has; 0 if nothing does.
/// The caller holds the h5::Lock.
uint64_t announced_frames(const h5::Reader& file, const NexusGroups& groups);

/// The length of a list with a value for each frame; 0 if there is none that can be opened.
uint64_t frames_listed_in(const h5::Reader& file, const std::string& path);

}  // namespace beambroker

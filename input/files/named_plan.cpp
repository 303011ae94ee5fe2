#include "input/files/named_plan.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/files/hdf5_images.hpp"
#include "input/files/inputs.hpp"
#include "input/files/nexus_header.hpp"
#include "input/files/tomography_files.hpp"

namespace beambroker {
namespace {

/// Gives `read` the file and the path of a list, and its length.
template <class Read>
void with_named_list(const std::string& name, const std::string& first_input, const Read& read) {
    Location location{name};
    if (location.dataset.empty()) location = Location{Location{first_input}.file.string() + "::" + name};
    with_context(location.file.string(), [&] {
        const h5::Lock lock;
        const h5::Reader file{location.file};
        const uint64_t length = frames_listed_in(file, location.dataset);
        if (length == 0) fail("it has no list of numbers at {}", printable(location.dataset, 200));
        read(file, location.dataset, length);
    });
}

/// The list may leave out the darks and flats.
std::vector<double> angle_for_each_frame(const std::string& path, std::vector<double> listed,
                                         const std::vector<FrameRole>& roles) {
    if (listed.size() == roles.size()) return listed;
    if (const auto projections = std::ranges::count(roles, FrameRole::projection); projections != std::ssize(listed)) {
        fail("{} has {} angles, but there are {} frames, of which {} are projections", path, listed.size(),
             roles.size(), projections);
    }
    std::vector<double> angles_deg;
    angles_deg.reserve(roles.size());
    for (size_t next = 0; const FrameRole role : roles) {
        angles_deg.push_back(role == FrameRole::projection ? listed[next++] : std::nan(""));
    }
    return angles_deg;
}

}  // namespace

ScanPlanPtr read_named_plan(const std::vector<std::string>& inputs, const NamedLists& names,
                            std::vector<std::string>& warnings) {
    const SeriesHeader header = open_inputs(inputs)->header();
    const uint64_t frames = header.frame_count.value_or(0);
    std::vector<FrameRole> roles;
    std::vector<double> angles_deg;
    for (Frame frame; frame.id < frames; ++frame.id) {
        const ScanPoint point = scan_point(header, frame);
        roles.push_back(point.role);
        angles_deg.push_back(point.angle_deg.value_or(std::nan("")));
    }
    const auto take_keys = [&](const h5::Reader& file, const std::string& path, uint64_t length) {
        if (length != frames) fail("{} has {} keys for {} frames", path, length, frames);
        roles = read_roles(file, path, frames, frames, warnings);
    };
    const auto take_angles = [&](const h5::Reader& file, const std::string& path, uint64_t length) {
        const auto listed = read_angles_deg(file, path, length == frames ? roles : std::vector<FrameRole>{}, warnings);
        angles_deg = angle_for_each_frame(path, listed, roles);
    };
    if (!names.image_keys.empty()) with_named_list(names.image_keys, inputs.front(), take_keys);
    if (!names.angles.empty()) with_named_list(names.angles, inputs.front(), take_angles);
    return std::make_shared<const ScanPlan>(ScanPlan::listed(roles, angles_deg));
}

}  // namespace beambroker

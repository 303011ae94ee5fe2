#include <algorithm>

#include "core/error.hpp"
#include "input/files/nexus_header.hpp"

namespace beambroker {
namespace {

uint64_t as_frame_count(double number) {
    return static_cast<uint64_t>(std::clamp(number, 0.0, static_cast<double>(max_frames_per_series)));
}

uint64_t frames_armed_for(const h5::Reader& file, const NexusGroups& groups) {
    const auto field = [&](const char* name) {
        const std::string specific = groups.detector + "/detectorSpecific/" + name;
        return file.exists(specific) ? specific : groups.detector + '/' + name;
    };
    const double triggers = file.number(field("ntrigger")).value_or(1);
    // In the two "enable" modes each trigger makes one image, whatever nimages is.
    const std::string mode = file.text(field("trigger_mode"));
    if (mode == "inte" || mode == "exte") return as_frame_count(triggers);
    return as_frame_count(file.number(field("nimages")).value_or(0) * std::max(triggers, 1.0));
}

uint64_t frames_in_own_account(const h5::Reader& file, const NexusGroups& groups) {
    return as_frame_count(file.number(groups.entry + "/beambroker/expected").value_or(0));
}

uint64_t frames_on_sample_chain(const h5::Reader& file, const NexusGroups& groups) {
    uint64_t most = 0;
    for (const std::string& axis : axis_paths_from(file, groups.sample, file.text(groups.sample + "/depends_on"))) {
        most = std::max(most, frames_listed_in(file, axis));
    }
    return most;
}

uint64_t frames_on_named_axes(const h5::Reader& file, const NexusGroups& groups) {
    uint64_t most = 0;
    for (const char* group : {"goniometer", "transformations"}) {
        for (const char* axis : {"omega", "kappa", "chi", "phi"}) {
            most = std::max(most, frames_listed_in(file, fmt::format("{}/{}/{}", groups.sample, group, axis)));
        }
    }
    return most;
}

uint64_t frames_in_scan(const h5::Reader& file, const NexusGroups& groups) {
    return std::max({frames_listed_in(file, groups.image_key),
                     frames_listed_in(file, groups.sample + "/rotation_angle"),
                     frames_listed_in(file, groups.data + "/rotation_angle")});
}

}  // namespace

uint64_t announced_frames(const h5::Reader& file, const NexusGroups& groups) {
    uint64_t most = 0;
    for (const auto count :
         {frames_armed_for, frames_in_own_account, frames_on_sample_chain, frames_on_named_axes, frames_in_scan}) {
        try {
            most = std::max(most, count(file, groups));
        } catch (const Error&) {
            continue;  // what cannot be read announces nothing
        }
    }
    return most;
}

uint64_t frames_listed_in(const h5::Reader& file, const std::string& path) {
    if (!file.is_dataset(path)) return 0;
    const h5::Dims dims = file.dims(path);
    const bool is_list = dims.size() == 1 || (dims.size() == 2 && dims.back() == 1);
    return is_list ? std::min<uint64_t>(dims.front(), max_frames_per_series) : 0;
}

}  // namespace beambroker

#include <algorithm>

#include "core/error.hpp"
#include "input/files/nexus_header.hpp"

namespace beambroker {
namespace {

std::string find_group(const h5::Reader& file, const std::string& parent, const char* nx_class, const char* usual) {
    const std::vector<std::string> found = file.groups_of_class(parent, nx_class);
    std::string usual_path = fmt::format("{}/{}", parent == "/" ? "" : parent, usual);
    return found.empty() || std::ranges::count(found, usual_path) > 0 ? usual_path : found.front();
}

/// A file that serves several techniques has NXtomo in a subentry.
std::string find_entry(const h5::Reader& file, const std::string& named) {
    if (!named.empty()) return named.substr(0, named.find('/', 1));
    std::string entry = find_group(file, "/", "NXentry", "entry");
    for (const std::string& inner : file.groups_of_class(entry, "NXsubentry")) {
        if (file.text(inner + "/definition") == "NXtomo" && file.text(entry + "/definition") != "NXmx") return inner;
    }
    return entry;
}

/// Older files mark the dataset, and not its group.
std::string signal_of(const h5::Reader& file, const std::string& group) {
    if (const std::string name = file.text_attribute(group, "signal"); !name.empty()) return group + '/' + name;
    std::string usual = group + "/data";
    if (file.has_link(usual)) return usual;
    for (const std::string& name : file.list(group)) {
        std::string path = fmt::format("{}/{}", group, name);
        if (name.starts_with("data_0") || !file.is_dataset(path)) continue;  // numbered files are parts of a stack
        const std::string mark = file.text_attribute(path, "signal");
        if (mark.empty() ? file.numbers_attribute(path, "signal") == std::vector{1.0} : mark == "1") return path;
    }
    return usual;
}

/// How much a dataset looks like frames. A scan also stores spectra and counters as arrays with sides of 1.
enum class Likeness { none, image, stack_of_rows, stack };

Likeness likeness_of(const h5::Reader& file, const std::string& path) {
    if (!file.is_dataset(path)) return Likeness::none;
    const h5::Dims dims = file.dims(path);
    if (dims.size() < 2 || dims.back() < 2) return Likeness::none;
    if (dims.size() == 2) return dims.front() > 1 ? Likeness::image : Likeness::none;
    return dims[dims.size() - 2] > 1 ? Likeness::stack : Likeness::stack_of_rows;
}

/// Those of the groups whose signals are most like frames.
std::vector<std::string> groups_with_frames(const h5::Reader& file, const std::vector<std::string>& groups,
                                            Likeness least) {
    std::vector<std::string> found;
    for (const std::string& group : groups) {
        const Likeness likeness = likeness_of(file, signal_of(file, group));
        if (likeness > least) found.clear();
        least = std::max(least, likeness);
        if (likeness == least) found.push_back(group);
    }
    return found;
}

/// The one of `groups` that has the name of `other`, or else the only one whose signal has its shape.
std::optional<std::string> partner_of(const h5::Reader& file, const std::string& other,
                                      std::vector<std::string> groups) {
    for (const std::string& group : groups) {
        if (Path{group}.filename() == Path{other}.filename()) return group;
    }
    const std::string signal = signal_of(file, other);
    std::erase_if(groups, [&](const std::string& group) {
        const std::string own = signal_of(file, group);
        return !file.is_dataset(own) || !file.is_dataset(signal) || file.dims(own) != file.dims(signal);
    });
    return groups.size() == 1 ? std::optional{groups.front()} : std::nullopt;
}

/// Of a scan with several detectors or plots, or with no NXdata at all.
void choose_frames(const h5::Reader& file, const std::string& named, NexusGroups& groups) {
    const std::vector<std::string> plots = file.groups_of_class(groups.entry, "NXdata");
    const std::vector<std::string> detectors = file.groups_of_class(groups.instrument, "NXdetector");
    const std::string usual = groups.entry + "/data";

    std::vector<std::string> found;
    if (!named.empty() && named != groups.entry) {
        found = {named};
    } else if (likeness_of(file, signal_of(file, usual)) != Likeness::none || file.has_link(usual + "/data_000001") ||
               file.is_broken_link(signal_of(file, usual))) {
        found = {usual};
    } else {
        found = groups_with_frames(file, plots, Likeness::stack_of_rows);
        if (found.empty()) found = groups_with_frames(file, detectors, Likeness::image);
    }
    if (found.empty()) return;
    const std::string preferred = groups.entry + '/' + file.text_attribute(groups.entry, "default");
    std::ranges::stable_partition(found, [&](const std::string& group) { return group == preferred; });
    groups.other_frames.assign(found.begin() + 1, found.end());

    const std::string& chosen = found.front();
    groups.signal = signal_of(file, chosen);
    if (std::ranges::count(detectors, chosen) > 0) {
        groups.detector = chosen;
        groups.data = partner_of(file, chosen, plots).value_or(file.exists(usual) ? usual : chosen);
        return;
    }
    groups.data = chosen;
    if (detectors.size() < 2) return;
    // Another detector's description would be wrong, so where it is not clear whose frames they are, there is none.
    groups.detector =
        partner_of(file, chosen, detectors).value_or(chosen == usual ? groups.instrument + "/detector" : chosen);
}

}  // namespace

NexusGroups::NexusGroups(const h5::Reader& file, const std::string& named)
    : entry{find_entry(file, named)},
      data{find_group(file, entry, "NXdata", "data")},
      sample{find_group(file, entry, "NXsample", "sample")},
      instrument{find_group(file, entry, "NXinstrument", "instrument")},
      detector{find_group(file, instrument, "NXdetector", "detector")},
      beam{find_group(file, instrument, "NXbeam", "beam")},
      source{find_group(file, entry, "NXsource", "source")},
      monochromator{find_group(file, instrument, "NXmonochromator", "monochromator")},
      signal{signal_of(file, data)} {
    if (!file.exists(beam)) beam = find_group(file, sample, "NXbeam", "beam");
    if (!file.exists(source)) source = find_group(file, instrument, "NXsource", "source");
    choose_frames(file, named, *this);
    for (const std::string& group : {data, detector}) {
        if (file.is_dataset(group + "/image_key")) image_key = group + "/image_key";
    }
    if (!image_key.empty() && !file.exists(signal)) signal = detector + "/data";
}

}  // namespace beambroker

#include "input/files/tomography_files.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/files/hdf5_dataset.hpp"
#include "input/files/nexus_fields.hpp"

namespace beambroker {
namespace {

/// What turns angles that name no unit into degrees. Nobody takes many projections over 3 or 6 degrees. Without
/// `roles`, all are projections.
double unnamed_unit(const h5::Reader& file, const std::string& path, const std::vector<FrameRole>& roles,
                    std::vector<std::string>& warnings) try {
    constexpr size_t fewest_projections = 16;
    constexpr double tolerance = 0.1;
    std::vector<double> angles;
    for (size_t id = 0; const double angle : file.values<double>(path)) {
        const bool is_projection = id >= roles.size() || roles[id] == FrameRole::projection;
        if (is_projection && std::isfinite(angle)) angles.push_back(angle);
        ++id;
    }
    if (angles.size() < fewest_projections || !file.units(path).empty()) return 1;
    const auto [least, greatest] = std::ranges::minmax(angles);
    const double half_turns = (greatest - least) / std::numbers::pi;
    if (std::abs(half_turns - 1) > tolerance && std::abs(half_turns / 2 - 1) > tolerance) return 1;
    warnings.push_back(
        fmt::format("{} has no units and spans {:.2f}, so it is taken to be in radians", path, greatest - least));
    return scale_of("rad");
} catch (const Error&) {
    return 1;  // the cause is given when the angles are read
}

std::vector<double> scaled_angles(const h5::Reader& file, const std::string& path, double unnamed_to_deg) {
    std::vector<double> angles = file.values<double>(path);
    const std::string unit = file.units(path);
    const double to_deg = unit.empty() ? unnamed_to_deg : scale_of(unit);
    for (double& angle : angles) angle *= to_deg;
    return angles;
}

/// One for each of the `frames` announced, or none. The file has `rows` of those frames.
std::vector<double> read_angles(const h5::Reader& file, const std::string& path, uint64_t frames, uint64_t rows,
                                double unnamed_to_deg, std::vector<std::string>& warnings) try {
    std::vector<double> angles = scaled_angles(file, path, unnamed_to_deg);
    if (angles.empty()) return angles;
    if (angles.size() < rows || angles.size() > frames) {
        warnings.push_back(fmt::format("{} has {} angles for {} frames", path, angles.size(), frames));
    }
    angles.resize(frames, std::numeric_limits<double>::quiet_NaN());
    return angles;
} catch (const Error& error) {
    warnings.push_back(fmt::format("{} is ignored: {}", path, error.what()));
    return {};
}

/// A scan that does not follow NXtomo has its angles as the first axis of its NXdata. Where that is the position that
/// was asked for, the one that was measured lies beside it.
std::string find_angles(const h5::Reader& file, const NexusGroups& groups) {
    for (const std::string& group : {groups.sample, groups.data}) {
        if (file.exists(group + "/rotation_angle")) return group + "/rotation_angle";
    }
    const std::string axis = file.text_attribute(groups.data, "axes");
    for (const std::string& name : {axis.ends_with("_set") ? axis.substr(0, axis.rfind('_')) : axis, axis}) {
        std::string path = groups.data + '/' + name;
        if (name.empty() || frames_listed_in(file, path) < 2) continue;
        const std::string unit = lower_case(file.units(path));
        const auto is_in_name = [&](const char* word) { return lower_case(name).find(word) != std::string::npos; };
        if (unit.empty() ? std::ranges::any_of(std::array{"theta", "rot", "angle", "omega"}, is_in_name)
                         : unit.starts_with("deg") || unit.starts_with("rad")) {
            return path;
        }
    }
    return {};
}

class DataExchange final : public FrameSource {
public:
    DataExchange(const Path& path, PixelType convert_to) : file_{path} {
        std::vector<ScanStep> steps;
        std::vector<std::string> warnings;
        uint64_t count = 0;
        const double to_deg = unnamed_unit(file_, "/exchange/theta", {}, warnings);
        for (const auto& [role, suffix] :
             {std::pair{FrameRole::dark, "_dark"}, {FrameRole::flat, "_white"}, {FrameRole::projection, ""}}) {
            const std::string name = std::string{"/exchange/data"} + suffix;
            const std::string theta = std::string{"/exchange/theta"} + suffix;
            Part part = open_part(name, path.parent_path(), convert_to);
            const uint64_t rows = part.frames ? part.frames->rows() : 0;
            // Without angles, a dataset that is out of reach does not tell how many frames it had.
            const uint64_t frames =
                std::max({rows, frames_listed_in(file_, theta), uint64_t{part.error.empty() ? 0U : 1U}});
            if (frames == 0 || (!part.frames && part.error.empty())) continue;
            steps.push_back({.role = role,
                             .frames = frames,
                             .angles_deg = read_angles(file_, theta, frames, rows, to_deg, warnings)});
            rows_ = count + std::max<uint64_t>(rows, 1);
            part.first_id = std::exchange(count, count + frames);
            parts_.push_back(std::move(part));
        }
        if (parts_.empty()) fail("it has no frames");
        if (ScanStep& last = steps.back(); last.role == FrameRole::projection && !file_.exists("/exchange/theta")) {
            last.start_deg = 0;
            last.increment_deg = 180.0 / static_cast<double>(std::max<uint64_t>(last.frames - 1, 1));
            warnings.emplace_back(
                "it has no /exchange/theta, so its projections are taken to go from 0 to 180 degrees");
        }
        describe(count, convert_to);
        header_.scan_plan = std::make_shared<const ScanPlan>(std::move(steps));
        header_.warnings = std::move(warnings);
    }

    const SeriesHeader& header() const override { return header_; }
    uint64_t frame_count() const override { return rows_; }
    bool converts() const override { return converts_; }
    bool has_doubles() const override {
        return std::ranges::any_of(parts_, [](const Part& part) { return part.frames && part.frames->has_doubles(); });
    }

    std::optional<ChunkPlace> place_of(uint64_t id) override {
        const Part& part = part_with(id);
        const h5::Lock lock;
        return part.frames->place_of(id - part.first_id);
    }

    Frame read(uint64_t id) override {
        const Part& part = part_with(id);
        const h5::Lock lock;
        EncodedImage image = part.frames->read(id - part.first_id, 0);
        image = convert_image(std::move(image), *header_.pixel_type);
        return {.images = {std::move(image)}};
    }

private:
    struct Part {
        std::string name;
        uint64_t first_id = 0;
        std::unique_ptr<FrameDataset> frames;
        std::string error;  ///< why there are no `frames`; empty if the file is not meant to have them
    };

    const Part& part_with(uint64_t id) const {
        const Part& part = *std::prev(std::ranges::upper_bound(parts_, id, {}, &Part::first_id));
        if (!part.frames) throw Error{part.error};
        return part;
    }

    Part open_part(const std::string& name, const Path& directory, PixelType convert_to) const {
        if (file_.is_broken_link(name)) return {.name = name, .error = name + " is a link to data that are absent"};
        if (!file_.is_dataset(name)) return {name};
        if (const h5::Dims dims = file_.dims(name);
            std::ranges::count(dims, 0) > (dims.size() == 3 && dims[0] == 0 ? 1 : 0)) {
            return {name};
        }
        return {.name = name,
                .frames = std::make_unique<FrameDataset>(file_, name, directory, convert_to, order_of_stack(name))};
    }

    /// As its axes say. Without them, the angles tell for the projections, and the projections for the others.
    FrameDataset::Order order_of_stack(const std::string& name) const {
        using enum FrameDataset::Order;
        const h5::Dims dims = file_.dims(name);
        if (dims.size() != 3) return frames;
        const std::string axes = lower_case(file_.text_attribute(name, "axes"));
        if (axes.starts_with("theta")) return frames;
        if (axes.starts_with("y:theta")) return sinograms;
        if (axes.find("theta") != std::string::npos) {
            fail("{} has the axes {}, but they must be theta:y:x or y:theta:x", name, printable(axes));
        }
        const std::string projections = "/exchange/data";
        if (name != projections) {
            if (!file_.is_dataset(projections) || order_of_stack(projections) == frames) return frames;
            return dims[0] == file_.dims(projections)[0] ? sinograms : frames;
        }
        const uint64_t angles = frames_listed_in(file_, "/exchange/theta");
        if (dims[0] == angles || dims[1] != angles) return frames;
        // A scan that was cut short may have as many rows as it was to have angles, but then so have its flats.
        const std::string flats = "/exchange/data_white";
        if (!file_.is_dataset(flats) || file_.dims(flats).size() < 2) return dims[0] > angles ? sinograms : frames;
        const h5::Dims flat = file_.dims(flats);
        return flat[flat.size() - 2] == angles ? frames : sinograms;
    }

    void describe(uint64_t count, PixelType convert_to) {
        const auto model =
            std::find_if(parts_.rbegin(), parts_.rend(), [](const Part& part) { return part.frames != nullptr; });
        if (model == parts_.rend()) throw Error{parts_.back().error};
        const FrameShape& shape = model->frames->shape();
        for (const Part& part : parts_) {
            if (!part.frames) continue;
            const FrameShape& own = part.frames->shape();
            if (own.channels != 1) fail("{} has more than three dimensions", part.name);
            if (own.width != shape.width || own.height != shape.height) {
                fail("{} has {} x {} pixels, but {} has {} x {}", part.name, own.width, own.height, model->name,
                     shape.width, shape.height);
            }
            converts_ = converts_ || part.frames->converts() || own.type != shape.type;
        }
        header_ = plain_header(count, shape.width, shape.height, converts_ ? convert_to : shape.type);
        header_.sample_name = file_.text("/measurement/sample/name");
    }

    h5::Reader file_;
    std::vector<Part> parts_;
    uint64_t rows_ = 0;
    SeriesHeader header_;
    bool converts_ = false;
};

}  // namespace

std::vector<FrameRole> read_roles(const h5::Reader& file, const std::string& path, uint64_t frames, uint64_t rows,
                                  std::vector<std::string>& warnings) {
    const auto keys = file.values<int64_t>(path);
    // ESRF marks with -1 the projections that only check the alignment.
    const auto control = file.values<int64_t>(path + "_control");
    std::vector<FrameRole> roles(frames, FrameRole::invalid);
    uint64_t unknown = rows;
    for (size_t id = 0; id < std::min<size_t>(frames, keys.size()); ++id) {
        if (keys[id] < 0 || keys[id] > 3) continue;
        if (id < rows) --unknown;
        if (id >= control.size() || control[id] != -1) roles[id] = static_cast<FrameRole>(keys[id]);
    }
    if (keys.size() > frames)
        warnings.push_back(fmt::format("{} has {} keys for {} frames", path, keys.size(), frames));
    if (unknown > 0) {
        warnings.push_back(fmt::format("{} has no key of 0 to 3 for {} frames, which count as invalid", path, unknown));
    }
    return roles;
}

std::vector<double> read_angles_deg(const h5::Reader& file, const std::string& path,
                                    const std::vector<FrameRole>& roles, std::vector<std::string>& warnings) {
    return scaled_angles(file, path, unnamed_unit(file, path, roles, warnings));
}

void read_nxtomo_plan(const h5::Reader& file, const NexusGroups& groups, uint64_t rows, SeriesHeader& header) try {
    const uint64_t frames = header.frame_count.value_or(0);
    const std::string angles_path = find_angles(file, groups);
    if (angles_path.empty())
        header.warnings.emplace_back("it has image keys, but no rotation_angle; name one with --angles");
    const std::vector<FrameRole> roles = read_roles(file, groups.image_key, frames, rows, header.warnings);
    const double to_deg = unnamed_unit(file, angles_path, roles, header.warnings);
    header.scan_plan = std::make_shared<const ScanPlan>(
        ScanPlan::listed(roles, read_angles(file, angles_path, frames, rows, to_deg, header.warnings)));
    if (const size_t entries = file.groups_of_class("/", "NXentry").size(); entries > 1) {
        header.warnings.push_back(fmt::format("of its {} entries, only {} is read", entries, groups.entry));
    }
} catch (const Error& error) {
    header.warnings.push_back(fmt::format("its image keys are ignored: {}", error.what()));
}

bool is_data_exchange(const Path& path) {
    const h5::Lock lock;
    const h5::Reader file{path};
    return (file.is_dataset("/exchange/data") || file.is_broken_link("/exchange/data")) &&
           (file.exists("/exchange/theta") || file.exists("/exchange/data_white") ||
            file.exists("/exchange/data_dark"));
}

std::unique_ptr<FrameSource> open_data_exchange(const Path& path, PixelType convert_to) {
    const h5::Lock lock;
    return std::make_unique<DataExchange>(path, convert_to);
}

}  // namespace beambroker

#include "broker/sources/nexus.hpp"

#include <algorithm>

#include "broker/sources/hdf5_stack.hpp"
#include "broker/sources/nexus_header.hpp"
#include "broker/sources/tomography_files.hpp"
#include "core/error.hpp"
#include "core/range_set.hpp"

namespace beambroker {
namespace {

/// data_000001 and those that follow it.
std::vector<std::string> numbered_datasets(const h5::Reader& file, const NexusGroups& groups) {
    std::vector<std::string> datasets;
    for (const std::string& name : file.list(groups.data)) {
        if (name.starts_with("data_") && name.size() > 5 &&
            name.find_first_not_of("0123456789", 5) == std::string::npos) {
            datasets.push_back(groups.data + '/' + name);
        }
    }
    return datasets;
}

class NexusFile final : public FrameSource {
public:
    NexusFile(const Path& path, PixelType convert_to) : file_{path}, groups_{file_} {
        // Floats that were recorded here stay floats.
        own_ = file_.exists(groups_.entry + "/beambroker");
        find_frames(path.parent_path(), own_ ? PixelType::float32 : convert_to);
        const FrameStack& first = stacks_.front();
        header_.frame_count = first.frame_count();
        header_.width = first.shape().width;
        header_.height = first.shape().height;
        header_.pixel_type = first.shape().type;
        read_nexus_header(file_, groups_, header_);
        if (!groups_.image_key.empty()) read_nxtomo_plan(file_, groups_, header_);

        // A master of ours says which of its rows only stand in for lost frames.
        if (const std::string missing = groups_.entry + "/beambroker/missing"; file_.exists(missing)) {
            const auto ends = file_.values<uint64_t>(missing);
            for (size_t i = 0; i + 1 < ends.size(); i += 2) missing_.push_back({ends[i], ends[i + 1]});
        }
        start_time_s_ = file_.values<double>(groups_.entry + "/frames/start_time");
        real_time_s_ = file_.values<double>(groups_.entry + "/frames/real_time");
        user_data_ = file_.texts(groups_.entry + "/frames/user_data");
    }

    const SeriesHeader& header() const override { return header_; }
    bool converts() const override { return !own_ && stacks_.front().converts(); }
    bool has_doubles() const override { return stacks_.front().has_doubles(); }

    Frame read(uint64_t id) override {
        const auto range = std::ranges::lower_bound(missing_, id, {}, &Range::last);
        if (range != missing_.end() && range->first <= id) fail("it was lost when the series was recorded");
        Frame frame;
        const h5::Lock lock;
        for (FrameStack& stack : stacks_) {
            for (size_t i = 0; i < stack.shape().channels; ++i) frame.images.push_back(stack.read(id, i));
        }
        if (id < start_time_s_.size() && std::isfinite(start_time_s_[id])) frame.start_time_s = start_time_s_[id];
        if (id < real_time_s_.size() && std::isfinite(real_time_s_[id])) frame.real_time_s = real_time_s_[id];
        if (id < user_data_.size()) frame.user_data_json = user_data_[id];
        return frame;
    }

private:
    /// Channels that `names` does not reach are numbered.
    void add_stack(FrameStack stack, const std::vector<std::string>& names) {
        if (header_.channels.size() + stack.shape().channels > max_channels)
            fail("it has more than {} channels", max_channels);
        for (size_t i = 0; i < stack.shape().channels; ++i) {
            const bool named = i < names.size() && !names[i].empty();
            header_.channels.push_back({named ? names[i] : fmt::format("threshold_{}", header_.channels.size() + 1)});
        }
        stacks_.push_back(std::move(stack));
    }

    /// Linked data files come first: older masters have nothing else.
    void find_frames(const Path& directory, PixelType convert_to) {
        std::vector<std::string> datasets = numbered_datasets(file_, groups_);
        const std::string& whole = groups_.signal;
        if (datasets.empty() || (file_.exists(whole) && !numbered_without_gaps(datasets))) datasets = {whole};
        if (datasets.front() == whole && !file_.exists(whole)) fail("it has no frames at {}", whole);

        const std::string specific = groups_.detector + "/detectorSpecific/";
        const double announced =
            file_.number(specific + "nimages").value_or(0) * file_.number(specific + "ntrigger").value_or(1);
        std::vector<std::string> names = file_.texts(groups_.data + "/channel");
        if (names.empty()) names = {file_.text_attribute(whole, "channel")};
        add_stack({file_, directory, datasets, static_cast<uint64_t>(std::clamp(announced, 0.0, 1e15)), convert_to},
                  names);
        for (const std::string& name : file_.list(groups_.entry + "/channels")) {
            add_stack({file_, directory, {fmt::format("{}/channels/{}", groups_.entry, name)}, 0, convert_to}, {name});
        }
    }

    static bool numbered_without_gaps(const std::vector<std::string>& datasets) {
        return datasets.back().ends_with(fmt::format("{:06}", datasets.size()));
    }

    h5::Reader file_;
    NexusGroups groups_;
    bool own_ = false;
    SeriesHeader header_;
    std::vector<FrameStack> stacks_;
    std::vector<Range> missing_;
    std::vector<double> start_time_s_;
    std::vector<double> real_time_s_;
    std::vector<std::string> user_data_;
};

}  // namespace

bool is_hdf5(const Path& path) {
    const h5::Lock lock;
    return H5Fis_hdf5(path.c_str()) > 0;
}

bool is_master(const Path& path) {
    const h5::Lock lock;
    const h5::Reader file{path};
    const NexusGroups groups{file};
    if (!numbered_datasets(file, groups).empty() || !groups.image_key.empty()) return true;
    if (file.is_dataset(groups.signal)) {
        const bool described = file.list(groups.entry).size() > 1 || file.exists(groups.data + "/channel");
        return described && file.dims(groups.signal).size() > 2;
    }
    // Its frames are gone, and its mask must not be taken for one.
    return file.text(groups.entry + "/definition") == "NXmx" || file.exists(groups.detector + "/pixel_mask") ||
           file.exists(groups.detector + "/detectorSpecific");
}

std::unique_ptr<FrameSource> open_nexus(const Path& path, PixelType convert_to) {
    const h5::Lock lock;
    return std::make_unique<NexusFile>(path, convert_to);
}

}  // namespace beambroker

#include "input/files/nexus.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.hpp"
#include "core/range_set.hpp"
#include "core/text.hpp"
#include "input/files/hdf5_stack.hpp"
#include "input/files/nexus_header.hpp"
#include "input/files/tomography_files.hpp"

namespace beambroker {
namespace {

/// data_000001 and those that follow it, also those that the numbers of the others show to be absent.
std::vector<std::string> numbered_datasets(const h5::Reader& file, const NexusGroups& groups) {
    constexpr size_t most_digits = 9;
    constexpr uint64_t longest_gap = 10'000;  // beyond which the numbers do not count files
    std::map<uint64_t, std::string> names;
    for (const std::string& name : file.list(groups.data)) {
        if (name.starts_with("data_") && name.size() > 5 && name.size() <= 5 + most_digits &&
            name.find_first_not_of("0123456789", 5) == std::string::npos) {
            names.emplace(std::stoull(name.substr(5)), name);
        }
    }
    std::vector<std::string> datasets;
    uint64_t next = 1;
    for (const auto& [number, name] : names) {
        for (; next < number && number - next <= longest_gap; ++next) {
            datasets.push_back(fmt::format("{}/data_{:06}", groups.data, next));
        }
        datasets.push_back(groups.data + '/' + name);
        next = number + 1;
    }
    return datasets;
}

/// One of the lists of frames in a master of ours.
std::vector<Range> listed_ranges(const h5::Reader& file, const std::string& path) {
    const auto ends = file.values<uint64_t>(path);
    std::vector<Range> ranges;
    for (size_t i = 0; i + 1 < ends.size(); i += 2) ranges.push_back({ends[i], ends[i + 1]});
    return ranges;
}

bool is_listed(const std::vector<Range>& ranges, uint64_t id) {
    const auto range = std::ranges::lower_bound(ranges, id, {}, &Range::last);
    return range != ranges.end() && range->first <= id;
}

/// One thing that a master of ours has for each frame beside its pixels. It is read a little at a time, since all of it
/// can be larger than the memory. One that the file lacks has no rows.
class RecordedList {
public:
    RecordedList(const h5::Reader& file, const std::string& path, H5T_class_t kind) : path_{path} {
        if (!file.is_dataset(path) || file.dims(path).size() != 1) return;
        dataset_ = file.open_dataset(path);
        type_ = {H5Dget_type(dataset_), "examine " + path};
        if (H5Tget_class(type_) == kind && (kind != H5T_STRING || H5Tis_variable_str(type_) > 0))
            rows_ = file.dims(path).front();
    }

    std::optional<double> seconds(uint64_t row) {
        constexpr uint64_t rows_at_once = 1024;
        if (row >= rows_) return std::nullopt;
        if (row - first_held_ >= held_.size()) {
            std::vector<double> values(std::min(rows_at_once, rows_ - row));
            h5::read_block(dataset_, {row}, {values.size()}, h5::type_of<double>(), values.data(), "read " + path_);
            first_held_ = row;
            held_ = std::move(values);
        }
        const double value = held_[row - first_held_];
        return std::isfinite(value) ? std::optional{value} : std::nullopt;
    }

    std::string text(uint64_t row) const {
        char* pointer = nullptr;
        if (row < rows_) h5::read_block(dataset_, {row}, {1}, type_, static_cast<void*>(&pointer), "read " + path_);
        const std::unique_ptr<char, decltype(&H5free_memory)> held{pointer, H5free_memory};
        return held ? valid_utf8(held.get()) : "";
    }

private:
    std::string path_;
    h5::Id dataset_;
    h5::Id type_;
    uint64_t rows_ = 0;
    uint64_t first_held_ = 0;
    std::vector<double> held_;
};

class NexusFile final : public FrameSource {
public:
    NexusFile(const Location& location, PixelType convert_to)
        : path_{std::filesystem::absolute(location.file)}, file_{location.file}, groups_{file_, location.dataset} {
        // Floats that were recorded here stay floats.
        own_ = file_.exists(groups_.entry + "/beambroker");
        find_frames(location.file.parent_path(), own_ ? PixelType::float32 : convert_to);
        const FrameStack& first = stacks_.front();
        header_.width = first.shape().width;
        header_.height = first.shape().height;
        header_.pixel_type = first.shape().type;
        read_nexus_header(file_, groups_, header_);
        if (!groups_.image_key.empty()) read_nxtomo_plan(file_, groups_, rows_, header_);
        if (!groups_.other_frames.empty()) {
            header_.warnings.push_back(fmt::format("only {} is read; name another as FILE::/GROUP: {}", groups_.signal,
                                                   printable(join(groups_.other_frames, ", "), 400)));
        }
        states_underload_ = file_.exists(groups_.detector + "/underload_value");

        // A master of ours says which of its rows only stand in for lost frames.
        missing_ = listed_ranges(file_, groups_.entry + "/beambroker/missing");
        partial_ = listed_ranges(file_, groups_.entry + "/beambroker/partial");
        if (const auto vetoed = listed_ranges(file_, groups_.entry + "/beambroker/vetoed"); !vetoed.empty()) {
            header_.warnings.push_back(fmt::format(
                "the hit veto dropped the pixels of frames {} when the series was recorded, so they have no data",
                format_ranges(vetoed)));
        }
    }

    const SeriesHeader& header() const override { return header_; }
    uint64_t frame_count() const override { return rows_; }
    bool converts() const override { return !own_ && stacks_.front().converts(); }
    bool has_doubles() const override { return stacks_.front().has_doubles(); }
    bool states_underload() const override { return states_underload_; }
    bool is_own_master() const override { return own_; }

    bool fetches_apart() const override { return true; }

    FrameLinks links() const override {
        if (converts()) fail("its pixels are converted as they are read");
        const h5::Lock lock;
        FrameLinks links;
        for (size_t channel = 0; const FrameStack& stack : stacks_)
            stack.add_to(links, path_, std::exchange(channel, channel + stack.shape().channels));
        for (const std::string& dataset : numbered_datasets(file_, groups_)) {
            const auto [file, inside] = file_.external_link(dataset).value_or(std::pair{path_.string(), dataset});
            const Path holder =
                file_.is_dataset(dataset) ? file_holding(file_.open_dataset(dataset)) : path_.parent_path() / file;
            links.data_files.push_back({Path{dataset}.filename(), std::filesystem::absolute(holder), inside});
        }
        return links;
    }

    Frame read(uint64_t id) override { return locate(id)({}); }

    std::optional<ChunkPlace> place_of(uint64_t id) override {
        const h5::Lock lock;
        return is_listed(missing_, id) ? std::nullopt : stacks_.front().place_of(id);
    }

    FrameFetch locate(uint64_t id) override {
        if (is_listed(missing_, id)) fail("it was lost when the series was recorded");
        const h5::Lock lock;
        std::vector<ImageFetch> images;
        for (FrameStack& stack : stacks_) {
            for (size_t i = 0; i < stack.shape().channels; ++i) images.push_back(stack.locate(id, i));
        }
        Frame fields;
        fields.partial = is_listed(partial_, id);
        fields.start_time_s = start_times_.seconds(id);
        fields.stop_time_s = stop_times_.seconds(id);
        fields.real_time_s = real_times_.seconds(id);
        fields.user_data_json = user_data_.text(id);
        fields.other_fields_json = other_fields_.text(id);
        return [images = std::move(images), fields = std::move(fields)](const ChunkMemory& memory) {
            Frame frame = fields;
            for (const ImageFetch& image : images) frame.images.push_back(image(memory));
            return frame;
        };
    }

private:
    bool numbers_its_modules() const {
        return std::ranges::any_of(file_.groups_of_class(groups_.detector, "NXdetector_module"),
                                   [&](const std::string& module) {
                                       const std::string origin = module + "/data_origin";
                                       return file_.is_dataset(origin) && file_.dims(origin) == h5::Dims{3} &&
                                              file_.values<int64_t>(origin).front() > 0;
                                   });
    }

    /// Channels that `names` does not reach are numbered.
    void add_stack(FrameStack stack, const std::vector<std::string>& names) {
        if (stack.shape().channels > 1 && numbers_its_modules()) {
            fail(
                "its frames have an axis of modules, which is not supported; they must lie one below the other, as "
                "[frame, y, x]");
        }
        if (header_.channels.size() + stack.shape().channels > max_channels)
            fail("it has more than {} channels", max_channels);
        for (size_t i = 0; i < stack.shape().channels; ++i) {
            const bool named = i < names.size() && !names[i].empty();
            header_.channels.push_back({named ? names[i] : fmt::format("threshold_{}", header_.channels.size() + 1)});
        }
        stacks_.push_back(std::move(stack));
    }

    /// A virtual dataset comes before linked data files, since it says where each of their frames belongs.
    void find_frames(const Path& directory, PixelType convert_to) {
        std::vector<std::string> datasets = numbered_datasets(file_, groups_);
        const std::string& whole = groups_.signal;
        const auto has_link = [&](const std::string& path) { return file_.has_link(path); };
        if (datasets.empty() || file_.is_virtual(whole) ||
            (file_.exists(whole) && !std::ranges::all_of(datasets, has_link))) {
            datasets = {whole};
        }
        if (datasets.front() == whole && !has_link(whole)) fail("it has no frames at {}", whole);

        const uint64_t announced = announced_frames(file_, groups_);
        std::vector<std::string> names = file_.texts(groups_.data + "/channel");
        if (names.empty()) names = {file_.text_attribute(whole, "channel")};
        add_stack({file_, directory, datasets, announced, convert_to}, names);
        count_frames(announced);
        for (const std::string& name : file_.list(groups_.entry + "/channels")) {
            add_stack({file_, directory, {fmt::format("{}/channels/{}", groups_.entry, name)}, 0, convert_to}, {name});
        }
    }

    void count_frames(uint64_t announced) {
        const FrameStack& first = stacks_.front();
        rows_ = first.frame_count();
        header_.frame_count = std::min(std::max(announced, first.announced_frames()), max_frames_per_series);
        if (rows_ > 0) return;
        if (own_ && !file_.exists(groups_.entry + "/beambroker/verdict")) {
            fail("it has no frames yet: its series is still being recorded, or was cut off and needs `recover`");
        }
        if (header_.frame_count == 0U) fail("it has no frames");
        rows_ = 1;  // whose error gives the cause
    }

    Path path_;
    h5::Reader file_;
    NexusGroups groups_;
    RecordedList start_times_{file_, groups_.entry + "/frames/start_time", H5T_FLOAT};
    RecordedList stop_times_{file_, groups_.entry + "/frames/stop_time", H5T_FLOAT};
    RecordedList real_times_{file_, groups_.entry + "/frames/real_time", H5T_FLOAT};
    RecordedList user_data_{file_, groups_.entry + "/frames/user_data", H5T_STRING};
    RecordedList other_fields_{file_, groups_.entry + "/frames/other_fields", H5T_STRING};
    bool own_ = false;
    bool states_underload_ = false;
    SeriesHeader header_;
    std::vector<FrameStack> stacks_;
    uint64_t rows_ = 0;
    std::vector<Range> missing_;
    std::vector<Range> partial_;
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
        const size_t dimensions = file.dims(groups.signal).size();
        if (file.text_attribute(groups.detector, "NX_class") == "NXdetector") return dimensions >= 2;
        const bool described = file.list(groups.entry).size() > 1 || file.exists(groups.data + "/channel");
        return described && dimensions > 2;
    }
    // Its frames are gone, and its mask must not be taken for one.
    return file.text(groups.entry + "/definition") == "NXmx" || file.exists(groups.detector + "/pixel_mask") ||
           file.exists(groups.detector + "/detectorSpecific");
}

bool names_nexus_group(const Location& location) {
    const h5::Lock lock;
    const h5::Reader file{location.file};
    const std::string nx_class = file.text_attribute(location.dataset, "NX_class");
    return !file.is_dataset(location.dataset) &&
           (nx_class == "NXentry" || nx_class == "NXdata" || nx_class == "NXdetector");
}

std::unique_ptr<FrameSource> open_nexus(const Location& location, PixelType convert_to) {
    const h5::Lock lock;
    return std::make_unique<NexusFile>(location, convert_to);
}

}  // namespace beambroker

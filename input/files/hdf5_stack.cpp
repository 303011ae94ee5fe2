#include "input/files/hdf5_stack.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/series.hpp"

namespace beambroker {
namespace {

std::optional<uint64_t> image_number(const h5::Reader& file, const std::string& path, const char* attribute) try {
    const std::vector<double> values = file.numbers_attribute(path, attribute);
    if (values.size() != 1 || !(values.front() >= 0 && values.front() < 0x1p53)) return std::nullopt;
    return static_cast<uint64_t>(values.front());
} catch (const Error&) {
    return std::nullopt;
}

}  // namespace

FrameStack::FrameStack(const h5::Reader& file, Path directory, const std::vector<std::string>& datasets,
                       uint64_t announced_frames, PixelType convert_to)
    : file_{&file}, directory_{std::move(directory)}, convert_to_{convert_to} {
    std::vector<StackPart> found;
    found.reserve(datasets.size());
    for (const std::string& path : datasets) found.push_back(examine(parts_.emplace_back(Part{path})));
    if (shape_.channels == 0) throw Error{parts_.front().error};
    places_ = place_parts(found, announced_frames);
    if (frame_count() > max_frames_per_series) fail("a series has at most {} frames", max_frames_per_series);

    const std::optional<uint64_t> first = found.back().first_number;
    const std::optional<uint64_t> last = first ? image_number(file, datasets.back(), "image_nr_high") : std::nullopt;
    if (last && *last >= *first && announced_frames == 0) rows_meant_for_last_ = *last - *first + 1;
}

uint64_t FrameStack::announced_frames() const {
    return std::max(frame_count(), places_.back().first_id + rows_meant_for_last_);
}

StackPart FrameStack::examine(Part& part) {
    try {
        const FrameDataset dataset{*file_, part.path, directory_, convert_to_};
        if (shape_.channels == 0) shape_ = dataset.shape();
        if (dataset.shape() != shape_) fail("the frames of {} differ in shape or type from those before", part.path);
        converts_ = converts_ || dataset.converts();
        has_doubles_ = has_doubles_ || dataset.has_doubles();
        return {dataset.rows(), image_number(*file_, part.path, "image_nr_low")};
    } catch (const Error& error) {
        part.error = error.what();
        return {};
    }
}

EncodedImage FrameStack::read(uint64_t id, size_t channel) {
    const auto after = std::ranges::upper_bound(places_, id, {}, &StackPlace::first_id);
    if (after == places_.begin()) fail("no data file holds the frame");
    const auto index = static_cast<size_t>(after - places_.begin() - 1);
    if (!parts_[index].error.empty()) throw Error{parts_[index].error};
    if (!open_ || open_index_ != index) {
        open_ = std::make_unique<FrameDataset>(*file_, parts_[index].path, directory_, convert_to_);
    }
    open_index_ = index;
    return open_->read(id - places_[index].first_id, channel);
}

}  // namespace beambroker

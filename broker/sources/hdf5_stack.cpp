#include "broker/sources/hdf5_stack.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace beambroker {

FrameStack::FrameStack(const h5::Reader& file, Path directory, const std::vector<std::string>& datasets,
                       uint64_t announced_frames, PixelType convert_to)
    : file_{&file}, directory_{std::move(directory)}, convert_to_{convert_to} {
    for (const std::string& path : datasets) examine(parts_.emplace_back(Part{path}));
    if (shape_.channels == 0) throw Error{parts_.front().error};

    uint64_t usual_rows = std::ranges::max(parts_, {}, &Part::rows).rows;
    // With only the last, shorter one to go by, the others' length follows from the number announced.
    const bool only_last = std::ranges::count(parts_, "", &Part::error) == 1 && parts_.back().error.empty();
    if (only_last && parts_.size() > 1 && announced_frames > usual_rows) {
        usual_rows = std::max(usual_rows, (announced_frames - usual_rows) / (parts_.size() - 1));
    }
    for (Part& part : parts_) {
        const bool cut_short = &part == &parts_.back() && announced_frames > frame_count_;
        if (!part.error.empty())
            part.rows = cut_short ? std::min(usual_rows, announced_frames - frame_count_) : usual_rows;
        part.first_id = std::exchange(frame_count_, frame_count_ + part.rows);
    }
    if (frame_count_ == 0) fail("it has no frames");
}

void FrameStack::examine(Part& part) {
    try {
        const FrameDataset dataset{*file_, part.path, directory_, convert_to_};
        if (shape_.channels == 0) shape_ = dataset.shape();
        if (dataset.shape() != shape_) fail("the frames of {} differ in shape or type from those before", part.path);
        part.rows = dataset.rows();
        converts_ = converts_ || dataset.converts();
        has_doubles_ = has_doubles_ || dataset.has_doubles();
    } catch (const Error& error) {
        part.error = error.what();
    }
}

EncodedImage FrameStack::read(uint64_t id, size_t channel) {
    const Part& part = *std::prev(std::ranges::upper_bound(parts_, id, {}, &Part::first_id));
    if (!part.error.empty()) throw Error{part.error};
    if (!open_ || open_first_id_ != part.first_id)
        open_ = std::make_unique<FrameDataset>(*file_, part.path, directory_, convert_to_);
    open_first_id_ = part.first_id;
    return open_->read(id - part.first_id, channel);
}

}  // namespace beambroker

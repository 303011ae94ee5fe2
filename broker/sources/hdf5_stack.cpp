#include "broker/sources/hdf5_stack.hpp"

#include <algorithm>

#include "broker/sources/frame_source.hpp"
#include "core/error.hpp"
#include "writer/hdf5_filters.hpp"

namespace beambroker {
namespace {

/// The shape of one frame of a dataset of this rank.
h5::Dims one_frame(const h5::Dims& dims) {
    h5::Dims frame = dims;
    std::fill(frame.begin(), frame.end() - 2, 1);
    return frame;
}

}  // namespace

FrameStack::FrameStack(const h5::Reader& file, const Path& directory, const std::vector<std::string>& datasets,
                       size_t channel, uint64_t announced_frames)
    : file_{&file}, channel_{channel} {
    std::vector<uint64_t> rows(datasets.size());
    std::vector<std::string> errors(datasets.size());
    for (size_t i = 0; i < datasets.size(); ++i) {
        try {
            rows[i] = examine(datasets[i]);
        } catch (const Error& error) {
            errors[i] = error.what();
        }
    }
    if (channel_count_ == 0) throw Error{errors.front()};

    const uint64_t usual_rows = *std::ranges::max_element(rows);
    for (size_t i = 0; i < datasets.size(); ++i) {
        parts_.push_back({datasets[i], frame_count_});
        if (errors[i].empty()) {
            find_absent_sources(datasets[i], directory, frame_count_);
        } else {
            const bool last = i + 1 == datasets.size() && announced_frames > frame_count_;
            rows[i] = last ? std::min(usual_rows, announced_frames - frame_count_) : usual_rows;
            // With only a short last file to go by, the others' length follows from the number announced.
            if (i == 0 && errors.back().empty() && announced_frames > rows.back()) {
                rows[i] = std::max(usual_rows, (announced_frames - rows.back()) / (datasets.size() - 1));
            }
            unreadable_.push_back({frame_count_, frame_count_ + rows[i], errors[i]});
        }
        frame_count_ += rows[i];
    }
    if (frame_count_ == 0) fail("it has no frames");
}

uint64_t FrameStack::examine(const std::string& path) {
    const h5::Id dataset = file_->open_dataset(path);
    const h5::Dims dims = h5::dims_of({H5Dget_space(dataset), "measure " + path});
    if (dims.size() != 3 && dims.size() != 4) fail("{} has {} dimensions; frames have 3 or 4", path, dims.size());
    const h5::Id stored{H5Dget_type(dataset), "examine " + path};
    const auto type = pixel_type_with(H5Tget_size(stored), H5Tget_sign(stored) == H5T_SGN_2);
    if (H5Tget_class(stored) != H5T_INTEGER || !type) fail("{} does not hold integers of 8, 16 or 32 bits", path);
    const hsize_t width = dims.back();
    const hsize_t height = dims[dims.size() - 2];
    const size_t channels = dims.size() == 4 ? dims[1] : 1;
    check_image_size(width, height);
    if (dims.front() > max_frames_per_series || channels == 0) fail("{} has an impossible shape", path);

    if (channel_count_ == 0) {
        channel_count_ = channels;
        width_ = static_cast<uint32_t>(width);
        height_ = static_cast<uint32_t>(height);
        type_ = *type;
    }
    if (channels != channel_count_ || width != width_ || height != height_ || type != type_) {
        fail("the frames of {} differ in shape or type from those before", path);
    }
    return dims.front();
}

/// HDF5 reads the rows of an absent source file as the fill value, without a word.
void FrameStack::find_absent_sources(const std::string& path, const Path& directory, uint64_t first_id) {
    const h5::Id properties{H5Dget_create_plist(file_->open_dataset(path)), "examine " + path};
    size_t count = 0;
    if (H5Pget_layout(properties) != H5D_VIRTUAL || H5Pget_virtual_count(properties, &count) < 0) return;
    const auto name_from = [&](auto get, size_t index) {
        std::string name(static_cast<size_t>(h5::check(get(properties, index, nullptr, 0), "examine " + path)), '\0');
        get(properties, index, name.data(), name.size() + 1);
        return name;
    };
    for (size_t i = 0; i < count; ++i) {
        const std::string source = name_from(H5Pget_virtual_filename, i);
        const std::string dataset = name_from(H5Pget_virtual_dsetname, i);
        const bool found = source == "." ? file_->exists(dataset)
                                         : source.find('%') != std::string::npos || name_taken(directory / source) ||
                                               name_taken(directory / Path{source}.filename());
        if (found) continue;
        const h5::Id space{H5Pget_virtual_vspace(properties, i), "examine " + path};
        h5::Dims first(H5S_MAX_RANK);
        h5::Dims last(H5S_MAX_RANK);
        h5::check(H5Sget_select_bounds(space, first.data(), last.data()), "examine " + path);
        unreadable_.push_back({first_id + first[0], first_id + last[0] + 1,
                               fmt::format("its data file, {}, is missing", source == "." ? dataset : source)});
    }
}

const FrameStack::OpenPart& FrameStack::open(size_t index) {
    if (open_ && open_->index == index) return *open_;
    const std::string& path = parts_[index].path;
    OpenPart part{index, file_->open_dataset(path), file_->dims(path), std::nullopt};
    const h5::Id properties{H5Dget_create_plist(part.dataset), "examine " + path};
    const h5::Id stored{H5Dget_type(part.dataset), "examine " + path};
    h5::Dims chunk(part.dims.size());
    if (H5Pget_layout(properties) == H5D_CHUNKED && H5Tget_order(stored) != H5T_ORDER_BE &&
        H5Pget_chunk(properties, static_cast<int>(chunk.size()), chunk.data()) > 0 && chunk == one_frame(part.dims)) {
        part.chunk_encoding = h5::encoding_of(properties);
    }
    return open_.emplace(std::move(part));
}

EncodedImage FrameStack::read(uint64_t id) {
    for (const Unreadable& rows : unreadable_) {
        if (id >= rows.first_id && id < rows.end_id) throw Error{rows.reason};
    }
    const h5::Lock lock;
    const auto index =
        static_cast<size_t>(std::ranges::upper_bound(parts_, id, {}, &Part::first_id) - parts_.begin() - 1);
    const OpenPart& part = open(index);
    h5::Dims start(part.dims.size());
    start[0] = id - parts_[index].first_id;
    if (start.size() == 4) start[1] = channel_;
    return part.chunk_encoding ? read_chunk(part, start, *part.chunk_encoding) : read_pixels(part, start);
}

EncodedImage FrameStack::read_chunk(const OpenPart& part, const h5::Dims& start, Encoding encoding) const {
    hsize_t size = 0;
    if (H5Dget_chunk_storage_size(part.dataset, start.data(), &size) < 0 || size == 0) {
        fail("the frame was never written to its data file");
    }
    Bytes chunk(size);
    uint32_t skipped_filters = 0;
    h5::check(H5Dread_chunk(part.dataset, H5P_DEFAULT, start.data(), &skipped_filters, chunk.data()), "read the frame");
    EncodedImage image{{},
                       width_,
                       height_,
                       type_,
                       skipped_filters == 0 ? encoding : Encoding::raw,
                       SharedBytes::from(std::move(chunk))};
    ChunkLayout layout;
    try {
        locate_blocks(image.chunk.view, image.format(), layout);
    } catch (const CorruptChunk& error) {
        throw Error{error.what()};
    }
    return image;
}

EncodedImage FrameStack::read_pixels(const OpenPart& part, const h5::Dims& start) const {
    const h5::Dims count = one_frame(part.dims);
    Bytes pixels(size_t{width_} * height_ * bytes_per_pixel(type_));
    h5::check(H5Dread(part.dataset, h5::type_of(type_), h5::make_space(count),
                      h5::select(h5::make_space(part.dims), start, count), H5P_DEFAULT, pixels.data()),
              "read the frame");
    return encode_image(pixels, width_, height_, type_);
}

}  // namespace beambroker

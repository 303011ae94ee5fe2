#include "broker/sources/hdf5_dataset.hpp"

#include <algorithm>

#include "broker/sources/frame_source.hpp"
#include "broker/sources/hdf5_images.hpp"
#include "core/error.hpp"
#include "writer/hdf5_filters.hpp"

namespace beambroker {
namespace {

constexpr int deepest_virtual = 4;

/// The shape of one frame of a dataset of this rank.
h5::Dims one_frame(h5::Dims dims) {
    std::fill(dims.begin(), dims.end() - 2, 1);
    return dims;
}

struct Bounds {
    h5::Dims first;
    h5::Dims last;
    bool is_block = false;  ///< everything within the bounds is selected
};

Bounds bounds_of(const h5::Id& space) {
    Bounds bounds{h5::dims_of(space), h5::dims_of(space)};
    h5::check(H5Sget_select_bounds(space, bounds.first.data(), bounds.last.data()), "examine a virtual dataset");
    hsize_t points = 1;
    for (size_t i = 0; i < bounds.first.size(); ++i) points *= bounds.last[i] - bounds.first[i] + 1;
    bounds.is_block = std::cmp_equal(points, H5Sget_select_npoints(space));
    return bounds;
}

/// The first and the last corner of each block. Empty unless there are three axes, and a list of blocks that is finite.
h5::Dims corners_of_blocks(const h5::Id& space) {
    constexpr hssize_t most_blocks = 10'000'000;
    if (h5::dims_of(space).size() != 3 || H5Sget_select_type(space) != H5S_SEL_HYPERSLABS) return {};
    const hssize_t blocks = H5Sget_select_hyper_nblocks(space);
    H5Eclear2(H5E_DEFAULT);
    if (blocks <= 0 || blocks > most_blocks) return {};
    h5::Dims corners(6 * static_cast<size_t>(blocks));
    h5::check(H5Sget_select_hyper_blocklist(space, 0, static_cast<hsize_t>(blocks), corners.data()),
              "examine a virtual dataset");
    return corners;
}

}  // namespace

struct FrameDataset::Source {
    std::optional<h5::Reader> file;  ///< empty if it is the virtual dataset's own
    std::optional<FrameDataset> frames;
};

FrameDataset::FrameDataset(const h5::Reader& file, const std::string& path, Path directory, PixelType convert_to,
                           int depth)
    : file_{file},
      directory_{std::move(directory)},
      depth_{depth},
      dataset_{file.open_dataset(path)},
      dims_{h5::dims_of({H5Dget_space(dataset_), "measure " + path})} {
    if (depth > deepest_virtual) fail("its virtual datasets refer to each other in a circle");
    if (dims_.size() < 2 || dims_.size() > 4) fail("{} has {} dimensions; frames have 2 to 4", path, dims_.size());
    const auto numbers = number_type_of(dataset_);
    if (!numbers) fail("{} does not hold integers or floats", path);
    converts_ = !numbers->as_pixels();
    has_doubles_ = numbers->is_double();
    const PixelType type = numbers->as_pixels().value_or(convert_to);
    const hsize_t width = dims_.back();
    const hsize_t height = dims_[dims_.size() - 2];
    check_image_size(width, height);
    shape_ = {dims_.size() == 4 ? dims_[1] : 1, static_cast<uint32_t>(width), static_cast<uint32_t>(height), type};
    if (rows() > max_frames_per_series || shape_.channels == 0) fail("{} has an impossible shape", path);

    const h5::Id properties{H5Dget_create_plist(dataset_), "examine " + path};
    layout_ = H5Pget_layout(properties);
    if (layout_ == H5D_VIRTUAL) list_mappings(properties);
    if (layout_ != H5D_CHUNKED) return;
    chunk_.resize(dims_.size());
    h5::check(H5Pget_chunk(properties, static_cast<int>(chunk_.size()), chunk_.data()), "examine " + path);
    const h5::Id stored{H5Dget_type(dataset_), "examine " + path};
    const bool as_in_memory =
        converts_ ? is_float(type) && H5Tequal(stored, H5T_IEEE_F32LE) > 0
                  : H5Tget_order(stored) != H5T_ORDER_BE && H5Tget_precision(stored) == 8 * numbers->bytes;
    if (chunk_ == one_frame(dims_) && as_in_memory) chunk_encoding_ = h5::encoding_of(properties);
    if (dims_.size() > 2 && chunk_.front() > 1) cache_a_layer_of_chunks(path, numbers->bytes);
}

/// Chunks that span several frames would otherwise be decoded again for each.
void FrameDataset::cache_a_layer_of_chunks(const std::string& path, size_t value_bytes) {
    constexpr double most_bytes = 1 << 30;
    constexpr size_t slots = 100'003;  // a prime, well above the chunks in a layer
    auto bytes = static_cast<double>(chunk_.front() * value_bytes);
    for (size_t i = 1; i < dims_.size(); ++i) bytes *= static_cast<double>(dims_[i] + chunk_[i]);
    const h5::Id access = h5::make_properties(H5P_DATASET_ACCESS);
    h5::check(H5Pset_chunk_cache(access, slots, static_cast<size_t>(std::min(bytes, most_bytes)), 1.0), "open " + path);
    dataset_.close("open " + path);  // the cache is sized by the first to open it
    dataset_ = file_.open_dataset(path, access);
}

FrameDataset::~FrameDataset() = default;

void FrameDataset::list_mappings(const h5::Id& properties) {
    const std::string action = "examine a virtual dataset";
    size_t count = 0;
    h5::check(H5Pget_virtual_count(properties, &count), action);
    for (size_t i = 0; i < count; ++i) {
        const auto name_from = [&](auto get) {
            std::string name(static_cast<size_t>(h5::check(get(properties, i, nullptr, 0), action)), '\0');
            get(properties, i, name.data(), name.size() + 1);
            return name;
        };
        Mapping mapping{name_from(H5Pget_virtual_filename), name_from(H5Pget_virtual_dsetname)};
        const h5::Id rows{H5Pget_virtual_vspace(properties, i), action};
        const h5::Id source{H5Pget_virtual_srcspace(properties, i), action};
        const Bounds bounds = bounds_of(rows);
        if (!bounds.is_block && add_scattered_rows(mapping, rows, source)) continue;
        mapping.first = bounds.first;
        mapping.last = bounds.last;
        const size_t y = dims_.size() - 2;
        mapping.whole_frames = y > 0 && bounds.is_block && bounds.last[y] - bounds.first[y] + 1 == shape_.height &&
                               bounds.last.back() - bounds.first.back() + 1 == shape_.width;
        if (H5Sget_select_type(source) != H5S_SEL_ALL) {
            const Bounds source_bounds = bounds_of(source);
            mapping.whole_frames = mapping.whole_frames && source_bounds.is_block && source_bounds.first.size() >= 3 &&
                                   source_bounds.last[0] - source_bounds.first[0] == bounds.last[0] - bounds.first[0];
            mapping.source_first = source_bounds.first;
        }
        mappings_.push_back(std::move(mapping));
    }
}

/// The part of one rank has whole frames here and there, each in the row that it has in the virtual dataset.
bool FrameDataset::add_scattered_rows(const Mapping& mapping, const h5::Id& rows, const h5::Id& source_rows) {
    const h5::Dims corners = corners_of_blocks(rows);
    if (corners.empty() || corners != corners_of_blocks(source_rows)) return false;
    std::vector<Mapping> runs;
    for (auto at = corners.begin(); at != corners.end(); at += 6) {
        const h5::Dims first{at, at + 3};
        const h5::Dims last{at + 3, at + 6};
        if (last[1] - first[1] + 1 != shape_.height || last[2] - first[2] + 1 != shape_.width) return false;
        runs.push_back({mapping.file, mapping.dataset, first, last, true, first});
    }
    std::ranges::move(runs, std::back_inserter(mappings_));
    scattered_ = true;
    return true;
}

FrameDataset::Source& FrameDataset::open_source(const Mapping& mapping) {
    const std::pair key{mapping.file, mapping.dataset};
    if (const auto open = sources_.find(key); open != sources_.end()) return *open->second;
    if (!scattered_) sources_.clear();
    auto source = std::make_unique<Source>();
    Path path = directory_ / mapping.file;
    if (!name_taken(path)) path = directory_ / path.filename();  // the files were moved together
    if (mapping.file != "." && !name_taken(path)) fail("its data file, {}, is missing", mapping.file);
    with_context(mapping.file, [&] {
        const h5::Reader& file = mapping.file == "." ? file_ : source->file.emplace(path);
        if (file.dims(mapping.dataset).size() >= 3)
            source->frames.emplace(file, mapping.dataset, directory_, shape_.type, depth_ + 1);
    });
    return *(sources_[key] = std::move(source));
}

EncodedImage FrameDataset::read(uint64_t row, size_t channel) {
    if (row >= rows() || channel >= shape_.channels) fail("the frame was never written to its data file");
    h5::Dims start(dims_.size());
    start[0] = row;
    if (start.size() == 4) start[1] = channel;
    if (layout_ == H5D_VIRTUAL) return read_virtual(start);
    if (layout_ != H5D_CHUNKED) return read_pixels(start);

    h5::Dims chunk_start = start;
    for (size_t i = 0; i < start.size(); ++i) chunk_start[i] -= start[i] % chunk_[i];
    hsize_t size = 0;
    if (H5Dget_chunk_storage_size(dataset_, chunk_start.data(), &size) < 0 || size == 0) {
        fail("the frame was never written to its data file");
    }
    return chunk_encoding_ ? read_chunk(start, size, *chunk_encoding_) : read_pixels(start);
}

/// Whole frames are read from their source, which also keeps their chunks unchanged. Frames that are interleaved or
/// put together from tiles are left to HDF5, once their sources are known to be there.
EncodedImage FrameDataset::read_virtual(const h5::Dims& start) {
    const bool has_channels = start.size() == 4;
    bool mapped = false;
    for (const Mapping& mapping : mappings_) {
        const auto covers = [&](size_t axis) {
            return start[axis] >= mapping.first[axis] && start[axis] <= mapping.last[axis];
        };
        if ((start.size() > 2 && !covers(0)) || (has_channels && !covers(1))) continue;
        mapped = true;
        if (mapping.file.find('%') != std::string::npos) continue;  // a pattern, which only HDF5 expands
        std::optional<FrameDataset>& source = open_source(mapping).frames;
        if (!source || !mapping.whole_frames) continue;
        const FrameShape& found = source->shape();
        if (found.width != shape_.width || found.height != shape_.height || found.type != shape_.type) continue;
        const size_t channels = has_channels ? mapping.last[1] - mapping.first[1] + 1 : 1;
        if (mapping.source_first.empty() && found.channels != channels) continue;

        const uint64_t first_row = mapping.source_first.empty() ? 0 : mapping.source_first[0];
        const size_t first_channel = mapping.source_first.size() == 4 ? mapping.source_first[1] : 0;
        return with_context(mapping.file, [&] {
            return source->read(first_row + start[0] - mapping.first[0],
                                first_channel + (has_channels ? start[1] - mapping.first[1] : 0));
        });
    }
    if (!mapped) fail("no data file holds the frame");
    return read_pixels(start);
}

EncodedImage FrameDataset::read_chunk(const h5::Dims& start, size_t size, Encoding encoding) const {
    Bytes chunk(size);
    uint32_t skipped_filters = 0;
    h5::check(H5Dread_chunk(dataset_, H5P_DEFAULT, start.data(), &skipped_filters, chunk.data()), "read the frame");
    EncodedImage image{{},
                       shape_.width,
                       shape_.height,
                       shape_.type,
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

EncodedImage FrameDataset::read_pixels(const h5::Dims& start) const {
    return encode_image(read_numbers(dataset_, start), shape_.type);
}

}  // namespace beambroker

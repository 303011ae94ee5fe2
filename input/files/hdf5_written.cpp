#include "input/files/hdf5_written.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "hdf5/filters.hpp"
#include "input/files/hdf5_images.hpp"
#include "input/files/stored_chunk.hpp"

namespace beambroker {
namespace {

constexpr int deepest_virtual = 8;
constexpr size_t most_open_sources = 256;

[[noreturn]] void fail_as_unwritten() {
    fail("the frame was never written to its data file");
}

h5::Id access_properties() {
    // HDF5 would otherwise end a virtual dataset whose sources are numbered at the first that is absent.
    constexpr hsize_t most_absent_in_a_row = 100;
    h5::Id access = h5::make_properties(H5P_DATASET_ACCESS);
    h5::check(H5Pset_virtual_printf_gap(access, most_absent_in_a_row), "open a dataset");
    return access;
}

std::optional<PixelType> type_as_in_memory(const h5::Id& dataset) {
    const h5::Id stored{H5Dget_type(dataset), "examine a dataset"};
    if (H5Tequal(stored, H5T_IEEE_F32LE) > 0) return PixelType::float32;
    const auto numbers = number_type_of(dataset);
    if (!numbers || H5Tget_order(stored) == H5T_ORDER_BE || H5Tget_precision(stored) != 8 * numbers->bytes) return {};
    return numbers->as_pixels();
}

/// Zero if the dataset has none.
Bytes fill_value(const h5::Id& properties, hid_t type) {
    Bytes fill(H5Tget_size(type));
    if (H5Pget_fill_value(properties, type, fill.data()) < 0) H5Eclear2(H5E_DEFAULT);
    return fill;
}

/// Zero is no mark, since a frame may well be blank.
bool is_all_mark(const Bytes& fill, hid_t type, const h5::Id& selection, const void* values) {
    if (fill == Bytes(fill.size())) return false;
    Bytes selected(h5::points_in(selection) * fill.size());
    h5::check(H5Dgather(selection, values, type, selected.size(), selected.data(), nullptr, nullptr),
              "read the pixels");
    for (size_t at = 0; at < selected.size(); at += fill.size()) {
        if (!std::equal(fill.begin(), fill.end(), &selected[at])) return false;
    }
    return true;
}

}  // namespace

Path file_holding(const h5::Id& dataset) {
    std::string name(static_cast<size_t>(h5::check(H5Fget_name(dataset, nullptr, 0), "name a file")), '\0');
    H5Fget_name(dataset, name.data(), name.size() + 1);
    return name;
}

struct WrittenDataset::Source {
    hsize_t first_row = 0;  ///< of the virtual dataset that it has a part in
    hsize_t last_row = 0;
    std::optional<h5::Reader> file;
    std::optional<WrittenDataset> dataset;
};

WrittenDataset::WrittenDataset(const h5::Reader& file, const std::string& path, Path directory, int depth)
    : directory_{std::move(directory)},
      depth_{depth},
      dataset_{file.open_dataset(path, access_properties())},
      dims_{h5::dims_of({H5Dget_space(dataset_), "measure " + path})} {
    if (depth > deepest_virtual) fail("its virtual datasets refer to each other in a circle");
    properties_ = {H5Dget_create_plist(dataset_), "examine " + path};
    layout_ = H5Pget_layout(properties_);
    links_to_input_ = layout_ == H5D_VIRTUAL && file.exists("/entry/beambroker/frames_from");
    if (layout_ == H5D_VIRTUAL && !dims_.empty()) list_sources();
    if (layout_ == H5D_CHUNKED) examine_chunks(file, path);
}

WrittenDataset::~WrittenDataset() = default;

void WrittenDataset::examine_chunks(const h5::Reader& file, const std::string& path) {
    chunk_.resize(dims_.size());
    h5::check(H5Pget_chunk(properties_, static_cast<int>(chunk_.size()), chunk_.data()), "examine " + path);
    chunk_encoding_ = h5::encoding_of(properties_);
    chunk_type_ = type_as_in_memory(dataset_);
    if (dims_.size() <= 2 || chunk_.front() == 1) return;

    // Chunks that span several frames would be decoded again for each, unless the cache holds a layer of them.
    constexpr double most_bytes = 1 << 30;
    constexpr size_t slots = 100'003;  // a prime, well above the chunks in a layer
    auto bytes = static_cast<double>(chunk_.front() * H5Tget_size(h5::Id{H5Dget_type(dataset_), "examine " + path}));
    for (size_t i = 1; i < dims_.size(); ++i) bytes *= static_cast<double>(dims_[i] + chunk_[i]);
    const h5::Id access = access_properties();
    h5::check(H5Pset_chunk_cache(access, slots, static_cast<size_t>(std::min(bytes, most_bytes)), 1.0), "open " + path);
    dataset_.close("open " + path);  // the cache is sized by the first to open it
    dataset_ = file.open_dataset(path, access);
}

void WrittenDataset::list_sources() {
    mappings_ = h5::list_mappings(properties_, dims_);
    for (const h5::Mapping& mapping : mappings_) {
        std::unique_ptr<Source>& source = sources_[{mapping.file, mapping.dataset}];
        if (!source) {
            source = std::make_unique<Source>();
            source->first_row = mapping.bounds.first.front();
        }
        source->first_row = std::min(source->first_row, mapping.bounds.first.front());
        source->last_row = std::max(source->last_row, mapping.bounds.last.front());
    }
}

bool WrittenDataset::is_one_chunk(const h5::Box& bounds, const EncodedImage& wanted) const {
    if (!chunk_encoding_ || chunk_type_ != wanted.type || dims_.size() < 2) return false;
    const bool fits = dims_.back() == wanted.width && dims_[dims_.size() - 2] == wanted.height;
    return fits && chunk_ == h5::one_frame(dims_) && chunk_ == bounds.sides();
}

std::optional<ChunkPlace> WrittenDataset::place_of(const h5::Id& frame, EncodedImage wanted) {
    require_within(frame);
    if (layout_ == H5D_VIRTUAL) {
        const std::vector<const h5::Mapping*> found = mappings_in(frame);
        if (found.size() != 1) return std::nullopt;
        WrittenDataset& source = open_source(*found.front(), frame);
        const h5::Id part = part_in_source(*found.front(), source, frame);
        return h5::points_in(part) == wanted.pixel_count() ? source.place_of(part, wanted) : std::nullopt;
    }
    const h5::Box bounds = h5::bounds_of(frame);
    if (is_one_chunk(bounds, wanted)) {
        wanted.encoding = chunk_encoding_.value();
        const hsize_t bytes = chunk_bytes(bounds.first);
        const std::optional<uint64_t> offset = chunk_offset(bounds.first, bytes);
        return offset ? std::optional{ChunkPlace{wanted, file_, *offset, bytes}} : std::nullopt;
    }
    if (layout_ != H5D_CONTIGUOUS || dims_.size() != 3 || bounds.sides() != h5::Dims{1, wanted.height, wanted.width} ||
        bounds.sides() != h5::one_frame(dims_) ||
        H5Tequal(h5::Id{H5Dget_type(dataset_), "examine a dataset"}, h5::type_of(wanted.type)) <= 0) {
        return std::nullopt;
    }
    const haddr_t start = H5Dget_offset(dataset_);
    if (start == HADDR_UNDEF) return std::nullopt;
    if (!file_) file_ = std::make_shared<const File>(File::open_for_reading(file_holding(dataset_)));
    const size_t bytes = wanted.format().decoded_bytes;
    return ChunkPlace{wanted, file_, start + bounds.first.front() * bytes, bytes};
}

ImageFetch WrittenDataset::locate_chunk(const h5::Id& frame, EncodedImage wanted) {
    require_within(frame);
    if (layout_ == H5D_VIRTUAL) {
        const std::vector<const h5::Mapping*> found = mappings_in(frame);
        if (found.size() != 1) return {};
        const h5::Mapping& mapping = *found.front();
        WrittenDataset& source = open_source(mapping, frame);
        ImageFetch fetch = with_context(mapping.file, [&] {
            const h5::Id part = part_in_source(mapping, source, frame);
            return h5::points_in(part) == wanted.pixel_count() ? source.locate_chunk(part, wanted) : ImageFetch{};
        });
        return fetch ? fetch_within(mapping.file, std::move(fetch)) : fetch;
    }
    const h5::Box bounds = h5::bounds_of(frame);
    if (!is_one_chunk(bounds, wanted)) return {};

    wanted.encoding = chunk_encoding_.value();
    const hsize_t bytes = chunk_bytes(bounds.first);
    if (const auto offset = chunk_offset(bounds.first, bytes)) return fetch_chunk(wanted, file_, *offset, bytes);
    Bytes chunk(bytes);
    uint32_t skipped_filters = 0;
    h5::check(H5Dread_chunk(dataset_, H5P_DEFAULT, bounds.first.data(), &skipped_filters, chunk.data()),
              "read the frame");
    if (skipped_filters != 0) wanted.encoding = Encoding::raw;
    return [wanted, read = SharedBytes::from(std::move(chunk))](const ChunkMemory& /*memory*/) {
        return with_chunk(wanted, read);
    };
}

/// Where a compressed chunk lies in its file. Nothing if HDF5 should read it: that is quicker for small chunks and for
/// very many, since it searches through all before the one that is asked for. Its releases also disagree about where
/// addresses count from in a file with a user block.
std::optional<uint64_t> WrittenDataset::chunk_offset(const h5::Dims& start, hsize_t bytes) {
    constexpr hsize_t least_bytes = 64'000;
    constexpr hsize_t bytes_read_per_chunk_passed = 20;
    const hsize_t chunks = h5::points_in(dims_) / h5::points_in(chunk_);
    if (chunk_encoding_ == Encoding::raw || bytes < least_bytes + bytes_read_per_chunk_passed * chunks) return {};
    if (!file_) {
        const h5::Id holder{H5Iget_file_id(dataset_), "examine a file"};
        hsize_t user_block = 0;
        h5::check(H5Pget_userblock(h5::Id{H5Fget_create_plist(holder), "examine a file"}, &user_block),
                  "examine a file");
        if (user_block > 0) return {};
        file_ = std::make_shared<const File>(File::open_for_reading(file_holding(dataset_)));
    }
    unsigned skipped_filters = 0;
    haddr_t address = HADDR_UNDEF;
    hsize_t size = 0;
    h5::check(H5Dget_chunk_info_by_coord(dataset_, start.data(), &skipped_filters, &address, &size), "find the frame");
    if (skipped_filters != 0 || address == HADDR_UNDEF || size != bytes) return {};
    return address;
}

void WrittenDataset::read(const h5::Id& selection, hid_t type, const h5::Id& target, void* values) {
    require_within(selection);
    if (layout_ != H5D_VIRTUAL) {
        require_stored(selection);
        read_selection(dataset_, selection, type, target, values);
        // Where frames share their storage, only a fill value that was chosen as a mark shows which were not written.
        const bool shares_storage = dims_.size() > 2 && (chunk_.empty() || h5::one_frame(chunk_) != chunk_);
        if (shares_storage && is_all_mark(fill_value(properties_, type), type, target, values)) fail_as_unwritten();
        return;
    }
    require_mapped(selection);
    h5::check(H5Dfill(fill_value(properties_, type).data(), type, values, type, target), "read the pixels");
    for (const h5::Mapping* mapping : mappings_in(selection)) {
        WrittenDataset& source = open_source(*mapping, selection);
        with_context(mapping->file, [&] {
            source.read(part_in_source(*mapping, source, selection), type,
                        h5::project(selection, target, mapping->part), values);
        });
    }
}

void WrittenDataset::require_within(const h5::Id& selection) const {
    const h5::Dims last = h5::bounds_of(selection).last;
    if (!std::ranges::equal(last, dims_, std::less{})) fail_as_unwritten();
}

hsize_t WrittenDataset::chunk_bytes(const h5::Dims& start) const {
    hsize_t size = 0;
    if (H5Dget_chunk_storage_size(dataset_, start.data(), &size) < 0 || size == 0) fail_as_unwritten();
    return size;
}

void WrittenDataset::require_stored(const h5::Id& selection) const {
    if (layout_ == H5D_CHUNKED) {
        h5::for_each_tile(selection, chunk_, [&](const h5::Dims& start) { chunk_bytes(start); });
    } else if (H5Dget_storage_size(dataset_) == 0 && H5Pget_external_count(properties_) == 0) {
        fail_as_unwritten();
    }
}

/// In the order in which they are laid over each other.
std::vector<const h5::Mapping*> WrittenDataset::mappings_in(const h5::Id& selection) const {
    const h5::Box bounds = h5::bounds_of(selection);
    std::vector<const h5::Mapping*> found;
    for (const h5::Mapping& mapping : mappings_) {
        if (!mapping.bounds.meets(bounds)) continue;
        if (h5::points_in(h5::project(selection, selection, mapping.part)) > 0) found.push_back(&mapping);
    }
    return found;
}

/// Of the frame that begins at `start`.
hsize_t WrittenDataset::mapped_pixels(const h5::Dims& start) const {
    const h5::Id frame = h5::select(h5::make_space(dims_), start, h5::one_frame(dims_));
    hsize_t pixels = 0;
    for (const h5::Mapping* mapping : mappings_in(frame)) {
        pixels += h5::points_in(h5::project(frame, frame, mapping->part));
    }
    return std::min(pixels, h5::points_in(frame));
}

/// No source fills the gaps between a detector's modules, so a frame is whole if no other has more of its pixels.
void WrittenDataset::require_mapped(const h5::Id& selection) {
    if (mappings_in(selection).empty()) fail("no data file holds the frame");
    if (dims_.size() <= 2) return;
    const h5::Dims frame = h5::one_frame(dims_);
    h5::for_each_tile(selection, frame, [&](const h5::Dims& start) {
        const hsize_t pixels = mapped_pixels(start);
        if (pixels == h5::points_in(frame)) return;
        if (!most_mapped_pixels_) {
            std::set<h5::Dims> first_frames;
            for (const h5::Mapping& mapping : mappings_) first_frames.insert(h5::frame_start(mapping.bounds.first));
            hsize_t most = 0;
            for (const h5::Dims& first : first_frames) most = std::max(most, mapped_pixels(first));
            most_mapped_pixels_ = most;
        }
        if (pixels < *most_mapped_pixels_) {
            fail("its data files hold only {} of the frame's {} pixels", pixels, *most_mapped_pixels_);
        }
    });
}

Path WrittenDataset::find_file(const std::string& name) const {
    Path own = file_holding(dataset_);
    if (name == ".") return own;
    if (links_to_input_) {
        // Outputs are named after their inputs, so a file of that name in any other place may be another series'.
        std::error_code unknown;
        Path path = std::filesystem::canonical(own, unknown).parent_path() / name;
        if (unknown || !name_taken(path)) fail("the input that it links to, {}, is missing", name);
        return path;
    }
    for (const Path& directory : {own.parent_path(), directory_}) {
        // Without its folders if the files were moved together.
        for (const Path& path : {directory / name, directory / Path{name}.filename()}) {
            if (name_taken(path)) return path;
        }
    }
    fail("its data file, {}, is missing", name);
}

/// Sources that take turns or lie side by side stay open together, and the others only while they are read.
WrittenDataset& WrittenDataset::open_source(const h5::Mapping& mapping, const h5::Id& selection) {
    Source& source = *sources_.at({mapping.file, mapping.dataset});
    if (source.dataset) return *source.dataset;
    const hsize_t row = h5::bounds_of(selection).first.front();
    const bool too_many = open_sources_.size() >= most_open_sources;
    std::erase_if(open_sources_, [&](Source* other) {
        if (!too_many && other->first_row <= row && row <= other->last_row) return false;
        other->dataset.reset();
        other->file.reset();
        return true;
    });
    const Path path = find_file(mapping.file);
    try {
        source.dataset.emplace(source.file.emplace(path), mapping.dataset, directory_, depth_ + 1);
    } catch (const Error& error) {
        source.file.reset();
        fail("{}: {}", mapping.file, error.what());
    }
    open_sources_.push_back(&source);
    return *source.dataset;
}

h5::Id WrittenDataset::part_in_source(const h5::Mapping& mapping, const WrittenDataset& source,
                                      const h5::Id& selection) {
    h5::Id part = h5::project(mapping.part, mapping.part_of_source(source.dims_), selection);
    h5::check(H5Sextent_copy(part, h5::make_space(source.dims_)), "follow a virtual dataset");
    return part;
}

}  // namespace beambroker

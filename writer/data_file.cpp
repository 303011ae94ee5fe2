#include "writer/data_file.hpp"

#include <algorithm>
#include <limits>

#include "core/text.hpp"
#include "hdf5/filters.hpp"
#include "writer/chunk_index.hpp"

namespace beambroker {
namespace {

uint64_t head_bytes(size_t channels) {
    return 8192 * (1 + uint64_t{channels});
}

/// HDF5's metadata for a data file, with one place per channel for the address of its chunk index.
struct Head {
    Bytes image;
    std::vector<size_t> index_slots;
};

Head build_head(const SeriesHeader& header, uint64_t first_row, uint64_t rows, const StoredFormat& format) {
    const h5::Lock lock;
    const h5::Node file = create_data_groups(header);
    const h5::Id properties = h5::chunked({1, header.height, header.width});
    h5::set_encoding(properties, format.encoding, bytes_per_pixel(format.type));

    Head head;
    for (size_t channel = 0; channel < header.channels.size(); ++channel) {
        create_frames(file, header, channel, format.type, {first_row, rows}, properties);
        // The datasets look alike, so each one's slot is told by being new.
        head.image = h5::image_of(file);
        for (const size_t slot :
             find_index_slots(head.image, header.height, header.width, bytes_per_pixel(format.type))) {
            if (std::ranges::count(head.index_slots, slot) == 0) head.index_slots.push_back(slot);
        }
        if (head.index_slots.size() != channel + 1) fail("this HDF5 library lays out datasets in an unknown way");
    }
    if (head.image.size() > head_bytes(header.channels.size())) fail("HDF5's metadata does not fit before the frames");
    return head;
}

Bytes no_data_chunk(const SeriesHeader& header, const StoredFormat& format) {
    return with_pixel_bits(format.type, [&]<class Bits>(Bits) {
        const std::vector<Bits> pixels(header.pixel_count(),
                                       static_cast<Bits>(PixelRange::of(format.type, header.limits).no_data));
        return encode_chunk(bytes_of(pixels), format.encoding, sizeof(Bits));
    });
}

/// A data file is ours only if our journal says so, or if it is still empty: it is created just before its journal.
File open_for_sealing(const Path& path, const FileAccess& access, const Journal& journal) {
    if (auto created = File::try_create(path, access)) return std::move(*created);
    File file = File::open_for_update(path);
    if (!journal.format && file.size() != 0) fail("cannot write {}: it exists, and is not this series'", path.string());
    return file;
}

/// A piece is still in the core's cache after it is written, so its checksum costs next to nothing.
uint64_t write_and_sum(const File& file, uint64_t offset, ByteSpan chunk) {
    constexpr size_t piece_bytes = 384 << 10;
    return checksum_in_pieces(chunk, piece_bytes, [&](ByteSpan piece) {
        file.write_at(std::exchange(offset, offset + piece.size()), piece);
    });
}

void flush(const File& file) {
    try {
        file.sync();
    } catch (const Error& error) {
        throw FlushFailure{error.what()};
    }
}

/// A file that was moved away must not be made again, for the new one would pass for a file of lost frames.
void require_still_there(const SeriesRecord& record, const SeriesPaths& paths, uint64_t index, const Journal& journal) {
    if (journal.frames.empty() && !record.had_frames(index, paths.rank.value_or(0))) return;
    if (!journal.frames.empty() && name_taken(paths.data(index))) return;
    const Path gone = name_taken(paths.data(index)) ? paths.journal(index) : paths.data(index);
    fail("{} had frames, but is gone; a series' files must stay until its verdict", gone.string());
}

}  // namespace

std::string frames_path(const SeriesHeader& header, size_t channel) {
    if (channel == 0) return "/entry/data/data";
    return "/entry/channels/" + safe_name(header.channels.at(channel).name);
}

h5::Node create_data_groups(const SeriesHeader& header) {
    h5::Node file = h5::create_in_memory();
    const h5::Node entry = file.group("entry", "NXentry");
    entry.group("data", "NXdata").attribute("signal", "data");
    if (header.channels.size() > 1) entry.group("channels", "NXcollection");
    return file;
}

void create_frames(const h5::Node& file, const SeriesHeader& header, size_t channel, PixelType type, Rows rows,
                   const h5::Id& properties) {
    file.dataset(frames_path(header, channel), h5::type_of(type),
                 h5::make_space({rows.count, header.height, header.width}), properties)
        .attribute("image_nr_low", static_cast<int64_t>(rows.first + 1))
        .attribute("image_nr_high", static_cast<int64_t>(rows.first + rows.count));
}

h5::Id no_data_properties(const SeriesHeader& header, PixelType type) {
    h5::Id properties = h5::make_properties(H5P_DATASET_CREATE);
    const int64_t no_data = PixelRange::of(type, header.limits).no_data;
    // The bits of a float's no-data value are the first of its little-endian bytes.
    const hid_t fill_type = is_float(type) ? H5T_NATIVE_FLOAT : H5T_NATIVE_INT64;
    h5::check(H5Pset_fill_value(properties, fill_type, &no_data), "set the fill value");
    return properties;
}

DataFile::DataFile(const SeriesPaths& paths, uint64_t index, size_t channels)
    : has_pixels_{channels > 0},
      data_path_{paths.data(index)},
      journal_path_{paths.journal(index)},
      access_{paths.access},
      data_end_{head_bytes(channels)} {}

void DataFile::open() {
    if (!data_ && has_pixels_)
        data_ = data_exists_ ? File::open_for_update(data_path_) : File::create(data_path_, access_);
    data_exists_ = true;
    if (!journal_)
        journal_ = journal_exists_ ? File::open_for_update(journal_path_) : File::create(journal_path_, access_);
    journal_exists_ = true;
}

void DataFile::release() {
    data_.reset();
    journal_.reset();
}

void DataFile::append(const Frame& frame, bool vetoed) {
    open();
    const auto add_to_journal = [&](const Bytes& entry) {
        journal_->write_at(journal_end_, entry);
        journal_end_ += entry.size();
    };
    if (journal_end_ == 0) add_to_journal(format_entry({frame.images.front().type, frame.images.front().encoding}));

    constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
    JournalFrame entry{.id = frame.id,
                       .start_time_s = frame.start_time_s.value_or(unknown),
                       .real_time_s = frame.real_time_s.value_or(unknown),
                       .user_data_json = frame.user_data_json,
                       .vetoed = vetoed,
                       .role = frame.role,
                       .angle_deg = frame.angle_deg,
                       .series_date = frame.series_date,
                       .stop_time_s = frame.stop_time_s,
                       .other_fields_json = frame.other_fields_json};
    uint64_t end = data_end_;
    const bool saves_pixels = has_pixels_ && !vetoed;
    for (const EncodedImage& image : std::span{frame.images}.first(saves_pixels ? frame.images.size() : 0)) {
        entry.checksums.push_back(write_and_sum(*data_, end, image.chunk.view));
        entry.chunks.push_back({end, image.chunk.size()});
        end += image.chunk.size();
    }
    add_to_journal(frame_entry(entry));
    data_end_ = end;
    ++frame_count_;
}

void seal_data_file(const SeriesRecord& record, const SeriesPaths& paths, uint64_t index, uint64_t rows,
                    const StoredFormat& format) {
    if (!record.has_data_files()) {
        if (name_taken(paths.journal(index))) flush(File::open_for_reading(paths.journal(index)));
        return;
    }
    const SeriesHeader& header = *record.header;
    Journal journal = read_journal(paths.journal(index));
    require_still_there(record, paths, index, journal);
    if (journal.sealed_rows == rows) return;
    const File data = open_for_sealing(paths.data(index), paths.access, journal);
    const File journal_file = name_taken(paths.journal(index)) ? File::open_for_update(paths.journal(index))
                                                               : File::create(paths.journal(index), paths.access);
    if (!journal.format) {
        const Bytes entry = format_entry(format);
        journal_file.write_at(0, entry);
        journal.valid_bytes = entry.size();
    }

    uint64_t end = std::max(data.size(), head_bytes(header.channels.size()));
    const auto add_to_file = [&](const Bytes& bytes) {
        data.write_at(end, bytes);
        return Extent{std::exchange(end, end + bytes.size()), bytes.size()};
    };
    std::vector<JournalFrame>& frames = journal.frames;
    std::erase_if(frames, [](const JournalFrame& frame) { return frame.vetoed; });
    for (const JournalFrame& frame : frames) {
        const bool belongs = frame.id - record.first_row(index) < rows && frame.chunks.size() == header.channels.size();
        if (!belongs || frame.chunks.back().offset + frame.chunks.back().size > data.size()) {
            fail("{} does not hold frame {}, which its journal lists", data.path().string(), frame.id);
        }
    }
    const Extent no_data = frames.size() < rows ? add_to_file(no_data_chunk(header, format)) : Extent{};

    Head head = build_head(header, record.first_row(index), rows, format);
    for (size_t channel = 0; channel < header.channels.size(); ++channel) {
        std::vector<Extent> chunks(rows, no_data);
        for (const JournalFrame& frame : frames) chunks.at(frame.id - record.first_row(index)) = frame.chunks[channel];
        const ChunkIndex chunk_index = build_chunk_index(chunks, end);
        add_to_file(chunk_index.nodes);
        set_address(head.image, head.index_slots[channel], chunk_index.root_address);
    }
    set_file_size(head.image, end);
    // A file that looks sealed must never have less in its journal, from which recovery would seal it again.
    flush(journal_file);
    data.write_at(0, head.image);
    flush(data);
    journal_file.write_at(journal.valid_bytes, sealed_entry(rows));
}

}  // namespace beambroker

#include "writer/assemble.hpp"

#include <cmath>
#include <map>

#include "core/error.hpp"
#include "hdf5/hdf5.hpp"
#include "writer/data_file.hpp"

namespace beambroker {
namespace {

std::map<size_t, h5::Id> select_rows(const h5::Dims& dims, const std::vector<std::optional<size_t>>& rank_of_row) {
    std::map<size_t, h5::Id> selections;
    for (size_t first = 0, end = 0; first < rank_of_row.size(); first = end) {
        const std::optional<size_t> rank = rank_of_row[first];
        while (end < rank_of_row.size() && rank_of_row[end] == rank) ++end;
        if (!rank) continue;
        const auto [selection, is_new] = selections.try_emplace(*rank);
        if (is_new) selection->second = h5::make_space(dims);
        const h5::Dims start{first, 0, 0};
        const h5::Dims once{1, 1, 1};
        const h5::Dims block{end - first, dims[1], dims[2]};
        h5::check(H5Sselect_hyperslab(selection->second, is_new ? H5S_SELECT_SET : H5S_SELECT_OR, start.data(), nullptr,
                                      once.data(), block.data()),
                  "select a rank's rows");
    }
    return selections;
}

Bytes build_joined_image(const SeriesRecord& record, const SeriesPaths& paths, uint64_t index,
                         const std::vector<std::optional<size_t>>& rank_of_row, const StoredFormat& format) {
    const SeriesHeader& header = *record.header;
    const h5::Lock lock;
    const h5::Node file = create_data_groups(header);
    const h5::Dims dims{rank_of_row.size(), header.height, header.width};
    const std::map<size_t, h5::Id> selections = select_rows(dims, rank_of_row);
    for (size_t channel = 0; channel < header.channels.size(); ++channel) {
        const h5::Id properties = no_data_properties(header, format.type);
        h5::check(H5Pset_obj_track_times(properties, false), "leave out the times");
        for (const auto& [rank, rows] : selections) {
            const Path part = paths.part(rank, record.ranks).data(index).filename();
            h5::check(H5Pset_virtual(properties, rows, part.c_str(), frames_path(header, channel).c_str(), rows),
                      "map a part");
        }
        create_frames(file, header, channel, format.type, {record.first_row(index), rank_of_row.size()}, properties);
    }
    return h5::image_of(file);
}

/// Writes a data file of a series that several ranks saved: a virtual dataset, in which each row is the same row of
/// one rank's part. The master then needs one mapping for the file, however its frames were dealt.
/// One that is already as it should be is left alone.
void write_joined_file(const SeriesRecord& record, const SeriesPaths& paths, uint64_t index,
                       const std::vector<std::optional<size_t>>& rank_of_row, const StoredFormat& format) {
    const Bytes image = build_joined_image(record, paths, index, rank_of_row, format);
    const Path path = paths.data(index);
    if (name_taken(path)) {
        constexpr size_t room_for_lost_parts = 1 << 24;
        const Bytes before = File::open_for_reading(path).read_at(0, image.size() + room_for_lost_parts);
        if (before == image) return;
        // It is this series' only if it names one of its parts.
        const std::string first = paths.part(0, record.ranks).data(index).filename();
        if (text_of(before).find(first.substr(0, first.rfind('0'))) == std::string_view::npos) {
            fail("cannot write {}: it exists, and is not this series'", path.string());
        }
    }
    replace_file(path, image, paths.access);
}

void note_frames(StoredSeries& stored, const Journal& journal) {
    FrameFields& fields = stored.fields;
    fields.user_data_bytes += journal.user_data_bytes;
    fields.other_fields_bytes += journal.other_fields_bytes;
    for (const JournalFrame& frame : journal.frames) {
        stored.frames.insert(frame.id);
        if (frame.vetoed) stored.vetoed.insert(frame.id);
        fields.start_time |= !std::isnan(frame.start_time_s);
        fields.stop_time |= frame.stop_time_s.has_value();
        fields.real_time |= !std::isnan(frame.real_time_s);
        fields.role |= frame.role.has_value();
        fields.angle |= frame.angle_deg.has_value();
        fields.least_start_time_s = std::fmin(fields.least_start_time_s, frame.start_time_s);
        if (frame.series_date)
            fields.series_date = std::min(*frame.series_date, fields.series_date.value_or(Date::max()));
    }
}

/// The format and the rows, by the last file that has frames.
void find_extent(const SeriesRecord& record, const SeriesPaths& paths, uint64_t file_count, StoredSeries& stored) {
    bool found = false;
    for (uint64_t index = file_count; !found && index-- > 0;) {
        for (size_t rank = 0; rank < record.ranks; ++rank) {
            const Journal last = read_journal(paths.part(rank, record.ranks).journal(index));
            if (!last.format) continue;
            if (!found) stored.format = *last.format;
            if (last.sealed_rows) stored.rows = std::max(stored.rows, record.first_row(index) + *last.sealed_rows);
            for (const JournalFrame& frame : last.frames) stored.rows = std::max(stored.rows, frame.id + 1);
            found = found || !last.frames.empty();
        }
    }
}

}  // namespace

SealedFile assemble_file(const SeriesRecord& record, const SeriesPaths& paths, uint64_t index, uint64_t rows,
                         const StoredFormat& format) {
    SealedFile file;
    const auto succeeds = [&](const auto& work) {
        try {
            work();
            return true;
        } catch (const Error& error) {
            if (file.error.empty()) file.error = error.what();
            if (dynamic_cast<const FlushFailure*>(&error) != nullptr) file.flush_failure = error.what();
            return false;
        }
    };
    std::vector<std::optional<size_t>> rank_of_row(record.ranks > 1 ? rows : 0);
    for (size_t rank = 0; rank < record.ranks; ++rank) {
        const SeriesPaths part = paths.part(rank, record.ranks);
        if (rank > 0 && !record.had_frames(index, rank) && !name_taken(part.journal(index))) continue;
        file.readable |= succeeds([&] {
            seal_data_file(record, part, index, rows, format);
            if (rank == 0) std::ranges::fill(rank_of_row, 0);
            for (const JournalFrame& frame : file.journals.emplace_back(read_journal(part.journal(index))).frames) {
                const uint64_t row = frame.id - record.first_row(index);
                if (row < rank_of_row.size()) rank_of_row[row] = rank;
            }
        });
    }
    if (record.ranks > 1 && file.readable && record.has_data_files()) {
        file.readable = succeeds([&] { write_joined_file(record, paths, index, rank_of_row, format); });
    }
    if (!file.readable) file.journals.clear();
    return file;
}

StoredSeries assemble_series(const SeriesRecord& record, const SeriesPaths& paths, uint64_t file_count,
                             uint64_t least_rows) {
    StoredSeries stored{.rows = least_rows};
    stored.format.type = record.header->pixel_type.value_or(stored.format.type);
    find_extent(record, paths, file_count, stored);
    stored.file_sealed.resize(record.files_for(stored.rows));
    for (uint64_t index = 0; index < stored.file_sealed.size(); ++index) {
        const SealedFile file = assemble_file(record, paths, index, record.rows_in(index, stored.rows), stored.format);
        for (const Journal& journal : file.journals) note_frames(stored, journal);
        stored.file_sealed[index] = file.readable;
        if (!file.error.empty()) stored.faulty_files.insert(index);
        if (stored.error.empty()) stored.error = file.error;
        if (!file.flush_failure.empty()) stored.flush_failure = file.flush_failure;
    }
    return stored;
}

void for_each_frame(const SeriesRecord& record, const SeriesPaths& paths, const StoredSeries& stored, uint64_t index,
                    const std::function<void(JournalFrame&)>& visit) {
    if (index >= stored.file_sealed.size() || !stored.file_sealed[index]) return;
    for (size_t rank = 0; rank < record.ranks; ++rank) {
        scan_journal(paths.part(rank, record.ranks).journal(index), [&](JournalFrame& frame) {
            const bool belongs = frame.id - record.first_row(index) < record.rows_in(index, stored.rows);
            if (belongs && stored.frames.contains(frame.id)) visit(frame);
        });
    }
}

void remove_journals(const SeriesPaths& paths, uint64_t file_count, size_t ranks) {
    // The record goes first: recovery with only some of the journals would take the other files for lost.
    std::error_code error;
    std::filesystem::remove(paths.record(), error);
    if (error) return;
    try_remove(paths.results_journal());
    for (size_t rank = 0; rank < ranks; ++rank) {
        const SeriesPaths part = paths.part(rank, ranks);
        for (uint64_t index = 0; index < file_count; ++index) try_remove(part.journal(index));
        if (rank > 0) try_remove(part.lock());
    }
}

}  // namespace beambroker

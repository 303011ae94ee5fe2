#include "writer/assemble.hpp"

#include <cmath>

#include "core/error.hpp"
#include "writer/data_file.hpp"

namespace beambroker {
namespace {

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
    if (record.ranks > 1 && file.readable) {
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
    for (size_t rank = 0; rank < ranks; ++rank) {
        const SeriesPaths part = paths.part(rank, ranks);
        for (uint64_t index = 0; index < file_count; ++index) try_remove(part.journal(index));
        if (rank > 0) try_remove(part.lock());
    }
}

}  // namespace beambroker

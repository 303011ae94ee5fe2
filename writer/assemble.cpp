#include "writer/assemble.hpp"

#include <cmath>
#include <limits>

#include "core/error.hpp"
#include "writer/data_file.hpp"

namespace beambroker {
namespace {

void note_value(std::vector<double>& values, uint64_t rows, uint64_t row, double value) {
    if (std::isnan(value)) return;
    values.resize(rows, std::numeric_limits<double>::quiet_NaN());
    values.at(row) = value;
}

void note_frame(StoredSeries& stored, JournalFrame& frame) {
    stored.frames.insert(frame.id);
    if (frame.vetoed) stored.vetoed.insert(frame.id);
    note_value(stored.start_time_s, stored.rows, frame.id, frame.start_time_s);
    note_value(stored.real_time_s, stored.rows, frame.id, frame.real_time_s);
    if (frame.angle_deg) note_value(stored.angles_deg, stored.rows, frame.id, *frame.angle_deg);
    if (frame.role) {
        stored.roles.resize(stored.rows);
        stored.roles.at(frame.id) = frame.role;
    }
    if (frame.user_data_json.empty()) return;
    stored.user_data_json.resize(stored.rows);
    stored.user_data_json.at(frame.id) = std::move(frame.user_data_json);
}

void count_from_the_first(std::vector<double>& times_s) {
    double first_s = std::numeric_limits<double>::infinity();
    for (const double time_s : times_s) first_s = std::fmin(first_s, time_s);
    for (double& time_s : times_s) time_s -= first_s;
}

}  // namespace

StoredSeries assemble_series(const SeriesRecord& record, const SeriesPaths& paths, uint64_t file_count,
                             uint64_t least_rows) {
    StoredSeries stored{.rows = least_rows};
    stored.format.type = record.header->pixel_type.value_or(stored.format.type);
    for (uint64_t index = file_count; index-- > 0;) {
        const Journal last = read_journal(paths.journal(index));
        if (!last.format) continue;
        stored.format = *last.format;
        if (last.sealed_rows) stored.rows = std::max(stored.rows, record.first_row(index) + *last.sealed_rows);
        for (const JournalFrame& frame : last.frames) stored.rows = std::max(stored.rows, frame.id + 1);
        if (!last.frames.empty()) break;
    }

    stored.file_sealed.resize(record.files_for(stored.rows));
    for (uint64_t index = 0; index < stored.file_sealed.size(); ++index) {
        try {
            seal_data_file(record, paths, index, record.rows_in(index, stored.rows), stored.format);
            for (JournalFrame& frame : read_journal(paths.journal(index)).frames) note_frame(stored, frame);
            stored.file_sealed[index] = true;
        } catch (const Error& error) {
            if (stored.error.empty()) stored.error = error.what();
            if (dynamic_cast<const FlushFailure*>(&error) != nullptr) stored.flush_failure = error.what();
        }
    }
    if (record.header->clock_has_offset) count_from_the_first(stored.start_time_s);
    return stored;
}

void remove_journals(const SeriesPaths& paths, uint64_t file_count) {
    // The record goes first: recovery with only some of the journals would take the other files for lost.
    std::error_code error;
    std::filesystem::remove(paths.record(), error);
    if (error) return;
    for (uint64_t index = 0; index < file_count; ++index) std::filesystem::remove(paths.journal(index), error);
}

}  // namespace beambroker

#include "writer/recover.hpp"

#include <algorithm>
#include <map>

#include <unistd.h>

#include "core/error.hpp"
#include "core/identity.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "hdf5/hdf5.hpp"
#include "writer/heartbeat.hpp"
#include "writer/master.hpp"

namespace beambroker {
namespace {

constexpr const char* rebuilt_without_results = "rebuilt from its journals, without results";
constexpr const char* rebuilt_with_new_results =
    "rebuilt from its journals, and analysed again with the settings of its start";

/// What stands between `prefix` and `suffix` in the names of the directory's files.
std::vector<std::string> find_names(const Path& directory, std::string_view prefix, std::string_view suffix) {
    std::error_code error;
    const std::filesystem::directory_iterator entries{directory, error};
    if (error) fail("cannot list {}: {}", directory.string(), error.message());
    std::vector<std::string> found;
    for (const auto& entry : entries) {
        const std::string name = entry.path().filename();
        if (name.size() > prefix.size() + suffix.size() && name.starts_with(prefix) && name.ends_with(suffix)) {
            found.push_back(name.substr(prefix.size(), name.size() - prefix.size() - suffix.size()));
        }
    }
    std::ranges::sort(found);
    return found;
}

uint64_t count_data_files(const SeriesPaths& paths) {
    double count = 0;
    for (const std::string& number : find_names(paths.directory, paths.name + "_data_", ".journal")) {
        count = std::max(count, parse_number(number).value_or(0));
    }
    for (const std::string& middle : find_names(paths.directory, paths.name + "_part_", ".journal")) {
        const size_t end = middle.find("_rank");
        if (end != std::string::npos && parse_number(middle.substr(end + 5))) {
            count = std::max(count, parse_number(middle.substr(0, end)).value_or(0));
        }
    }
    return static_cast<uint64_t>(std::min(count, double{max_frames_per_series}));
}

/// Without checksums, all that can be asked of a file that was still open is that its chunks decode.
bool holds_frame(const File& data, const JournalFrame& frame, const ChunkFormat& format, bool sealed) {
    if (frame.chunks.empty()) return frame.vetoed;
    const uint64_t size = data.size();
    for (size_t channel = 0; channel < frame.chunks.size(); ++channel) {
        const Extent& chunk = frame.chunks[channel];
        if (chunk.offset > size || chunk.size > size - chunk.offset) return false;
        if (!frame.checksums.empty()) {
            if (checksum_of(data.read_at(chunk.offset, chunk.size)) != frame.checksums[channel]) return false;
        } else if (!sealed) {
            try {
                decode_chunk(data.read_at(chunk.offset, chunk.size), format);
            } catch (const CorruptChunk&) {
                return false;
            }
        }
    }
    return true;
}

/// After a power cut, a journal can list frames that did not all reach the disk: they lie past the file's end, or have
/// zeros in them. They are taken out of it, and added to `dropped`. The journal as it was is kept, in case they were
/// merely damaged. So is one that is damaged itself, which the result tells.
bool drop_frames_that_are_not_there(const SeriesHeader& header, const SeriesPaths& paths, uint64_t index,
                                    RangeSet& dropped) {
    const Journal journal = read_journal(paths.journal(index));
    if (journal.frames.empty() || !journal.format || !name_taken(paths.data(index))) return false;
    const size_t pixel_bytes = bytes_per_pixel(journal.format->type);
    const ChunkFormat format{journal.format->encoding, pixel_bytes, header.pixel_count() * pixel_bytes};
    const File data = File::open_for_reading(paths.data(index));
    const uint64_t dropped_before = dropped.size();
    for (const JournalFrame& frame : journal.frames) {
        if (!holds_frame(data, frame, format, journal.sealed_rows.has_value())) dropped.insert(frame.id);
    }
    if (dropped.size() == dropped_before && journal.damaged_bytes == 0) return false;
    const auto fill_with_copy = [&](const File& file) {
        constexpr size_t piece_bytes = 1 << 20;
        const File whole = File::open_for_reading(paths.journal(index));
        for (uint64_t at = 0; at < whole.size(); at += piece_bytes) file.write_at(at, whole.read_at(at, piece_bytes));
    };
    const auto fill_with_the_rest = [&](const File& file) {
        uint64_t end = 0;
        const auto add = [&](const Bytes& entry) { file.write_at(std::exchange(end, end + entry.size()), entry); };
        add(format_entry(*journal.format));
        scan_journal(paths.journal(index), [&](const JournalFrame& frame) {
            if (!dropped.contains(frame.id)) add(frame_entry(frame));
        });
    };
    const Path original = paths.journal(index) += ".damaged";
    if (!name_taken(original)) replace_file(original, fill_with_copy, paths.access);
    if (dropped.size() > dropped_before) replace_file(paths.journal(index), fill_with_the_rest, paths.access);
    return journal.damaged_bytes > 0;
}

/// Of the records in and below a directory, those that are empty or those that are not. Links are not followed.
std::vector<SeriesPaths> find_records(const Path& directory, bool empty, const std::stop_token& stop) {
    constexpr std::string_view suffix = SeriesPaths::record_suffix;
    std::vector<SeriesPaths> found;
    for (std::vector<Path> folders{directory}; !folders.empty() && !stop.stop_requested();) {
        const Path folder = std::move(folders.back());
        folders.pop_back();
        std::error_code error;
        std::filesystem::directory_iterator entry{folder, error};
        if (error && folder == directory) fail("cannot list {}: {}", directory.string(), error.message());
        for (; !error && entry != end(entry) && !stop.stop_requested(); entry.increment(error)) {
            std::error_code gone;
            const std::string name = entry->path().filename();
            if (entry->is_symlink(gone)) continue;
            if (entry->is_directory(gone) && !name.starts_with('.')) folders.push_back(entry->path());
            if (!name.ends_with(suffix) || (entry->file_size(gone) == 0) != empty || gone) continue;
            found.push_back({folder, name.substr(0, name.size() - suffix.size())});
        }
    }
    std::ranges::sort(found, {}, &SeriesPaths::record);
    return found;
}

bool is_being_written_or_finished(const SeriesPaths& paths) {
    try {
        const File record = File::open_for_update(paths.record());
        return record.try_lock() == File::Lock::held_by_another || !record.has_name();
    } catch (const Error&) {
        return !name_taken(paths.record());  // otherwise, recovery names the fault
    }
}

/// A lock that is free proves nothing of another host, since a file system can be mounted to keep its locks local.
void require_writers_gone(const SeriesPaths& paths, const SeriesRecord& record) {
    std::map<Path, std::string> hosts{{paths.record(), record.host}};
    for (size_t rank = 1; rank < record.ranks; ++rank) {
        const Path path = paths.part(rank, record.ranks).lock();
        if (!name_taken(path)) continue;
        const File lock = File::open_for_update(path);
        if (lock.try_lock() == File::Lock::held_by_another) {
            fail("{} is still being written by rank {}; end the job first", paths.master().string(), rank);
        }
        hosts[path] = text_of(lock.read_to_end());
    }
    std::vector<Path> elsewhere;
    for (const auto& [path, host] : hosts) {
        if (!host.empty() && host != host_name()) elsewhere.push_back(path);
    }
    if (const std::optional<Path> beating = Heartbeat::listen_to(elsewhere)) {
        fail("{} is still being written on {}", paths.master().string(), printable(hosts.at(*beating)));
    }
}

/// What HDF5 had open when its program died is of no use, and its room may be needed.
void remove_unreadable_results(const SeriesPaths& paths) {
    if (!name_taken(paths.results()) || ::access(paths.results().c_str(), R_OK) != 0) return;
    try {
        const h5::Lock lock;
        const h5::Id file{H5Fopen(paths.results().c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "open the file"};
        const h5::Id outcomes{H5Dopen2(file, "/entry/image/outcome", H5P_DEFAULT), "open the outcomes"};
    } catch (const Error&) {
        try_remove(paths.results());
    }
}

/// A full disk lets files be created that it has no room for a byte of, and a rank can die before its first.
void remove_empty_files(const SeriesPaths& paths, uint64_t file_count) {
    for (uint64_t index = 0; index < file_count; ++index) {
        std::error_code ignored;
        if (std::filesystem::file_size(paths.data(index), ignored) == 0) try_remove(paths.data(index));
    }
}

std::vector<Range> partial_frames(const SeriesRecord& record, const SeriesPaths& paths, const StoredSeries& stored) {
    if (record.header->values == PixelValues::counts) return {};
    RangeSet partial;
    for (uint64_t index = 0; index < stored.file_sealed.size(); ++index) {
        for_each_frame(record, paths, stored, index, [&](const JournalFrame& frame) {
            if (jungfrau::FrameNotes::in(frame.user_data_json).partial) partial.insert(frame.id);
        });
    }
    return partial.ranges();
}

}  // namespace

std::vector<SeriesPaths> find_unfinished_series(const Path& directory, const std::stop_token& stop) {
    std::vector<SeriesPaths> unfinished = find_records(directory, false, stop);
    std::erase_if(unfinished, is_being_written_or_finished);
    return unfinished;
}

std::vector<Path> find_recovery_files(const Path& directory) {
    std::vector<Path> files;
    for (const std::string& time : find_names(directory, "recovery_", ".cbor")) {
        const Path file = directory / fmt::format("recovery_{}.cbor", time);
        std::error_code unknown;
        const bool has_messages = std::filesystem::file_size(file, unknown) > 0 && !unknown;
        if (has_messages && time.find_first_not_of("0123456789TZ_") == std::string::npos) files.push_back(file);
    }
    return files;
}

void remove_stale_reservations(const Path& directory) {
    for (const SeriesPaths& paths : find_records(directory, true, {})) {
        try {
            const File record = File::open_for_update(paths.record());
            if (record.try_lock() == File::Lock::taken && record.has_name() && record.size() == 0) {
                remove_journals(paths, 0);
            }
        } catch (const Error& error) {
            log::debug("{}", error.what());  // it is gone, or another user's
        }
    }
}

std::optional<SeriesReport> recover_series(SeriesPaths paths, bool nobody_writes, const RemakeResults& remake) {
    const File record_file = File::open_for_update(paths.record());
    const File::Lock lock = record_file.try_lock();
    if (lock == File::Lock::held_by_another) fail("{} is still being written", paths.master().string());
    if (lock == File::Lock::unsupported && !nobody_writes) {
        fail("{} may still be being written, for its file system has no locks; if it is not, add --force",
             paths.master().string());
    }
    if (!record_file.has_name()) return std::nullopt;
    const uint64_t file_count = count_data_files(paths);
    if (file_count == 0 && !name_taken(paths.master())) {
        remove_journals(paths, 0);
        return std::nullopt;
    }
    const Bytes bytes = record_file.read_to_end();
    const SeriesRecord record = with_context(paths.record().string(), [&] { return decode_record(bytes); });
    const SeriesHeader& header = *record.header;
    paths.access = record.access;
    require_writers_gone(paths, record);
    if (record.result_groups.empty()) remove_unreadable_results(paths);
    RangeSet dropped;
    bool journal_damaged = false;
    for (size_t rank = 0; rank < record.ranks; ++rank) {
        for (uint64_t index = 0; index < file_count; ++index) {
            journal_damaged |= drop_frames_that_are_not_there(header, paths.part(rank, record.ranks), index, dropped);
        }
    }
    const StoredSeries stored = assemble_series(record, paths, file_count, 0);

    const uint64_t written = record.has_data_files() ? stored.with_pixels() : 0;
    SeriesReport report{.key = header.key,
                        .expected = header.frame_count,
                        .received = stored.frames.size(),
                        .written = written,
                        .flushed = written,
                        .analysed = record.analysed,
                        .missing = unite(stored.frames.gaps(header.frame_count.value_or(stored.rows)), record.unusable),
                        .unusable = record.unusable,
                        .master_file = paths.master(),
                        .error = stored.error,
                        .warnings = header.warnings};
    report.partial = partial_frames(record, paths, stored);
    if (stored.vetoed.size() > 0) report.veto = VetoReport{.dropped = stored.vetoed.size()};
    report.warnings.emplace_back(record.result_groups.empty() ? rebuilt_without_results : "rebuilt from its journals");
    if (dropped.size() > 0) {
        report.warnings.push_back(
            fmt::format("frames {} were journalled, but the data files do not hold them whole; the "
                        "journals as they were are kept as *.damaged",
                        format_ranges(dropped.ranges())));
    }
    if (journal_damaged) {
        report.warnings.emplace_back(
            "a journal is damaged, and is kept as *.damaged; the frames that it no longer lists count as missing, but "
            "a data file that was closed still has them");
    }
    if (report.error.empty() && !record.flush_failure.empty()) {
        report.error = record.flush_failure + "; the disk may not hold all that was written, so check the frames";
    }
    const auto conclude = [&](const std::vector<std::string>& result_groups) {
        const bool whole = header.frame_count && report.missing.empty() && report.partial.empty();
        report.verdict = !report.error.empty() ? Verdict::failed : whole ? Verdict::complete : Verdict::incomplete;
        write_master(record, paths, stored, result_groups, report);
    };
    conclude(record.result_groups);
    if (remake && stored.error.empty() && !name_taken(paths.results())) {
        const std::vector<std::string> result_groups = remake(record, paths, stored, report);
        if (!result_groups.empty())
            std::ranges::replace(report.warnings, rebuilt_without_results, rebuilt_with_new_results);
        conclude(result_groups);
    }
    if (!stored.error.empty()) return report;
    for (size_t rank = 0; rank < record.ranks; ++rank) remove_empty_files(paths.part(rank, record.ranks), file_count);
    remove_journals(paths, std::max<uint64_t>(file_count, stored.file_sealed.size()), record.ranks);
    return report;
}

}  // namespace beambroker

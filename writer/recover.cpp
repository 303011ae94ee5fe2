#include "writer/recover.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "writer/master.hpp"

namespace beambroker {
namespace {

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
    return static_cast<uint64_t>(std::min(count, double{max_frames_per_series}));
}

/// After a power cut, a journal can list frames that never reached the disk.
void drop_frames_past_the_end(const SeriesPaths& paths, uint64_t index) {
    std::error_code absent;
    const uint64_t size = std::filesystem::file_size(paths.data(index), absent);
    for (const JournalFrame& frame : read_journal(paths.journal(index)).frames) {
        if (!absent && !frame.chunks.empty() && frame.chunks.back().offset + frame.chunks.back().size <= size) continue;
        File::open_for_update(paths.journal(index)).truncate(frame.entry_offset);
        return;
    }
}

}  // namespace

std::vector<SeriesPaths> find_unfinished_series(const Path& directory) {
    std::vector<SeriesPaths> unfinished;
    for (const std::string& name : find_names(directory, "", SeriesPaths::record_suffix)) {
        const SeriesPaths paths{directory, name};
        if (File::open_for_update(paths.record()).try_lock()) unfinished.push_back(paths);
    }
    return unfinished;
}

std::optional<SeriesReport> recover_series(const SeriesPaths& paths) {
    const File record_file = File::open_for_update(paths.record());
    if (!record_file.try_lock()) fail("{} is still being written", paths.master().string());
    const uint64_t file_count = count_data_files(paths);
    if (file_count == 0 && !name_taken(paths.master())) {
        remove_journals(paths, 0);
        return std::nullopt;
    }
    const Bytes bytes = record_file.read_to_end();
    const SeriesRecord record = with_context(paths.record().string(), [&] { return decode_record(bytes); });
    const SeriesHeader& header = *record.header;
    for (uint64_t index = 0; index < file_count; ++index) drop_frames_past_the_end(paths, index);
    const StoredSeries stored = assemble_series(record, paths, file_count, 0);

    SeriesReport report{.key = header.key,
                        .expected = header.frame_count,
                        .received = stored.frames.size(),
                        .written = stored.frames.size(),
                        .analysed = record.analysed,
                        .missing = unite(stored.frames.gaps(header.frame_count.value_or(stored.rows)), record.unusable),
                        .unusable = record.unusable,
                        .master_file = paths.master(),
                        .error = stored.error,
                        .warnings = header.warnings};
    report.warnings.emplace_back(record.result_groups.empty() ? "rebuilt from its journals, without results"
                                                              : "rebuilt from its journals");
    const bool whole = header.frame_count && report.missing.empty();
    report.verdict = whole ? Verdict::complete : Verdict::incomplete;
    if (!report.error.empty()) report.verdict = Verdict::failed;
    write_master(record, paths, stored, record.result_groups, report);
    for (uint64_t index = stored.file_sealed.size(); index < file_count; ++index) {
        // A full disk lets files be created that it has no room for a byte of.
        std::error_code ignored;
        if (std::filesystem::file_size(paths.data(index), ignored) == 0)
            std::filesystem::remove(paths.data(index), ignored);
    }
    if (report.error.empty()) remove_journals(paths, std::max<uint64_t>(file_count, stored.file_sealed.size()));
    return report;
}

}  // namespace beambroker

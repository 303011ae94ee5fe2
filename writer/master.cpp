#include "writer/master.hpp"

#include <algorithm>

#include "core/expendable_files.hpp"
#include "core/identity.hpp"
#include "core/text.hpp"
#include "hdf5/hdf5.hpp"
#include "writer/data_file.hpp"
#include "writer/master_parts.hpp"

namespace beambroker {
namespace {

/// All rows of one channel as one virtual dataset. Its sources are named relative to the master, so that the files
/// can be moved together.
void write_virtual_frames(const h5::Node& file, const SeriesRecord& record, const SeriesPaths& paths,
                          const StoredSeries& stored, size_t channel) {
    const SeriesHeader& header = *record.header;
    const std::string path = frames_path(header, channel);
    const h5::Dims dims{stored.rows, header.height, header.width};
    const h5::Id properties = no_data_properties(header, stored.format.type);
    h5::check(H5Pset_layout(properties, stored.rows == 0 ? H5D_CONTIGUOUS : H5D_VIRTUAL), "set the layout");
    if (header.links) map_linked_frames(properties, header, paths, stored.rows, channel);
    for (uint64_t index = 0; index < stored.file_sealed.size() && !header.links; ++index) {
        if (!stored.file_sealed[index]) continue;
        const h5::Dims part{record.rows_in(index, stored.rows), header.height, header.width};
        h5::check(H5Pset_virtual(properties, h5::select(h5::make_space(dims), {record.first_row(index), 0, 0}, part),
                                 paths.data(index).filename().c_str(), path.c_str(), h5::make_space(part)),
                  "map a data file");
    }
    file.dataset(path, h5::type_of(stored.format.type), h5::make_space(dims), properties)
        .attribute("channel", valid_utf8(header.channels[channel].name));
}

void write_frames(const h5::Node& entry, const SeriesRecord& record, const SeriesPaths& paths,
                  const StoredSeries& stored) {
    const h5::Node data = entry.group("data", "NXdata");
    data.attribute("signal", "data");
    if (record.header->channels.size() > 1) entry.group("channels", "NXcollection");
    for (size_t channel = 0; channel < record.header->channels.size(); ++channel) {
        write_virtual_frames(entry, record, paths, stored, channel);
    }
    // For readers that cannot follow a virtual dataset, or that decode chunks themselves.
    if (const auto& links = record.header->links) return link_data_files(data, *links, paths);
    for (uint64_t index = 0; index < stored.file_sealed.size(); ++index) {
        if (!stored.file_sealed[index]) continue;
        data.link_to_file(SeriesPaths::data_link(index), paths.data(index).filename(), "/entry/data/data");
    }
}

void write_ranges(const h5::Node& group, const char* name, const std::vector<Range>& ranges) {
    std::vector<uint64_t> ends;
    for (const Range& range : ranges) ends.insert(ends.end(), {range.first, range.last});
    group.array(name, ends, {ranges.size(), 2});
}

void write_account(const h5::Node& entry, const SeriesRecord& record, const StoredSeries& stored,
                   const SeriesReport& report) {
    const SeriesHeader& header = *record.header;
    const h5::Node group = entry.group("beambroker", "NXcollection");
    group.text("version", program_version());
    group.scalar("layout_version", layout_version);
    if (record.ranks > 1) group.scalar("ranks", uint64_t{record.ranks});
    group.text("settings", record.settings_json);
    if (!record.named_files_json.empty()) group.text("named_files", record.named_files_json);
    group.scalar("series_id", header.key.id);
    group.text("series_unique_id", header.key.unique_id);
    if (!header.user_data_json.empty()) group.text("user_data", header.user_data_json);
    if (!header.metadata_json.empty()) group.text("metadata", header.metadata_json);
    if (header.links) {
        std::vector<std::string> inputs(header.links->inputs.size());
        std::ranges::transform(header.links->inputs, inputs.begin(), valid_utf8);
        group.texts("frames_from", inputs);
    }
    if (!report.run_id.empty()) group.text("run_id", report.run_id);
    if (!header.other_fields_json.empty()) group.text("other_start_fields", header.other_fields_json);
    if (!header.other_end_fields_json.empty()) group.text("other_end_fields", header.other_end_fields_json);
    if (header.arm_date) group.text("arm_date", format_date(*header.arm_date));
    if (report.expected) group.scalar("expected", *report.expected);
    std::vector<std::string> warnings(report.warnings.size());
    std::ranges::transform(report.warnings, warnings.begin(), valid_utf8);
    group.texts("warnings", warnings);
    write_ranges(group, "missing", report.missing);
    write_ranges(group, "unusable", report.unusable);
    if (!report.partial.empty()) write_ranges(group, "partial", report.partial);
    if (report.veto) write_ranges(group, "vetoed", stored.vetoed.ranges());
    if (!report.verdict) return;
    group.text("verdict", name_of(*report.verdict));
    group.scalar("received", report.received);
    group.scalar("written", report.written);
    group.scalar("analysed", report.analysed);
    group.scalar("duplicates", report.duplicates);
    if (report.aborted) group.scalar("aborted", int8_t{1});
    if (report.detector_dropped) group.scalar("detector_dropped", *report.detector_dropped);
    if (!report.error.empty()) group.text("error", report.error);
}

void write_times(const h5::Node& entry, const SeriesHeader& header, const StoredSeries& stored) {
    constexpr double longest_s = 1e9;
    const Date start = stored.fields.series_date.value_or(header.start_date);
    const auto after = [&](uint64_t frames) {
        const double seconds = std::min(header.frame_time_s.value_or(0) * static_cast<double>(frames), longest_s);
        return format_date(start + std::chrono::duration_cast<Date::duration>(from_seconds(seconds)));
    };
    entry.text("start_time", after(0));
    entry.text("end_time_estimated", after(stored.rows > 0 ? stored.rows : header.frame_count.value_or(0)));
}

/// All but what has a value for each row.
h5::Node begin_master(const SeriesRecord& record, const SeriesPaths& paths, const StoredSeries& stored,
                      const std::vector<std::string>& result_groups, const SeriesReport& report) {
    const h5::Lock lock;
    h5::Node file = h5::create_in_memory();
    file.attribute("default", "entry").attribute("creator", "beambroker");
    const h5::Node entry = file.group("entry", "NXentry");
    entry.attribute("default", "data");
    // Programs that know NXmx would take raw words for counts.
    if (record.header->values != PixelValues::raw_words)
        entry.text("definition", is_tomography(*record.header, stored) ? "NXtomo" : "NXmx");
    entry.text("program_name", "beambroker").attribute("version", program_version());
    write_times(entry, *record.header, stored);
    write_frames(entry, record, paths, stored);
    write_experiment(entry, *record.header, stored);
    write_account(entry, record, stored, report);
    for (const std::string& group : result_groups) {
        entry.link_to_file(group, paths.results().filename(), "/entry/" + group);
    }
    return file;
}

/// In memory a master is held twice over.
bool rows_fit_in_memory(const StoredSeries& stored) {
    constexpr uint64_t most_bytes = 8'000'000;
    constexpr uint64_t bytes_per_row = 128;
    return stored.rows * bytes_per_row + stored.fields.user_data_bytes + stored.fields.other_fields_bytes <= most_bytes;
}

void put_master_in_place(const SeriesRecord& record, const SeriesPaths& paths, const StoredSeries& stored,
                         const std::vector<std::string>& result_groups, const SeriesReport& report) {
    const SeriesHeader& header = *record.header;
    const auto write_rows = [&](const h5::Node& file) {
        write_frame_fields(file, record, paths, stored);
        write_goniometer(file, header, stored.rows);
        if (is_tomography(header, stored)) write_tomography(file, record, paths, stored, report);
    };
    Bytes image;
    {
        const h5::Node file = begin_master(record, paths, stored, result_groups, report);
        if (rows_fit_in_memory(stored)) write_rows(file);
        const h5::Lock lock;
        image = h5::image_of(file);
    }
    const auto fill = [&](const File& file) {
        if (stored.rows == 0) return file.write_at(0, image);
        write_with_mask(file, std::move(image), header);
        if (!rows_fit_in_memory(stored)) h5::extend_on_disk(file.path(), write_rows);
    };
    replace_file(paths.master(), fill, paths.access);
}

}  // namespace

void write_master(const SeriesRecord& record, const SeriesPaths& paths, const StoredSeries& stored,
                  const std::vector<std::string>& result_groups, const SeriesReport& report) {
    const SeriesHeader& header = *record.header;
    try {
        put_master_in_place(record, paths, stored, result_groups, report);
    } catch (const Error& error) {
        // HDF5's own writes do not make room for themselves, as a File's do.
        if (!is_lack_of_space(error) || rows_fit_in_memory(stored)) throw;
        ExpendableFiles::remove_all();
        put_master_in_place(record, paths, stored, result_groups, report);
    }
    if (stored.rows == 0) return;
    if (is_tomography(header, stored) || is_float(stored.format.type)) return;
    if (header.values == PixelValues::raw_words || !header.geometry.distortion.empty()) return;
    // One that is there already is this series' own, and somebody may have refined it since.
    if (header.geometry.defect() || name_taken(paths.geometry())) return;
    replace_file(paths.geometry(), bytes_of(crystfel_geometry(header, stored.format.type)), paths.access);
}

}  // namespace beambroker

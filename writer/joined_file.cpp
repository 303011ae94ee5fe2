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

Bytes build_image(const SeriesRecord& record, const SeriesPaths& paths, uint64_t index,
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

}  // namespace

void write_joined_file(const SeriesRecord& record, const SeriesPaths& paths, uint64_t index,
                       const std::vector<std::optional<size_t>>& rank_of_row, const StoredFormat& format) {
    const Bytes image = build_image(record, paths, index, rank_of_row, format);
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

}  // namespace beambroker

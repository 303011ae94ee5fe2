#include "writer/frame_reader.hpp"

#include "core/error.hpp"

namespace beambroker {

FrameReader::FrameReader(SeriesRecord record, SeriesPaths paths)
    : record_{std::move(record)}, paths_{std::move(paths)} {}

const JournalFrame* FrameReader::find(uint64_t id) {
    const uint64_t index = id / record_.frames_per_file;
    if (index != listing_.index) listing_ = {.index = index};
    if (!listing_.places.contains(id)) {
        std::error_code absent;
        const uint64_t size = std::filesystem::file_size(paths_.journal(index), absent);
        if (absent || size == listing_.journal.valid_bytes) return nullptr;
        listing_.journal = read_journal(paths_.journal(index));
        listing_.places.clear();
        for (size_t place = 0; place < listing_.journal.frames.size(); ++place) {
            listing_.places[listing_.journal.frames[place].id] = place;
        }
    }
    const auto found = listing_.places.find(id);
    return found == listing_.places.end() ? nullptr : &listing_.journal.frames[found->second];
}

std::optional<Frame> FrameReader::read(uint64_t id) {
    const JournalFrame* entry = find(id);
    if (entry == nullptr || entry->vetoed) return std::nullopt;
    const std::optional<StoredFormat>& format = listing_.journal.format;
    if (!format || entry->chunks.empty()) {
        fail("{} does not say how frame {} is stored", paths_.journal(listing_.index).string(), id);
    }
    if (!listing_.data) listing_.data = File::open_for_reading(paths_.data(listing_.index));
    const Extent extent = entry->chunks.front();
    const SharedBytes chunk = SharedBytes::from(listing_.data->read_at(extent.offset, extent.size));
    if (chunk.size() != extent.size) {
        fail("{} does not hold frame {}, which its journal lists", listing_.data->path().string(), id);
    }

    const SeriesHeader& header = *record_.header;
    Frame frame{.series = header.key, .id = id};
    frame.images.push_back(
        {header.channels.front().name, header.width, header.height, format->type, format->encoding, chunk});
    if (!std::isnan(entry->start_time_s)) frame.start_time_s = entry->start_time_s;
    if (!std::isnan(entry->real_time_s)) frame.real_time_s = entry->real_time_s;
    frame.role = entry->role;
    frame.angle_deg = entry->angle_deg;
    frame.message.parts = {chunk};  // by which queues count its memory
    return frame;
}

}  // namespace beambroker

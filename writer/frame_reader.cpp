#include "writer/frame_reader.hpp"

#include "core/error.hpp"

namespace beambroker {

FrameReader::FrameReader(SeriesRecord record, const SeriesPaths& paths) : record_{std::move(record)} {
    for (size_t rank = 0; rank < record_.ranks; ++rank) listings_.push_back({paths.part(rank, record_.ranks)});
}

const JournalFrame* FrameReader::find(Listing& listing, uint64_t id) const {
    constexpr size_t most_text_bytes = 32'000'000;
    const uint64_t index = id / record_.frames_per_file;
    if (index != listing.index) listing = {listing.paths, index};
    const Path path = listing.paths.journal(index);
    if (!listing.frames.contains(id) || listing.without_texts.contains(id)) {
        std::error_code absent;
        const uint64_t size = std::filesystem::file_size(path, absent);
        if (absent || (size == listing.journal.valid_bytes && !listing.frames.contains(id))) return nullptr;
        size_t text_bytes = 0;
        listing.without_texts = {};
        listing.journal = scan_journal(path, [&](JournalFrame& frame) {
            std::string{}.swap(frame.other_fields_json);
            const bool has_room = frame.id >= id && (text_bytes += frame.user_data_json.size()) <= most_text_bytes;
            if (!has_room && frame.id != id && !frame.user_data_json.empty()) {
                std::string{}.swap(frame.user_data_json);
                listing.without_texts.insert(frame.id);
            }
            listing.frames.erase(frame.id);
            listing.frames.emplace(frame.id, std::move(frame));
        });
    }
    const auto found = listing.frames.find(id);
    return found == listing.frames.end() ? nullptr : &found->second;
}

std::optional<Frame> FrameReader::read(uint64_t id) {
    // The journals that grow are read again only for a frame that no listing has.
    std::ranges::stable_partition(listings_, [&](const Listing& listing) { return listing.frames.contains(id); });
    for (Listing& listing : listings_) {
        if (const JournalFrame* entry = find(listing, id))
            return entry->vetoed ? std::nullopt : std::optional{read_entry(listing, *entry)};
    }
    return std::nullopt;
}

Frame FrameReader::read_entry(Listing& listing, const JournalFrame& entry) const {
    const uint64_t id = entry.id;
    const std::optional<StoredFormat>& format = listing.journal.format;
    if (!format || entry.chunks.empty()) {
        fail("{} does not say how frame {} is stored", listing.paths.journal(listing.index).string(), id);
    }
    if (!listing.data) listing.data = File::open_for_reading(listing.paths.data(listing.index));
    const Extent extent = entry.chunks.front();
    const SharedBytes chunk = SharedBytes::from(listing.data->read_at(extent.offset, extent.size));
    if (chunk.size() != extent.size) {
        fail("{} does not hold frame {}, which its journal lists", listing.data->path().string(), id);
    }

    const SeriesHeader& header = *record_.header;
    Frame frame{.series = header.key, .id = id};
    frame.images.push_back(
        {header.channels.front().name, header.width, header.height, format->type, format->encoding, chunk});
    if (!std::isnan(entry.start_time_s)) frame.start_time_s = entry.start_time_s;
    if (!std::isnan(entry.real_time_s)) frame.real_time_s = entry.real_time_s;
    frame.user_data_json = entry.user_data_json;
    frame.role = entry.role;
    frame.angle_deg = entry.angle_deg;
    frame.message.parts = {chunk};  // by which queues count its memory
    return frame;
}

}  // namespace beambroker

#include "input/stream/kept_series.hpp"

#include <map>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/range_set.hpp"
#include "input/stream/message.hpp"

namespace beambroker {
namespace {

/// A frame keeps its row unless that would make more empty ones than this.
constexpr uint64_t most_empty_rows = 200'000;

struct Gathering {
    KeptSeries series;
    RangeSet numbers;
};

/// The same for frames that can share a dataset.
std::string kind_of(const Frame& frame, bool from_camera) {
    std::string kind = fmt::format("{} {} {}", from_camera, frame.series.id, frame.series.unique_id);
    for (const EncodedImage& image : frame.images) {
        kind += fmt::format("\n{} {} {} {}", image.width, image.height, name_of(image.type), image.channel);
    }
    return kind;
}

bool describes(const SeriesHeader& start, const Frame& frame) {
    const EncodedImage& image = frame.images.front();
    return start.key == frame.series && start.width == image.width && start.height == image.height &&
           start.pixel_type.value_or(image.type) == image.type && start.channels.size() == frame.images.size() &&
           frame.id < start.frame_count.value_or(max_frames_per_series);
}

SeriesHeader header_shown_by(const Frame& frame, bool from_camera) {
    const EncodedImage& first = frame.images.front();
    SeriesHeader header{.key = frame.series,
                        .start_date = std::chrono::system_clock::now(),
                        .width = first.width,
                        .height = first.height,
                        .pixel_type = first.type,
                        .from_camera = from_camera,
                        .clock_has_offset = from_camera || frame.message.parts.size() > 1};
    for (const EncodedImage& image : frame.images) header.channels.push_back({image.channel});
    header.warnings.emplace_back("its start is not in the file, so nothing is known of the experiment");
    return header;
}

class Sorter {
public:
    void add(Message read, size_t index) {
        if (auto* start = std::get_if<SeriesHeader>(&read)) start_ = std::move(*start);
        if (const auto* frame = std::get_if<Frame>(&read)) add_frame(*frame, false, index);
        if (const auto* camera = std::get_if<CameraFrame>(&read)) add_frame(camera->frame, true, index);
    }

    std::vector<KeptSeries> finish() {
        std::vector<KeptSeries> all;
        for (auto& [series, numbers] : gatherings_) {
            series.renumbered = series.header.from_camera || numbers.end() - numbers.size() > most_empty_rows ||
                                numbers.size() != series.messages.size();
            if (series.renumbered && !series.header.from_camera) {
                series.header.warnings.emplace_back(
                    "its frames' ids are too large to be rows; /entry/frames/other_fields has them");
            }
            all.push_back(std::move(series));
        }
        return all;
    }

private:
    void add_frame(const Frame& frame, bool from_camera, size_t index) {
        if (frame.images.empty())
            fail("frame {}: {}", frame.id, frame.defect.empty() ? "it has no pixels" : frame.defect);
        const auto [latest, is_new] = latest_of_kind_.try_emplace(kind_of(frame, from_camera));
        const bool has_start = start_ && describes(*start_, frame);
        // A number that comes again begins the next series, so that two acquisitions are never mixed.
        if (is_new || has_start || gatherings_[latest->second].numbers.contains(frame.id)) {
            latest->second = gatherings_.size();
            gatherings_.push_back({{has_start ? *std::exchange(start_, {}) : header_shown_by(frame, from_camera)}});
        }
        Gathering& gathering = gatherings_[latest->second];
        gathering.series.messages.push_back(index);
        if (frame.id < max_frames_per_series) gathering.numbers.insert(frame.id);
    }

    std::optional<SeriesHeader> start_;  // the latest, until a frame of it has come
    std::vector<Gathering> gatherings_;
    std::map<std::string, size_t> latest_of_kind_;
};

}  // namespace

Frame KeptSeries::read(const Recording& recording, size_t place) const {
    Message message = read_message(recording.read(messages.at(place)));
    Frame frame = std::move(header.from_camera ? std::get<CameraFrame>(message).frame : std::get<Frame>(message));
    frame.series = header.key;
    if (!renumbered) return frame;
    if (!header.from_camera) {  // whose user data has its number
        auto fields = nlohmann::json::parse(frame.other_fields_json, nullptr, false);
        if (!fields.is_object()) fields = nlohmann::json::object();
        fields["image_id"] = frame.id;
        frame.other_fields_json = fields.dump();
    }
    frame.id = place;
    return frame;
}

KeptContents sort_into_series(const Recording& recording) {
    KeptContents contents;
    Sorter sorter;
    for (size_t index = 0; index < recording.size(); ++index) {
        try {
            sorter.add(read_message(recording.read(index)), index);
        } catch (const std::runtime_error& error) {
            if (contents.unreadable++ == 0) contents.first_cause = error.what();
        }
    }
    contents.series = sorter.finish();
    return contents;
}

}  // namespace beambroker

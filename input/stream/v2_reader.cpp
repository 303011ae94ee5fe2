#include "input/stream/v2_reader.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/stream/v2_arrays.hpp"

namespace beambroker::v2 {
namespace {

using cbor::Item;

/// Of a byte string in an image or an end, which as JSON takes four times as much.
constexpr size_t longest_kept_bytes = 1'000'000;

bool is_in_every_message(std::string_view key) {
    return key == "type" || key == "series_id" || key == "series_unique_id";
}

SeriesKey read_key(const Item& message) {
    SeriesKey key{message.unsigned_at("series_id"), {}};
    if (const Item* item = message.find("series_unique_id")) {
        key.unique_id = item->untagged().kind == Item::Kind::text ? item->as_text() : item->to_json();
    }
    return key;
}

std::optional<double> read_seconds(const Item* rational) {
    if (rational == nullptr) return std::nullopt;
    const std::vector<Item>& parts = rational->untagged().children;
    const auto whole = [](const Item& part) { return part.kind == Item::Kind::unsigned_integer; };
    if (parts.size() != 2 || !whole(parts[0]) || !whole(parts[1]) || parts[1].argument == 0) return std::nullopt;
    return parts[0].as_number() / parts[1].as_number();
}

std::optional<Date> read_date(const Item* date) {
    if (date == nullptr) return std::nullopt;
    const Item& value = date->untagged();
    if (value.kind == Item::Kind::text) return parse_date(value.as_text());
    constexpr uint64_t seconds_since_1970_tag = 1;
    constexpr double latest_s = 7e9;
    const double seconds = value.kind == Item::Kind::real               ? value.real
                           : value.kind == Item::Kind::unsigned_integer ? value.as_number()
                                                                        : -1;
    if (!date->is_tag(seconds_since_1970_tag) || !(seconds >= 0 && seconds < latest_s)) return std::nullopt;
    return Date{std::chrono::round<std::chrono::microseconds>(std::chrono::duration<double>{seconds})};
}

/// A time or a date that is not valid is kept as an unknown field is; the frame is no worse for it.
bool has_place_in(const Frame& frame, std::string_view key) {
    if (key == "start_time") return frame.start_time_s.has_value();
    if (key == "stop_time") return frame.start_time_s && frame.stop_time_s;
    if (key == "real_time") return frame.real_time_s.has_value();
    if (key == "series_date") return frame.series_date.has_value();
    return is_in_every_message(key) || key == "image_id" || key == "data" || key == "user_data";
}

End read_v2_end(const Item& root) {
    return {read_key(root), root.others_to_json(is_in_every_message, longest_kept_bytes)};
}

Frame read_v2_frame(const Item& root, const SharedBytes& message) {
    Frame frame;
    frame.series = read_key(root);
    frame.id = root.unsigned_at("image_id");
    frame.message = {{message}};
    frame.start_time_s = read_seconds(root.find("start_time"));
    frame.real_time_s = read_seconds(root.find("real_time"));
    frame.stop_time_s = read_seconds(root.find("stop_time"));
    frame.series_date = read_date(root.find("series_date"));
    if (const Item* user_data = root.find("user_data")) frame.user_data_json = user_data->to_json(longest_kept_bytes);
    frame.other_fields_json =
        root.others_to_json([&](std::string_view key) { return has_place_in(frame, key); }, longest_kept_bytes);
    try {
        for (const auto& [channel, array] : root.at("data").entries()) {
            if (frame.images.size() == max_channels) fail("it has more than {} channels", max_channels);
            frame.images.push_back(read_image(array, message));
            frame.images.back().channel = valid_utf8(channel);
        }
    } catch (const std::runtime_error& error) {
        frame.images.clear();
        frame.defect = error.what();
    }
    return frame;
}

}  // namespace

Message read_message(const SharedBytes& message) {
    const Item root = cbor::parse(message.view);
    const std::string type = root.at("type").as_text();
    if (type == "image") return with_context("image message", [&] { return read_v2_frame(root, message); });
    if (type == "start") return with_context("start message", [&] { return read_start(root, read_key(root)); });
    if (type == "end") return with_context("end message", [&] { return read_v2_end(root); });
    if (type == "calibration" || type == "metadata") return Extra{type};
    fail("its type, \"{}\", is none of start, image, end, calibration and metadata", printable(type));
}

}  // namespace beambroker::v2

#include "broker/stream/v2_reader.hpp"

#include "broker/stream/v2_arrays.hpp"
#include "broker/stream/v2_start.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::v2 {
namespace {

using cbor::Item;

SeriesKey read_key(const Item& message) {
    SeriesKey key{message.unsigned_at("series_id"), {}};
    if (const Item* item = message.find("series_unique_id")) {
        key.unique_id = item->untagged().kind == Item::Kind::text ? item->as_text() : item->to_json();
    }
    return key;
}

/// A time that is not a valid rational is left out; the frame is no worse for it.
std::optional<double> read_seconds(const Item* rational) {
    if (rational == nullptr) return std::nullopt;
    const std::vector<Item>& parts = rational->untagged().children;
    const auto whole = [](const Item& part) { return part.kind == Item::Kind::unsigned_integer; };
    if (parts.size() != 2 || !whole(parts[0]) || !whole(parts[1]) || parts[1].argument == 0) return std::nullopt;
    return parts[0].as_number() / parts[1].as_number();
}

Frame read_v2_frame(const Item& root, const SharedBytes& message) {
    Frame frame;
    frame.series = read_key(root);
    frame.id = root.unsigned_at("image_id");
    frame.message = {{message}};
    frame.start_time_s = read_seconds(root.find("start_time"));
    frame.real_time_s = read_seconds(root.find("real_time"));
    if (const Item* user_data = root.find("user_data")) frame.user_data_json = user_data->to_json();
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
    if (type == "end") return with_context("end message", [&] { return End{read_key(root)}; });
    if (type == "calibration" || type == "metadata") return Extra{type};
    fail("its type, \"{}\", is none of start, image, end, calibration and metadata", printable(type));
}

}  // namespace beambroker::v2

#include "input/stream/message.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/stream/camera_reader.hpp"
#include "input/stream/v1.hpp"
#include "input/stream/v2_reader.hpp"
#include "input/user_data.hpp"

namespace beambroker {
namespace {

std::optional<Message> read_from_camera(const RawMessage& message, StreamProtocol expected) try {
    std::optional<Message> read = camera::read_message(message);
    if (read && expected == StreamProtocol::v1) fail("input.protocol is v1");
    if (read && expected == StreamProtocol::v2) fail("input.protocol is v2");
    return read;
} catch (const std::runtime_error& error) {
    fail("a camera's message of {} bytes cannot be read: {}", message.size(), error.what());
}

Message read_as(bool is_v1, const RawMessage& message, StreamProtocol expected) {
    if (is_v1 && text_of(message.parts.front().view).substr(0, 64).find("\"jsonversion\"") != std::string_view::npos)
        fail("it is slsDetectorPackage's, which needs input.protocol to be sls");
    if (expected == StreamProtocol::camera) fail("input.protocol is camera, and it has no camera's header");
    if (is_v1 && expected == StreamProtocol::v2) fail("input.protocol is v2");
    if (!is_v1 && expected == StreamProtocol::v1) fail("input.protocol is v1");
    if (is_v1) return v1::read_message(message);
    if (message.parts.size() != 1) fail("it has {} parts instead of one", message.parts.size());
    return v2::read_message(message.parts.front());
}

void take_fingerprint(Frame& frame) {
    constexpr uint64_t first_frames = 4;
    if (frame.id < first_frames && !frame.images.empty())
        frame.fingerprint = checksum_of(frame.images.front().chunk.view);
}

}  // namespace

Message read_message(const RawMessage& message, StreamProtocol expected) {
    // In CBOR a brace would begin a text, which no message is.
    const bool is_v1 =
        !message.parts.empty() && trim(text_of(message.parts.front().view).substr(0, 64)).starts_with('{');
    if (auto read = is_v1 ? read_from_camera(message, expected) : std::nullopt) return std::move(*read);
    try {
        Message read = read_as(is_v1, message, expected);
        if (auto* header = std::get_if<SeriesHeader>(&read)) take_from_user_data(*header);
        if (auto* frame = std::get_if<Frame>(&read)) {
            take_from_user_data(*frame);
            take_fingerprint(*frame);
        }
        if (auto* end = std::get_if<End>(&read); end != nullptr && !end->other_fields_json.empty())
            end->message = message;
        return read;
    } catch (const std::runtime_error& error) {
        fail("a message of {} bytes cannot be read as Stream {}: {}", message.size(), is_v1 ? "V1" : "V2",
             error.what());
    }
}

}  // namespace beambroker

#include "broker/stream/message.hpp"

#include "broker/stream/user_data.hpp"
#include "broker/stream/v1_reader.hpp"
#include "broker/stream/v2_reader.hpp"
#include "core/error.hpp"

namespace beambroker {
namespace {

Message read_as(bool is_v1, const RawMessage& message, StreamProtocol expected) {
    if (is_v1 && expected == StreamProtocol::v2) fail("input.protocol is v2");
    if (!is_v1 && expected == StreamProtocol::v1) fail("input.protocol is v1");
    if (is_v1) return v1::read_message(message);
    if (message.parts.size() != 1) fail("it has {} parts instead of one", message.parts.size());
    return v2::read_message(message.parts.front());
}

}  // namespace

Message read_message(const RawMessage& message, StreamProtocol expected) {
    // In CBOR a brace would begin a text, which no message is.
    const bool is_v1 = !message.parts.empty() && text_of(message.parts.front().view).starts_with('{');
    try {
        Message read = read_as(is_v1, message, expected);
        if (auto* header = std::get_if<SeriesHeader>(&read)) take_names_from_user_data(*header);
        return read;
    } catch (const std::runtime_error& error) {
        fail("a message of {} bytes cannot be read as Stream {}: {}", message.size(), is_v1 ? "V1" : "V2",
             error.what());
    }
}

}  // namespace beambroker

#include "app/cli/commands.hpp"
#include "app/cli/signals.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "input/stream/link.hpp"
#include "input/stream/message.hpp"
#include "writer/aside_file.hpp"

namespace beambroker::cli {
namespace {

bool is_end(const RawMessage& message) {
    try {
        const Message read = read_message(message);
        return std::holds_alternative<End>(read) || std::holds_alternative<CameraEnd>(read);
    } catch (const Error& error) {
        log::warning("{}", error.what());
        return false;
    }
}

}  // namespace

int record(const std::string& endpoint, const std::string& file, uint64_t series) {
    const Signals signals;
    const log::Session session{"info"};
    if (name_taken(file)) fail("{} exists", file);
    zmq::context_t context;
    Link link{
        context, endpoint, {.cut_off = [&] { log::error("{} was cut off; what it was sending is LOST", endpoint); }}};
    AsideFile recording{File::create(file)};
    log::info("recording from {}; any other consumer of it now misses the messages that come here", endpoint);
    uint64_t messages = 0;
    for (uint64_t ends = 0; (series == 0 || ends < series) && signals.wait({}) == Signals::Received::nothing;) {
        const std::optional<RawMessage> message = link.receive(std::chrono::milliseconds{100});
        if (!message) continue;
        recording.append(*message, "recorded");
        ++messages;
        ends += is_end(*message) ? 1 : 0;
    }
    recording.sync();
    log::info("{} messages are in {}", messages, file);
    return exit_ok;
}

}  // namespace beambroker::cli

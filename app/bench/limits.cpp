#include "app/bench/limits.hpp"

#include "app/bench/feed.hpp"
#include "app/bench/scratch.hpp"
#include "app/bench/timing.hpp"
#include "core/error.hpp"
#include "input/stream/ingest.hpp"
#include "input/stream/message_memory.hpp"
#include "input/stream/sockets.hpp"

namespace beambroker::bench {

Timing time_bare_loop(const FrameSet& frames, size_t connections, double seconds) {
    const MessageMemory as_in_the_daemon;
    Feed feed{frames, connections};
    zmq::context_t context{static_cast<int>(connections)};
    zmq_ctx_set(context.handle(), ZMQ_THREAD_NAME_PREFIX, Ingest::context_number);
    std::vector<zmq::socket_t> sockets;
    for (size_t i = 0; i < connections; ++i) {
        zmq::socket_t& socket = sockets.emplace_back(context, zmq::socket_type::pull);
        socket.set(zmq::sockopt::affinity, uint64_t{1} << i);
        socket.set(zmq::sockopt::rcvtimeo, static_cast<int>(std::chrono::milliseconds{progress_limit}.count()));
        connect_socket(socket, feed.endpoints()[i], "the bare loop");
    }
    return run_for(seconds, 4 * connections, max_frames_per_series, [&](uint64_t count) {
        const ThreadMeter meter;
        const auto began = Clock::now();
        in_parallel(connections + 1, [&](size_t thread) {
            if (thread == connections) return feed.send_frames(1, count, [](uint64_t /*id*/) {});
            for (uint64_t id = thread; id < count; id += connections) {
                if (zmq::message_t message; !sockets[thread].recv(message)) fail("the bare loop got no frame");
            }
        });
        const double took_s = seconds_since(began);
        return Timing{count, took_s, meter.loads(count, took_s)};
    });
}

Timing time_plain_writes(const FrameSet& frames, const Path& directory, size_t threads, uint64_t count) {
    const Scratch scratch{directory};
    const auto began = Clock::now();
    in_parallel(threads, [&](size_t thread) {
        const File file = File::create(scratch.path() / std::to_string(thread));
        uint64_t end = 0;
        for (uint64_t id = thread; id < count; id += threads) {
            for (const EncodedImage& image : frames.frames[id % frames.frames.size()].images) {
                file.write_at(end, image.chunk.view);
                end += image.chunk.size();
            }
        }
        file.sync();
    });
    return {count, seconds_since(began)};
}

}  // namespace beambroker::bench

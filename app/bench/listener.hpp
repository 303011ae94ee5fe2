#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include <zmq.hpp>

#include "app/bench/workload.hpp"
#include "core/non_copyable.hpp"

namespace beambroker::bench {

/// Subscribes to the daemon's results, and checks each against the CPU engines'. It compares encoded bytes, because
/// decoding them would take longer than making them did.
class Listener : NonCopyable {
public:
    Listener(const std::string& endpoint, const Workload& workload);
    ~Listener();

    struct Heard {
        bool start = false;
        uint64_t results = 0;
        uint64_t wrong = 0;
        std::optional<Clock::time_point> end;
        std::vector<Clock::time_point> arrivals;  ///< by frame
    };

    /// Forgets what it has heard, and listens for this series only.
    void expect(uint64_t series_id, uint64_t frames);
    /// These three throw if nothing at all is heard for too long.
    void wait_for_start();
    void wait_for_results(uint64_t count);
    Heard wait_for_end();
    bool hears_end_within(std::chrono::milliseconds limit);

private:
    /// A result as it is published, after its frame's id.
    struct Pattern {
        Bytes bytes;
        std::vector<size_t> free_bytes;  ///< those of times and of the processor used, ascending

        Pattern(const Plan& plan, FrameResult result);
        bool begins(ByteSpan message) const;
    };

    void run();
    void take(ByteSpan message);
    void take_bundle(ByteSpan images);
    template <class Condition>
    void wait_until(const Condition& condition);

    std::vector<Pattern> patterns_;
    std::mutex mutex_;
    std::condition_variable heard_more_;
    uint64_t series_id_ = 0;
    Heard heard_;
    zmq::context_t context_;
    zmq::socket_t socket_;
    std::jthread thread_;
};

}  // namespace beambroker::bench

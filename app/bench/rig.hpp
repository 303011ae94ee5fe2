#pragma once

#include <atomic>

#include "app/bench/feed.hpp"
#include "app/bench/listener.hpp"
#include "app/bench/scratch.hpp"
#include "app/bench/timing.hpp"
#include "broker/server.hpp"
#include "core/non_copyable.hpp"

namespace beambroker::bench {

/// A series through the daemon, from its first frame's sending to its verdict at a subscriber.
struct Passage : Timing {
    double last_result_s = 0;
    double peak_MB = 0;  ///< of both processes
    double fullest_buffer_MB = 0;
    std::vector<double> latencies_ms;  ///< from the end of a frame's sending to its result; ascending
};

/// The real daemon on free loopback ports, between a Feed and a Listener. It is warm once it is constructed.
class Rig : NonCopyable {
public:
    /// Without a `directory`, nothing is written. Checked results and fallbacks are counted in `report`.
    Rig(const Workload& workload, size_t connections, const std::optional<Path>& directory, Report& report,
        bool with_http = false);
    ~Rig();

    /// At `rate_Hz`, or for 0 as fast as results come back. Throws unless every frame is analysed, and written if any
    /// is. The files are removed.
    Passage run(uint64_t frames, double rate_Hz = 0);
    /// The fewest frames that give every worker and every connection some.
    uint64_t few_frames() const { return few_frames_; }
    const std::optional<std::string>& http_url() const { return daemon_.addresses().http_url; }

private:
    void greet();

    Report& report_;
    std::unique_ptr<Scratch> scratch_;
    Feed feed_;
    SettingsSources sources_;
    Peers no_peers_;
    Server server_;
    Daemon& daemon_ = server_.daemon();
    const int analysis_pid_ = daemon_.broker().analysis().status().pid;
    Listener listener_;
    uint64_t few_frames_;
    uint64_t most_in_flight_;
    uint64_t series_id_ = 0;
    std::atomic<double> peak_MB_ = 0;
    std::atomic<size_t> fullest_buffer_bytes_ = 0;
    std::atomic<bool> ticking_ = true;
    std::jthread ticker_;
};

}  // namespace beambroker::bench

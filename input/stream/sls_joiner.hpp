#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "input/stream/intake.hpp"
#include "input/stream/sls_series.hpp"

namespace beambroker::sls {

/// Joins the ports' messages into frames by their numbers, and gives an intake each run as a series, in order. Each
/// port sends in order, so a frame is as whole as it will be once every port has passed its number, or has been silent
/// for the grace time. A thread for each port may call it.
class Joiner : NonCopyable {
public:
    struct Options {
        size_t ports = 1;
        Clock::duration grace{};
        SharedArray<float> pedestal;  ///< to start with, or null
        std::optional<bool> pedestal_has_high_gain;
        bool follows_drift = true;
    };

    Joiner(const Options& options, Intake& intake);

    /// What has no place becomes a stray.
    void take(size_t port, const RawMessage& message, Clock::time_point now);
    /// For whenever a port has had nothing to read. One that is not being read is not taken for silent.
    void note_quiet(size_t port, Clock::time_point now);
    /// Whether frames wait for that port, which must then be read even if they fill the buffer.
    bool waits_for(size_t port) const;
    /// Waits no longer for anything.
    void flush();

private:
    struct Pending {
        std::shared_ptr<uint8_t> memory;
        SharedBytes words;
        PortParts parts;
        Clock::time_point since;
        size_t copying = 0;
    };
    struct PortInRun {
        bool joined = false;
        bool ended = false;
        bool silent = false;  ///< it is not waited for until it is heard again
        std::optional<uint64_t> last_number;
    };
    struct Run {
        PortMessage first;  ///< the one with the lowest `first_number`, without its words
        std::vector<PortInRun> ports;
        std::map<uint64_t, Pending> frames;  ///< by number
        std::optional<SeriesKey> key;        ///< once it has started
        uint64_t next_number = 0;            ///< those below have been handed on
        uint64_t highest_number = 0;
        RunLength length;
        std::optional<Clock::time_point> first_left;  ///< when a port first ended it, or went on to another
        bool has_end = false;
        bool closed = false;
    };
    using RunPtr = std::shared_ptr<Run>;
    struct Port {
        // These three are its thread's own.
        PedestalKeeper keeper;
        std::optional<PortMessage> latest;  ///< of its present run, without the words
        RunPtr run;

        PortPedestalPtr pedestal;
        Clock::time_point heard;
        Clock::time_point found_quiet;
    };

    void leave_run(size_t port, bool has_end, Clock::time_point now);
    void add(size_t port, PortMessage read, const RawMessage& message, Clock::time_point now);
    // These need the lock.
    RunPtr join_run(size_t port, const PortMessage& read, Clock::time_point now);
    Pending& frame_for(Run& run, uint64_t number, Clock::time_point now);
    static bool has_passed(const PortInRun& port, uint64_t number);
    bool all_have_passed(Run& run, uint64_t number, Clock::time_point since);
    void hand_on(Run& run, uint64_t number, Pending pending);
    void release();

    const Clock::duration grace_;
    const std::optional<bool> file_has_high_gain_;
    Intake& intake_;
    mutable std::mutex mutex_;
    std::deque<Port> ports_;
    std::deque<RunPtr> runs_;
    std::deque<RunPtr> closed_runs_;  // the last few, whose late parts must not be taken for another run's
    HeaderMaker headers_;
};

}  // namespace beambroker::sls

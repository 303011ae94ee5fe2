#pragma once

#include <string>
#include <vector>

#include "broker/supervisor/analysis_process.hpp"
#include "core/byte_budget.hpp"
#include "input/stream/ingest.hpp"

namespace beambroker {
class Writer;
}  // namespace beambroker

namespace beambroker::ranks {

/// How long frames stay only in memory for the sake of a silent rank. A launcher that has lost one waits a second,
/// tells the others to stop, and kills them after another.
constexpr double longest_silence_s(bool stopping) {
    return stopping ? 0.8 : 10;
}

/// Who a rank is.
struct Identity {
    std::string version;
    std::string task;  ///< what it was started to do, which must be the same for all
    std::string host;
    int pid = 0;
    Cores cores;

    static Identity own(std::string task);
};

/// How a rank is, as it tells rank 0 many times a second.
struct State {
    AnalysisStatus analysis;
    bool device_lost = false;
    Health health = Health::ok;
    std::vector<std::string> problems;
    std::vector<Ingest::LinkState> links;
    QueueFill buffer;
    QueueFill writer_queue;
    uint64_t frames_written = 0;
    uint64_t bytes_written = 0;

    bool input_stalled = false;
    bool input_stopped = false;  ///< rank 0 has been told of all that it received
    bool input_away = false;     ///< likewise
    bool wants_stop = false;

    /// `writer` and `ingest` may be null.
    static State of(const AnalysisProcess& analysis, const Problems& problems, const ByteBudget& budget,
                    const Writer* writer, const Ingest* ingest);
};

/// What the status shows of a rank.
struct RankStatus {
    Identity identity;
    State state;
    uint64_t frames_received = 0;
    uint64_t frames_analysed = 0;
    double silent_s = 0;
};

/// For each rank, its share of its host.
std::vector<HostShare> share_hosts(const std::vector<Identity>& ranks);

}  // namespace beambroker::ranks

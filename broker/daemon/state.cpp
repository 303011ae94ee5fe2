#include "broker/daemon/state.hpp"

#include <algorithm>

#include <unistd.h>

#include "core/identity.hpp"
#include "writer/writer.hpp"

namespace beambroker::ranks {

Identity Identity::own(std::string task) {
    return {program_version(), std::move(task), host_name(), getpid(), allowed_cores()};
}

State State::of(const AnalysisProcess& analysis, const Problems& problems, const ByteBudget& budget,
                const Writer* writer, const Ingest* ingest) {
    Problems::Summary summary = analysis.with_problems(problems);
    State state{.analysis = analysis.status(),
                .health = summary.health,
                .problems = std::move(summary.lines),
                .buffer = budget.fill()};
    state.device_lost = state.analysis.gpu_given_up;
    if (writer != nullptr) {
        state.writer_queue = writer->lane_fill();
        state.writer_queue.capacity_bytes = state.buffer.capacity_bytes;
        state.frames_written = writer->frames_written();
        state.bytes_written = writer->bytes_written();
    }
    if (ingest != nullptr) {
        state.links = ingest->links();
        state.input_stalled = ingest->stalled();
        state.input_stopped = ingest->stopped();
        state.input_away = ingest->away();
    }
    return state;
}

std::vector<HostShare> share_hosts(const std::vector<Identity>& ranks) {
    std::vector<HostShare> shares;
    shares.reserve(ranks.size());
    for (auto rank = ranks.begin(); rank != ranks.end(); ++rank) {
        const auto place_among = [&](const auto& is_alike) {
            return std::pair{static_cast<size_t>(std::count_if(ranks.begin(), rank, is_alike)),
                             static_cast<size_t>(std::ranges::count_if(ranks, is_alike))};
        };
        const auto [place, neighbours] = place_among([&](const Identity& other) { return other.host == rank->host; });
        const auto [turn, rivals] =
            place_among([&](const Identity& other) { return other.host == rank->host && other.cores == rank->cores; });
        shares.push_back({place, neighbours, share_out(rank->cores, turn, rivals)});
    }
    return shares;
}

}  // namespace beambroker::ranks

#pragma once

#include "app/bench/bench.hpp"
#include "app/bench/workload.hpp"
#include "core/file.hpp"

namespace beambroker::bench {

/// The measurements that go through the daemon, on one workload. Each adds its rows to the report.
class Serving {
public:
    Serving(const Workload& workload, const Options& options, Path directory, Report& report)
        : workload_{workload}, options_{options}, directory_{std::move(directory)}, report_{report} {}

    /// `input.connections` if that is several, and otherwise 4.
    size_t many_connections() const;

    void without_writer(const std::string& part, size_t connections);
    void with_writer(const std::string& part);
    void latency();
    void memory();
    void pages();

private:
    uint64_t most_frames_written() const;

    const Workload& workload_;
    const Options& options_;
    Path directory_;
    Report& report_;
    std::optional<double> unwritten_rate_;  ///< with many connections
};

}  // namespace beambroker::bench

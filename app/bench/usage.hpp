#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

/// What this process takes of the machine, together with the analysis process that has this id, if any.
namespace beambroker::bench {

double resident_MB(int analysis_pid = 0);

/// The threads that do one job, over one measurement.
struct ThreadLoad {
    std::string job;
    double cpu_us_per_frame = 0;  ///< all of them together
    double system_share = 0;      ///< of that time, the kernel's
    double busiest_share = 0;     ///< of one core; near 1, this thread bounds the rate
    double faults_per_frame = 0;
};

/// ZeroMQ puts a context's number before the names of its threads.
constexpr int sender_context = 8;
constexpr int listener_context = 9;

/// Counts from its construction. Threads that end meanwhile are left out.
class ThreadMeter {
public:
    explicit ThreadMeter(int analysis_pid = 0) : analysis_pid_{analysis_pid}, before_{read()} {}

    std::vector<ThreadLoad> loads(uint64_t frames, double seconds) const;

private:
    struct Reading {
        std::string name;
        double user_s = 0;
        double system_s = 0;
        double faults = 0;
    };
    std::map<std::string, Reading> read() const;

    int analysis_pid_;
    std::map<std::string, Reading> before_;
};

}  // namespace beambroker::bench

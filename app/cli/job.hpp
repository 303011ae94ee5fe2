#pragma once

#include <functional>
#include <memory>

#include "app/cli/signals.hpp"
#include "broker/cluster/leader.hpp"
#include "input/frame_source.hpp"

namespace beambroker::cli {

/// What `serve` and `process` share, whether alone or as one of several ranks. It must be made before any thread is.
class Job {
public:
    /// What each rank has from its own command line.
    struct Work {
        SettingsPtr settings;
        std::string task;                     ///< in words, for ranks to compare
        std::unique_ptr<FrameSource> source;  ///< null for the stream
    };
    /// It gives the exit code.
    using Lead = std::function<int(Work& work, Peers& peers)>;

    static constexpr const char* no_mpi_help = "Under mpirun or srun, run alone instead of as one of the ranks";

    explicit Job(bool without_mpi);

    /// Only a single process, or rank 0, calls `lead`, and only that one throws: it tells the others' errors too.
    int run(const std::function<Work()>& prepare, const Lead& lead) const;
    const Signals& signals() const { return signals_; }

private:
    void follow(const std::function<Work()>& prepare) const;

    Signals signals_;
    std::unique_ptr<ranks::Network> network_;
};

}  // namespace beambroker::cli

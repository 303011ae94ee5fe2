#pragma once

#include <memory>
#include <optional>

#include "broker/cluster/network.hpp"

namespace beambroker::ranks {

/// How many ranks mpirun or srun says it has started; nothing if neither started this process.
std::optional<size_t> launched_ranks();

/// Null unless this process is one of several ranks. Only then is MPI loaded, and it throws if that fails.
std::unique_ptr<Network> join_launched_ranks();

}  // namespace beambroker::ranks

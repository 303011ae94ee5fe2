#include "broker/cluster/launch.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <dlfcn.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "gpu/fft/companions.hpp"
#include "writer/series_record.hpp"

namespace beambroker::ranks {
namespace {

[[noreturn]] void fail_unconnected(size_t launched) {
    fail(
        "{} ranks were started, but not so that MPI can connect them; use srun --mpi=pmix or Open MPI's mpirun, or add "
        "--no-mpi to run each process alone",
        launched);
}

}  // namespace

std::optional<size_t> launched_ranks() {
    // SLURM_NTASKS would not do: a batch script has it too, and so would a single process that it starts.
    for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
        const char* value = std::getenv(name);
        const std::optional<double> count = value != nullptr ? parse_number(value) : std::nullopt;
        if (count >= 1 && count < 1e9) return static_cast<size_t>(*count);
    }
    return std::nullopt;
}

std::unique_ptr<Network> join_launched_ranks() {
    const size_t launched = launched_ranks().value_or(1);
    if (launched == 1) return nullptr;
    if (launched > most_ranks) fail("{} ranks were started, and there can be at most {}", launched, most_ranks);
    // Open MPI would end the process with a message of its own.
    const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
    if (std::ranges::none_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"}, is_set))
        fail_unconnected(launched);
    // It is never unloaded, and MPI's own plugins may need its library's symbols.
    void* module = dlopen(fft::companion_path("beambroker-mpi.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
    void* open = module != nullptr ? dlsym(module, open_transport_symbol) : nullptr;
    if (open == nullptr) {
        fail(
            "{} ranks were started, but MPI cannot be loaded: {}; install Open MPI and a build that has its module, or "
            "add --no-mpi to run each process alone",
            launched, dlerror());
    }
    auto network = std::make_unique<Network>(
        [open] { return std::unique_ptr<Transport>{reinterpret_cast<OpenTransport>(open)()}; });
    if (network->size() != launched) fail_unconnected(launched);
    return network;
}

}  // namespace beambroker::ranks

#pragma once

#include <string_view>
#include <vector>

#include "config/settings.hpp"

/// Which GPU and which cores each worker gets.
namespace beambroker {

using Cores = std::vector<int>;

struct Card {
    int index = 0;
    Cores near_cores;  ///< those of its NUMA node; empty if that is not known
};

struct WorkerPlace {
    std::optional<int> gpu;
    Cores cores;  ///< empty for any

    bool operator==(const WorkerPlace&) const = default;
};

/// What one of several ranks on a host has of it.
struct HostShare {
    size_t place = 0;  ///< among them
    size_t ranks = 1;
    Cores cores;  ///< empty for all that are allowed
};

/// The items of one of several `takers`: a stretch of its own, or one item that it shares if there are too few.
std::vector<int> share_out(const std::vector<int>& items, size_t place, size_t takers);

/// Workers take the cards in turn, and only ever the `allowed` cores. With `cores` each gets one core, near its card
/// and of its own while there are enough, from the last down: the system's own work tends to the first.
std::vector<WorkerPlace> place_workers(size_t workers, const std::vector<Card>& cards, const Cores& allowed,
                                       Pinning pinning);

/// Linux's form, such as "0-3,8". What cannot be read gives none.
Cores parse_cores(std::string_view list);

/// Those that this thread may run on, which under a batch system or in a container are fewer than the machine has.
Cores allowed_cores();
Cores cores_near(const std::string& pci_address);

/// Binds the calling thread. The memory that it then touches first comes from its own node.
void move_thread_to(const WorkerPlace& place);

}  // namespace beambroker

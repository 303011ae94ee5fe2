#include "broker/executor/placement.hpp"

#include <algorithm>
#include <fstream>
#include <map>
#include <numeric>
#include <thread>

#include <sched.h>

#include "core/log.hpp"
#include "core/text.hpp"
#include "gpu/device.hpp"

namespace beambroker {

std::vector<int> share_out(const std::vector<int>& items, size_t place, size_t takers) {
    if (items.empty()) return {};
    if (items.size() < takers) return {items[place % items.size()]};
    const auto start = [&](size_t of) { return items.begin() + static_cast<ptrdiff_t>(of * items.size() / takers); };
    return {start(place), start(place + 1)};
}

std::vector<WorkerPlace> place_workers(size_t workers, const std::vector<Card>& cards, const Cores& allowed,
                                       Pinning pinning) {
    std::vector<WorkerPlace> places(workers);
    std::map<int, size_t> taken;
    for (size_t worker = 0; worker < workers; ++worker) {
        WorkerPlace& place = places[worker];
        Cores near;
        if (!cards.empty()) {
            const Card& card = cards[worker % cards.size()];
            place.gpu = card.index;
            std::ranges::set_intersection(card.near_cores, allowed, std::back_inserter(near));
        }
        if (pinning == Pinning::numa) place.cores = near;
        if (pinning != Pinning::cores || allowed.empty()) continue;
        const Cores& choice = near.empty() ? allowed : near;
        const int core =
            *std::min_element(choice.rbegin(), choice.rend(), [&](int a, int b) { return taken[a] < taken[b]; });
        ++taken[core];
        place.cores = {core};
    }
    return places;
}

Cores parse_cores(std::string_view list) {
    Cores cores;
    for (list = trim(list); !list.empty();) {
        const std::string_view part = list.substr(0, list.find(','));
        list.remove_prefix(std::min(part.size() + 1, list.size()));
        const size_t dash = part.find('-');
        const auto first = parse_number(part.substr(0, dash));
        const auto last = dash == std::string_view::npos ? first : parse_number(part.substr(dash + 1));
        if (!first || !last || *first > *last || *last >= CPU_SETSIZE) return {};
        for (auto core = static_cast<int>(*first); core <= static_cast<int>(*last); ++core) cores.push_back(core);
    }
    std::ranges::sort(cores);
    return cores;
}

Cores allowed_cores() {
    cpu_set_t allowed;
    Cores cores;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
        cores.resize(std::max(std::thread::hardware_concurrency(), 1U));
        std::iota(cores.begin(), cores.end(), 0);
        return cores;
    }
    for (int core = 0; core < CPU_SETSIZE; ++core) {
        if (CPU_ISSET(core, &allowed)) cores.push_back(core);
    }
    return cores;
}

Cores cores_near(const std::string& pci_address) {
    std::string list;
    std::ifstream{"/sys/bus/pci/devices/" + pci_address + "/local_cpulist"} >> list;
    return parse_cores(list);
}

void move_thread_to(const WorkerPlace& place) {
    if (!place.cores.empty()) {
        cpu_set_t set;
        CPU_ZERO(&set);
        for (const int core : place.cores) CPU_SET(core, &set);
        if (sched_setaffinity(0, sizeof set, &set) != 0)
            log::warning("a worker cannot be pinned, and runs on any core");
    }
    if (place.gpu) gpu::select_device(*place.gpu);
}

}  // namespace beambroker

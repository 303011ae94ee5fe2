#include "core/resident_memory.hpp"

#include <algorithm>
#include <fstream>
#include <string>

namespace beambroker {
namespace {

struct Resident {
    uint64_t all_kB = 0;
    uint64_t shared_kB = 0;
};

Resident resident_of(const std::string& process) {
    Resident resident;
    std::ifstream status{"/proc/" + process + "/status"};
    for (std::string word; status >> word;) {
        if (word == "VmRSS:") status >> resident.all_kB;
        if (word == "RssShmem:") status >> resident.shared_kB;
    }
    return resident;
}

}  // namespace

uint64_t resident_bytes_with(int other_pid) {
    const Resident own = resident_of("self");
    const Resident other = resident_of(std::to_string(other_pid));
    return 1024 * (own.all_kB + other.all_kB - std::min(own.shared_kB, other.shared_kB));
}

}  // namespace beambroker

#include "broker/control/resources.hpp"

#include <filesystem>
#include <fstream>

#include <unistd.h>

#include "writer/hdf5.hpp"

namespace beambroker {

Resources Resources::held_now() {
    uint64_t mapped_pages = 0;
    uint64_t resident_pages = 0;
    std::ifstream{"/proc/self/statm"} >> mapped_pages >> resident_pages;
    Resources held{.memory_bytes = resident_pages * static_cast<uint64_t>(sysconf(_SC_PAGESIZE)),
                   .hdf5_ids = static_cast<uint64_t>(h5::Id::count())};
    // With no descriptor left to look with, the status must still be given.
    std::error_code error;
    for (std::filesystem::directory_iterator entry{"/proc/self/fd", error}; entry != end(entry);
         entry.increment(error)) {
        ++held.descriptors;
    }
    return held;
}

}  // namespace beambroker

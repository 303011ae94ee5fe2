#include "writer/write_back.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

namespace beambroker {

// Left alone, the system would begin only after gigabytes, and the disk would idle until the file is sealed. Asking can
// block at the disk's speed, which a lane must not: the system's cache is what takes a burst.
void WriteBack::operator()(const Path& path, uint64_t before, uint64_t now) {
    constexpr uint64_t step_bytes = 8 << 20;
    const uint64_t whole_steps = now - now % step_bytes;
    if (whole_steps <= before) return;
    const auto start = [path, whole_steps] {
        try {
            File::open_for_reading(path).start_write_back(whole_steps);
        } catch (const Error& error) {
            log::debug("{}", error.what());  // if it matters, sealing the file reports it
        }
    };
    thread_.try_post(start, 1);
}

}  // namespace beambroker

#pragma once

#include <cstddef>

#include "core/time.hpp"

namespace beambroker {

/// ZeroMQ takes each message's memory from malloc. By default that is given back to the system as soon as it is free,
/// and faulting it in again for the next message takes longer than receiving the message does. From its construction
/// on, the process keeps free memory instead, and gives it back only after a burst.
class MessageMemory {
public:
    MessageMemory();

    /// To be called many times a second, with what the messages now hold.
    void give_back_spare(size_t bytes_in_use);

private:
    size_t most_in_use_ = 0;  ///< since memory was last given back
    Clock::time_point last_needed_;
};

}  // namespace beambroker

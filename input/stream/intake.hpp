#pragma once

#include <chrono>

#include "core/byte_budget.hpp"
#include "core/non_copyable.hpp"
#include "core/problems.hpp"
#include "input/stream/message.hpp"

namespace beambroker {

/// Where a stream's messages go. Whoever brings one calls `wait_for_room` first, which is the only one that waits, and
/// charges it to `budget()`.
class Intake : public Interface {
public:
    /// False if there is still none after `limit`.
    virtual bool wait_for_room(std::chrono::milliseconds limit) const = 0;
    virtual ByteBudget& budget() = 0;
    virtual Problems& problems() = 0;
    /// Messages of one `connection` come in the order that they were sent.
    virtual void take(Message read, const RawMessage& message, size_t connection) = 0;
    /// For a message that cannot be read, or has no place.
    virtual void add_stray(const RawMessage& message, const std::string& reason) = 0;
};

}  // namespace beambroker

#pragma once

#include "broker/daemon/state.hpp"
#include "broker/series/broker.hpp"

namespace beambroker {

/// What rank 0 asks of the others.
struct Pace {
    bool read_input = false;
    bool stop_input = false;
    bool skip_analysis = false;
    bool leave_input = false;

    bool operator==(const Pace&) const = default;
};

/// The other ranks of a job, as rank 0 sees them. This class itself is that of a single process, which has none.
class Peers : public Interface {
public:
    /// Where what they receive is to go. Neither may wait.
    struct Listener {
        std::function<void(size_t rank, size_t connection, Message, const RawMessage&)> take;
        std::function<void(const RawMessage&, const std::string& reason)> stray;
    };

    virtual OtherRanks for_broker() { return {}; }
    /// It holds until the ticket is gone.
    virtual PendingWork::Ticket listen(const Listener& /*listener*/) { return nullptr; }
    /// To be called many times a second.
    virtual void tick(Pace /*pace*/) {}
    /// Of the ranks from 1 on.
    virtual std::vector<ranks::RankStatus> statuses() const { return {}; }
    virtual Problems::Summary problems() const { return {}; }

    bool any(bool ranks::State::* flag) const {
        return std::ranges::any_of(statuses(), [&](const ranks::RankStatus& rank) { return rank.state.*flag; });
    }
    bool all(bool ranks::State::* flag) const {
        return std::ranges::all_of(statuses(), [&](const ranks::RankStatus& rank) { return rank.state.*flag; });
    }
};

}  // namespace beambroker

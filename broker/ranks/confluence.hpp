#pragma once

#include "broker/broker.hpp"
#include "broker/ranks/leader.hpp"
#include "broker/ranks/merger.hpp"

namespace beambroker::ranks {

/// On rank 0 of `serve`: where the ranks' shares of the stream meet, on their way to the broker. As an Intake it takes
/// rank 0's own. Any thread may call any member.
class Confluence final : public Intake {
public:
    Confluence(Leader& leader, Broker& broker);
    ~Confluence() override;

    struct Flow {
        bool stalled = false;  ///< a rank has a message that it has no room for
        bool lagging = false;  ///< frames of an open series may have come that the broker has not been given
    };
    /// To be called many times a second.
    Flow tick(bool own_input_stalled, bool stopping);
    /// Gives the broker all that waits.
    void flush();

    bool wait_for_room(std::chrono::milliseconds limit) const override { return broker_.wait_for_room(limit); }
    ByteBudget& budget() override { return broker_.budget(); }
    Problems& problems() override { return broker_.problems(); }
    void take(Message read, const RawMessage& message) override { add(0, std::move(read), message); }
    void add_stray(const RawMessage& message, const std::string& reason) override {
        broker_.add_stray(message, reason);
    }

private:
    void add(size_t rank, Message read, const RawMessage& message);
    void hand_on(Received received);

    Leader& leader_;
    Broker& broker_;
    std::mutex mutex_;
    SeriesMerger series_;
    CameraMerger camera_;
    PendingWork::Ticket listening_;
};

}  // namespace beambroker::ranks

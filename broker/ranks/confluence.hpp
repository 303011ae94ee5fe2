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

    struct Input {
        bool stalled = false;  ///< a rank has a message that it has no room for
        bool lagging = false;  ///< frames of an open series may have come that the broker has not been given
    };
    /// To be called many times a second.
    Input tick(bool own_input_stalled, bool stopping);
    /// Before a command that acts on series: a camera's frames that are here count as having come before it. It may
    /// take a tenth of a second.
    void settle();
    /// Gives the broker all that waits.
    void flush();

    bool wait_for_room(std::chrono::milliseconds limit) const override { return broker_.wait_for_room(limit); }
    ByteBudget& budget() override { return broker_.budget(); }
    Problems& problems() override { return broker_.problems(); }
    void take(Message read, const RawMessage& message, size_t connection) override {
        add(0, connection, std::move(read), message);
    }
    void add_stray(const RawMessage& message, const std::string& reason) override {
        broker_.add_stray(message, reason);
    }

private:
    void add(size_t rank, size_t connection, Message read, const RawMessage& message);
    void hand_on(Received received);

    Leader& leader_;
    Broker& broker_;
    const Clock::duration grace_;
    const std::vector<size_t> first_feeds_;  // of each rank, and at the end the number of feeds
    std::mutex mutex_;
    bool held_up_ = false;
    SeriesMerger series_;
    CameraMerger camera_;
    PendingWork::Ticket listening_;
};

}  // namespace beambroker::ranks

#pragma once

#include <shared_mutex>

#include "broker/capacity.hpp"
#include "broker/ranks/remote_parts.hpp"
#include "broker/ranks/remote_workers.hpp"
#include "broker/stream/message.hpp"

namespace beambroker::ranks {

/// Rank 0's side of a job. The one Broker is there, and takes the other ranks' frames as proxies; this carries its
/// decisions to those ranks, and their news back. It must outlive that Broker. Any thread may call any member.
class Leader {
public:
    /// Waits until every rank is ready to take frames, and throws with the reason if one cannot be.
    Leader(Network& network, const Settings& settings, Capacity capacity, const std::string& task);
    /// Dismisses the other ranks, and waits until they have left.
    ~Leader();
    Leader(const Leader&) = delete;
    Leader& operator=(const Leader&) = delete;

    /// Where what the other ranks receive is to go. Neither may wait.
    struct Listener {
        std::function<void(size_t rank, size_t connection, Message, const RawMessage&)> take;
        std::function<void(const RawMessage&, const std::string& reason)> stray;
    };
    /// It holds until the ticket is gone.
    PendingWork::Ticket listen(Listener listener);

    /// To be called many times a second.
    void tick(order::Pace pace);
    void have_read(size_t rank, uint64_t id) { send(network_, rank, order::Read{id}); }

    /// Of the ranks from 1 on.
    std::vector<Line> lines() const;
    const Problems& problems() const { return problems_; }
    bool any(bool State::* flag) const;
    bool all(bool State::* flag) const;

    const Identity& identity() const { return identities_.front(); }
    const HostShare& share() const { return share_; }
    /// How the ranks were started, if that will make them slow.
    std::optional<std::string> advice() const;
    OtherParts& parts() { return parts_; }
    OtherWorkers& workers() { return workers_; }

private:
    template <class Expected>
    Expected expect(size_t rank);
    void meet(const Settings& settings, Capacity capacity);
    void attend(size_t rank);
    void hear(size_t rank, State state);
    void hear(size_t rank, news::Arrived news);
    void hear(size_t rank, const news::Unreadable& news);
    void hear(size_t rank, news::Forwarded news);
    RawMessage proxy_for(size_t rank, uint64_t ticket, size_t bytes);
    void pass_on(const RawMessage& message, const std::function<void(const Listener&)>& tell);

    Network& network_;
    const StreamProtocol protocol_;
    std::vector<Identity> identities_;
    HostShare share_;
    Problems problems_;
    RemoteParts parts_{network_};
    RemoteWorkers workers_{network_};

    std::shared_mutex listener_mutex_;
    std::optional<Listener> listener_;

    mutable std::mutex mutex_;
    std::map<size_t, Line> lines_;
    order::Pace pace_;
    std::atomic<bool> dismissed_ = false;
    std::vector<std::jthread> threads_;
};

}  // namespace beambroker::ranks

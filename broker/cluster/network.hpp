#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "broker/cluster/transport.hpp"
#include "core/bounded_queue.hpp"
#include "core/non_copyable.hpp"
#include "core/time.hpp"

namespace beambroker::ranks {

/// Carries messages of any size between rank 0 and each other rank, in order. Its thread is the only one that uses
/// MPI, and sends what has gathered meanwhile in one piece. Any thread may call any member.
class Network : NonCopyable {
public:
    /// Not every launcher ends a job that has lost a rank, so one that is silent for this long is taken for dead.
    static constexpr std::chrono::seconds silence_limit{60};

    explicit Network(const std::function<std::unique_ptr<Transport>()>& open);
    /// Leaves, and waits until its peers have.
    ~Network();

    size_t rank() const { return rank_; }
    size_t size() const { return size_; }

    /// It never waits. After `leave` it does nothing.
    void send(size_t to, ByteSpan message);
    /// Waits for the next message. Gives nothing once that rank has left.
    std::optional<Bytes> receive(size_t from) { return peers_.at(from).inbox.pop(); }
    double silent_s(size_t peer) const { return peers_.at(peer).silent_s; }
    void leave();
    /// Prints the reason, and ends every rank soon.
    void abort(const std::string& reason);

private:
    struct Peer {
        std::vector<Bytes> outbox;  ///< under the mutex
        BoundedQueue<Bytes> inbox{bounded_elsewhere};
        Bytes partial;
        std::atomic<double> silent_s = 0;
        bool left = false;
    };

    void run(Transport& transport);
    /// With the mutex held.
    void queue(size_t to, uint64_t head, ByteSpan body);
    bool send_queued(Transport& transport);
    static void take(Peer& peer, ByteSpan piece);
    void keep_in_touch(double passed_s);

    size_t rank_ = 0;
    size_t size_ = 1;
    std::map<size_t, Peer> peers_;

    std::mutex mutex_;
    std::condition_variable queued_;
    bool has_queued_ = false;
    bool left_ = false;
    std::string abort_reason_;

    std::promise<void> opened_;
    std::jthread thread_;
};

/// How many ranks mpirun or srun says it has started; nothing if neither started this process.
std::optional<size_t> launched_ranks();

/// Null unless this process is one of several ranks. Only then is MPI loaded, and it throws if that fails.
std::unique_ptr<Network> join_launched_ranks();

}  // namespace beambroker::ranks

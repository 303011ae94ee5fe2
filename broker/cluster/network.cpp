#include "broker/cluster/network.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include <dlfcn.h>
#include <fmt/core.h>

#include "core/error.hpp"
#include "core/task_thread.hpp"
#include "core/text.hpp"
#include "gpu/fft/companions.hpp"
#include "writer/series_record.hpp"

namespace beambroker::ranks {
namespace {

using std::chrono::microseconds;

// Between two ranks runs a stream of entries, each of which is a length and that many bytes, or one of these.
constexpr uint64_t heartbeat = UINT64_MAX;
constexpr uint64_t goodbye = UINT64_MAX - 1;

constexpr size_t most_piece_bytes = 16 << 20;
constexpr std::chrono::milliseconds heartbeat_interval{100};
// MPI can wait only by spinning, which would take a core from the analysis.
constexpr microseconds shortest_rest{50};
constexpr microseconds longest_rest{1000};

[[noreturn]] void fail_unconnected(size_t launched) {
    fail(
        "{} ranks were started, but not so that MPI can connect them; use srun --mpi=pmix or Open MPI's mpirun, or add "
        "--no-mpi to run each process alone",
        launched);
}

}  // namespace

Network::Network(const std::function<std::unique_ptr<Transport>()>& open) {
    const std::future<void> opened = opened_.get_future();
    thread_ = start_thread("mpi", [this, open] {
        const std::unique_ptr<Transport> transport = open();
        rank_ = transport->rank();
        size_ = transport->size();
        for (size_t peer = 0; peer < size_; ++peer) {
            if ((peer == 0) != (rank_ == 0)) peers_.try_emplace(peer);
        }
        opened_.set_value();
        run(*transport);
    });
    opened.wait();
}

Network::~Network() {
    leave();
}

void Network::queue(size_t to, uint64_t head, ByteSpan body) {
    if (left_) return;
    std::vector<Bytes>& outbox = peers_.at(to).outbox;
    if (outbox.empty() || outbox.back().size() >= most_piece_bytes) outbox.emplace_back();
    append_little_endian(outbox.back(), head);
    while (!body.empty()) {
        if (outbox.back().size() >= most_piece_bytes) outbox.emplace_back();
        const size_t size = std::min(body.size(), most_piece_bytes);
        append(outbox.back(), std::exchange(body, body.subspan(size)).first(size));
    }
    has_queued_ = true;
    queued_.notify_one();
}

void Network::send(size_t to, ByteSpan message) {
    const std::lock_guard lock{mutex_};
    queue(to, message.size(), message);
}

void Network::leave() {
    const std::lock_guard lock{mutex_};
    for (const auto& [rank, peer] : peers_) queue(rank, goodbye, {});
    left_ = true;
}

void Network::abort(const std::string& reason) {
    const std::lock_guard lock{mutex_};
    if (abort_reason_.empty()) abort_reason_ = reason;
}

/// True if nothing more will be sent.
bool Network::send_queued(Transport& transport) {
    std::unique_lock lock{mutex_};
    if (!abort_reason_.empty()) {
        std::ignore = std::fprintf(stderr, "beambroker: %s\n", abort_reason_.c_str());
        transport.abort(1);
    }
    std::vector<std::pair<size_t, Bytes>> pieces;
    if (std::exchange(has_queued_, false)) {
        for (auto& [rank, peer] : peers_) {
            for (Bytes& piece : std::exchange(peer.outbox, {})) pieces.emplace_back(rank, std::move(piece));
        }
    }
    const bool left = left_;
    lock.unlock();
    for (auto& [rank, piece] : pieces) transport.send(rank, std::move(piece));
    return left;
}

void Network::take(Peer& peer, ByteSpan piece) {
    peer.silent_s = 0;
    append(peer.partial, piece);
    ByteSpan rest = peer.partial;
    while (rest.size() >= sizeof(uint64_t)) {
        const auto head = load_little_endian<uint64_t>(rest.data());
        const size_t size = head < goodbye ? head : 0;
        if (rest.size() - sizeof head < size) break;
        const ByteSpan body = rest.subspan(sizeof head, size);
        if (head < goodbye) peer.inbox.push({body.begin(), body.end()}, 0);
        peer.left = peer.left || head == goodbye;
        rest = rest.subspan(sizeof head + size);
    }
    if (rest.size() < peer.partial.size()) peer.partial = Bytes{rest.begin(), rest.end()};
    if (peer.left) peer.inbox.close();
}

void Network::keep_in_touch(double passed_s) {
    // A job that was suspended as a whole has not been silent.
    constexpr double longest_step_s = 0.5;
    for (auto& [rank, peer] : peers_) {
        if (!peer.left) peer.silent_s = peer.silent_s + std::min(passed_s, longest_step_s);
        if (from_seconds(peer.silent_s) > silence_limit) {
            abort(
                fmt::format("rank {} has heard nothing from rank {} for {:.0f} s, and ends the job; run `beambroker "
                            "recover` on its data directory",
                            rank_, rank, peer.silent_s.load()));
        }
        const std::lock_guard lock{mutex_};
        queue(rank, heartbeat, {});
    }
}

void Network::run(Transport& transport) {
    auto last_beat = Clock::now();
    for (microseconds rest = shortest_rest;; rest = std::min(2 * rest, longest_rest)) {
        const bool left = send_queued(transport);
        std::optional<Transport::Piece> piece;
        for (size_t count = 0; count < size_ && (piece = transport.receive()); ++count) {
            take(peers_.at(piece->from), piece->bytes);
            rest = shortest_rest;
        }
        if (left && !transport.busy() && std::ranges::all_of(peers_, [](const auto& peer) { return peer.second.left; }))
            return;
        if (Clock::now() - last_beat >= heartbeat_interval) {
            keep_in_touch(seconds_since(std::exchange(last_beat, Clock::now())));
        }
        if (piece) continue;
        std::unique_lock lock{mutex_};
        if (queued_.wait_for(lock, transport.busy() ? shortest_rest : rest, [&] { return has_queued_; }))
            rest = shortest_rest;
    }
}

std::optional<size_t> launched_ranks() {
    // SLURM_NTASKS would not do: a batch script has it too, and so would a single process that it starts.
    for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
        const char* value = std::getenv(name);
        const std::optional<double> count = value != nullptr ? parse_number(value) : std::nullopt;
        if (count >= 1 && count < 1e9) return static_cast<size_t>(*count);
    }
    return std::nullopt;
}

std::unique_ptr<Network> join_launched_ranks() {
    const size_t launched = launched_ranks().value_or(1);
    if (launched == 1) return nullptr;
    if (launched > most_ranks) fail("{} ranks were started, and there can be at most {}", launched, most_ranks);
    // Open MPI would end the process with a message of its own.
    const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
    if (std::ranges::none_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"}, is_set))
        fail_unconnected(launched);
    // It is never unloaded, and MPI's own plugins may need its library's symbols.
    void* module = dlopen(fft::companion_path("beambroker-mpi.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
    void* open = module != nullptr ? dlsym(module, open_transport_symbol) : nullptr;
    if (open == nullptr) {
        fail(
            "{} ranks were started, but MPI cannot be loaded: {}; install Open MPI and a build that has its module, or "
            "add --no-mpi to run each process alone",
            launched, dlerror());
    }
    auto network = std::make_unique<Network>(
        [open] { return std::unique_ptr<Transport>{reinterpret_cast<OpenTransport>(open)()}; });
    if (network->size() != launched) fail_unconnected(launched);
    return network;
}

}  // namespace beambroker::ranks

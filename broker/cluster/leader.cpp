#include "broker/cluster/leader.hpp"

#include <algorithm>
#include <random>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/non_copyable.hpp"
#include "core/text.hpp"
#include "writer/writer.hpp"

namespace beambroker::ranks {
namespace {

constexpr double silent_after_s = 5;

/// A file by which ranks can tell that they see the same directory.
class Token : NonCopyable {
public:
    explicit Token(const Path& directory)
        : path_{File::create(directory / fmt::format(".ranks-{:x}", std::random_device{}())).path()} {}
    ~Token() {
        std::error_code ignored;
        std::filesystem::remove(path_, ignored);
    }

    const Path& path() const { return path_; }

private:
    Path path_;
};

}  // namespace

Leader::Leader(Network& network, const Settings& settings, Capacity capacity, const std::string& task)
    : network_{network}, protocol_{settings.input.protocol}, identities_{Identity::own(task)} {
    meet(settings, capacity);
    threads_.reserve(network_.size());
    for (size_t rank = 1; rank < network_.size(); ++rank) {
        threads_.push_back(start_thread(fmt::format("rank-{}", rank), [this, rank] { attend(rank); }));
    }
}

Leader::~Leader() {
    dismissed_ = true;
    network_.leave();
}

template <class Expected>
Expected Leader::expect(size_t rank) {
    std::optional<ToLeader> report = receive_from_member(network_, rank);
    if (const auto* failed = report ? std::get_if<to_leader::Failed>(&*report) : nullptr)
        fail("rank {}: {}", rank, failed->reason);
    if (!report || !std::holds_alternative<Expected>(*report)) fail("rank {} did not start", rank);
    return std::get<Expected>(std::move(*report));
}

void Leader::meet(const Settings& settings, Capacity capacity) {
    for (size_t rank = 1; rank < network_.size(); ++rank) {
        const Identity& other = identities_.emplace_back(expect<Identity>(rank));
        if (other.version != identities_.front().version) {
            fail("rank {} is beambroker {}, but rank 0 is {}", rank, other.version, identities_.front().version);
        }
        if (other.task != identities_.front().task) {
            fail("rank {} was started to {}, but rank 0 to {}; all ranks do one job, unless --no-mpi runs each alone",
                 rank, printable(other.task, 300), printable(identities_.front().task, 300));
        }
    }
    const std::vector<HostShare> shares = share_hosts(identities_);
    share_ = shares.front();
    std::optional<Token> token;
    if (settings.writer.enabled) token.emplace(make_data_directory(settings.writer));
    for (size_t rank = 1; rank < network_.size(); ++rank) {
        send(network_, rank,
             to_member::Welcome{shares[rank], token ? std::optional{token->path().string()} : std::nullopt,
                                capacity.probes_fft});
    }
    for (size_t rank = 1; rank < network_.size(); ++rank) {
        statuses_[rank] = {identities_[rank], expect<State>(rank)};
    }
}

std::optional<std::string> Leader::advice() const {
    constexpr size_t threads_of_a_core = 2;
    const auto bound = std::ranges::count_if(identities_, [](const Identity& rank) {
        return rank.cores.size() <= threads_of_a_core && rank.cores.size() < std::thread::hardware_concurrency();
    });
    if (bound == 0) return std::nullopt;
    return fmt::format(
        "{} of {} ranks may use only a core or two, though a rank has many threads; give mpirun "
        "--bind-to none, or srun --cpus-per-task",
        bound, identities_.size());
}

void Leader::attend(size_t rank) {
    const auto dispatch = [&]<class Kind>(Kind& report) {
        if constexpr (std::is_same_v<Kind, to_leader::Failed>) {
            throw Error{report.reason};
        } else if constexpr (requires { parts_.hear(rank, report); }) {
            parts_.hear(rank, report);
        } else if constexpr (!std::is_same_v<Kind, Identity>) {
            hear(rank, std::move(report));
        }
    };
    try {
        while (std::optional<ToLeader> report = receive_from_member(network_, rank)) std::visit(dispatch, *report);
        if (!dismissed_) fail("it left before the job was over");
    } catch (const std::exception& error) {
        // What waits for that rank would wait for ever.
        if (!dismissed_) network_.abort(fmt::format("rank {}: {}", rank, error.what()));
    }
}

PendingWork::Ticket Leader::listen(const Listener& listener) {
    const std::lock_guard lock{listener_mutex_};
    listener_ = listener;
    return {this, [this](const void*) {
                const std::lock_guard again{listener_mutex_};
                listener_.reset();
            }};
}

OtherRanks Leader::for_broker() {
    OtherRanks others{share_, &parts_, network_.size() - 1};
    for (const RankStatus& rank : statuses()) others.workers += rank.state.analysis.state.workers;
    others.send = [this](size_t rank, link::ToWorkers request) { send(network_, rank, std::move(request)); };
    others.listen = [this](std::function<void(size_t, link::FromWorkers)> listener) -> PendingWork::Ticket {
        const std::lock_guard lock{listener_mutex_};
        workers_listener_ = std::move(listener);
        return {this, [this](const void*) {
                    const std::lock_guard again{listener_mutex_};
                    workers_listener_ = nullptr;
                }};
    };
    return others;
}

void Leader::hear(size_t rank, link::FromWorkers answer) {
    if (const auto* result = std::get_if<link::Result>(&answer);
        result != nullptr && result->result.outcome == Outcome::analysed) {
        const std::lock_guard lock{mutex_};
        ++statuses_.at(rank).frames_analysed;
    }
    const std::shared_lock lock{listener_mutex_};
    if (workers_listener_) workers_listener_(rank, std::move(answer));
}

RawMessage Leader::proxy_for(size_t rank, uint64_t ticket, size_t bytes) {
    const auto release = [&network = network_](const Proxy* gone) {
        const std::unique_ptr<const Proxy> proxy{gone};
        send(network, proxy->rank, to_member::Release{proxy->ticket});
    };
    return {.proxy{new Proxy{rank, ticket, bytes}, release}};
}

void Leader::pass_on(const RawMessage& message, const std::function<void(const Listener&)>& tell) {
    const std::shared_lock lock{listener_mutex_};
    if (listener_) return tell(*listener_);
    if (message.proxy) parts_.keep_stray(*message.proxy, "it came as the job was ending");
}

void Leader::hear(size_t rank, to_leader::Arrived report) {
    {
        const std::lock_guard lock{mutex_};
        ++statuses_.at(rank).frames_received;
        std::shared_ptr<const NegativeMarks>& marks = marks_[{rank, report.connection}];
        if (report.new_marks)
            marks = report.new_marks->any() ? std::make_shared<NegativeMarks>(std::move(*report.new_marks)) : nullptr;
        report.frame.negative_marks = marks;
    }
    const RawMessage message = report.frame.message = proxy_for(rank, report.ticket, report.bytes);
    pass_on(message, [&](const Listener& listener) {
        if (!report.camera) return listener.take(rank, report.connection, std::move(report.frame), message);
        const auto [number, announced, counts_from_zero] = *report.camera;
        listener.take(rank, report.connection,
                      CameraFrame{std::move(report.frame), number, announced, counts_from_zero}, message);
    });
}

void Leader::hear(size_t rank, const to_leader::Unreadable& report) {
    const RawMessage message = proxy_for(rank, report.ticket, report.bytes);
    pass_on(message, [&](const Listener& listener) { listener.stray(message, report.reason); });
}

void Leader::hear(size_t rank, to_leader::Forwarded report) {
    RawMessage message;
    for (Bytes& part : report.parts) message.parts.push_back(SharedBytes::from(std::move(part)));
    pass_on(message, [&](const Listener& listener) {
        std::optional<Message> read;
        try {
            read = read_message(message, protocol_);
        } catch (const std::exception& error) {
            return listener.stray(message, error.what());
        }
        listener.take(rank, report.connection, std::move(*read), message);
    });
}

void Leader::hear(size_t rank, State state) {
    const std::lock_guard lock{mutex_};
    statuses_.at(rank).state = std::move(state);
}

void Leader::tick(Pace pace) {
    const std::lock_guard lock{mutex_};
    const bool changed = std::exchange(pace_, pace) != pace;
    for (const auto& [rank, status] : statuses_) {
        if (changed) send(network_, rank, pace);
        const std::string topic = fmt::format("rank {}", rank);
        const std::string who = fmt::format("{} ({})", topic, status.identity.host);
        if (network_.silent_s(rank) > silent_after_s) {
            problems_.raise(topic, fmt::format("{} is silent; after {} s of that the job is ended", who,
                                               Network::silence_limit.count()));
        } else if (status.state.health == Health::ok) {
            problems_.clear(topic);
        } else {
            const std::string text = fmt::format("{}: {}", who, join(status.state.problems, "; "));
            status.state.health == Health::degraded ? problems_.raise(topic, text) : problems_.caution(topic, text);
        }
    }
}

std::vector<RankStatus> Leader::statuses() const {
    std::vector<RankStatus> all;
    const std::lock_guard lock{mutex_};
    for (const auto& [rank, status] : statuses_) {
        all.push_back(status);
        all.back().silent_s = network_.silent_s(rank);
    }
    return all;
}

}  // namespace beambroker::ranks

#include "app/cli/job.hpp"

#include "app/cli/terminal.hpp"
#include "broker/cluster/member.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

namespace beambroker::cli {
namespace {

void require_fit_for_ranks(const Job::Work& work) {
    if (work.source) return;
    if (work.settings->publish.relay)
        fail("publish.relay cannot be used with several ranks: none has the whole stream");
    if (work.settings->input.socket == InputSocket::sub) {
        fail("input.socket cannot be \"sub\" with several ranks: each would get every frame");
    }
}

}  // namespace

// mpirun passes SIGUSR1 on to the ranks, but follows SIGTERM with SIGKILL.
Job::Job(bool without_mpi)
    : signals_{ranks::launched_ranks() ? Signals::User1::stops : Signals::User1::untouched},
      network_{without_mpi ? nullptr : ranks::join_launched_ranks()} {}

int Job::run(const std::function<Work()>& prepare, const Lead& lead) const {
    if (network_ && network_->rank() > 0) {
        follow(prepare);
        return exit_ok;
    }
    Work work = prepare();
    if (Peers none; !network_) return lead(work, none);
    require_fit_for_ranks(work);
    ranks::Leader leader{*network_, *work.settings,
                         Capacity::of(*work.settings, work.source ? Mode::offline : Mode::live), work.task};
    if (const auto advice = leader.advice()) show(stderr, fmt::format("beambroker: warning: {}\n", *advice));
    return lead(work, leader);
}

void Job::follow(const std::function<Work()>& prepare) const try {
    const Work work = prepare();
    require_fit_for_ranks(work);
    // Rank 0 logs this rank's problems.
    const log::Session session{work.settings->log_level == "debug" ? "debug" : "off"};
    const auto member = ranks::Member::join(*network_, *work.settings, work.task, work.source.get());
    while (member && member->tick()) {
        if (signals_.wait(std::chrono::milliseconds{20}) == Signals::Received::stop) member->request_stop();
    }
} catch (const std::exception& error) {
    send(*network_, ranks::to_leader::Failed{error.what()});
}

}  // namespace beambroker::cli

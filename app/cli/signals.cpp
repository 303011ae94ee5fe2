#include "app/cli/signals.hpp"

#include <tuple>

#include <pthread.h>

namespace beambroker::cli {

Signals::Signals(User1 user1) {
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    sigemptyset(&set_);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&set_, signal);
    if (user1 == User1::stops) sigaddset(&set_, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set_, nullptr);
}

void Signals::release() const {
    pthread_sigmask(SIG_UNBLOCK, &set_, nullptr);
}

Signals::Received Signals::wait(std::chrono::milliseconds limit) const {
    const timespec timeout{limit.count() / 1000, limit.count() % 1000 * 1'000'000};
    const int signal = sigtimedwait(&set_, nullptr, &timeout);
    if (signal < 0) return Received::nothing;
    return signal == SIGHUP ? Received::hangup : Received::stop;
}

}  // namespace beambroker::cli

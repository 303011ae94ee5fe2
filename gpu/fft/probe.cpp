#include "gpu/fft/probe.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/error.hpp"
#include "core/non_copyable.hpp"
#include "core/text.hpp"
#include "core/time.hpp"
#include "gpu/fft/companions.hpp"

namespace beambroker::fft {
namespace {

constexpr int poll_interval_ms = 10;
constexpr size_t kept_output_bytes = 4096;

/// Gives 0 or an error number. The child gets none of this process's descriptors, blocked signals or ignored ones,
/// and a process group of its own, so that it can be killed with all that it starts.
int spawn(pid_t& child, std::vector<std::string> command, int output) {
    std::vector<char*> words(command.size() + 1);
    for (size_t word = 0; word < command.size(); ++word) words[word] = command[word].data();
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (error == 0) error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (error == 0) error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (error == 0) error = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (error == 0) error = posix_spawn(&child, words[0], &actions, &attributes, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/// A process whose output is collected, and which does not outlive this object.
class Child : NonCopyable {
public:
    explicit Child(const std::vector<std::string>& command) {
        std::array<int, 2> ends{};
        if (pipe2(ends.data(), O_CLOEXEC) != 0) {
            fail("the probe could not be started: {}", std::generic_category().message(errno));
        }
        const int error = spawn(id_, command, ends[1]);
        close(ends[1]);
        if (error != 0) {
            close(ends[0]);
            fail("the probe {} could not be started: {}", command[0], std::generic_category().message(error));
        }
        pipe_ = ends[0];
    }

    ~Child() {
        if (pipe_ >= 0) close(pipe_);
        if (ended_) return;
        kill(-id_, SIGKILL);
        // A process that hangs inside the driver may never end, so nobody who matters waits for it.
        try {
            std::thread{[id = id_] { waitpid(id, nullptr, 0); }}.detach();
        } catch (const std::system_error&) {
            waitpid(id_, nullptr, WNOHANG);
        }
    }

    /// Waits a moment. True once the process has ended and what it printed has been read.
    bool finished() {
        // Where SIGCHLD is ignored this fails once the child has gone, and only its output tells how it went.
        if (!ended_) ended_ = waitpid(id_, &status_, WNOHANG) != 0;
        const bool more = read_output(ended_ ? 0 : poll_interval_ms);
        return ended_ && !more;
    }

    int status() const { return status_; }

    std::string last_line() const {
        const auto lines = split_lines(trim(output_));
        return lines.empty() ? "" : printable(lines.back(), 300);
    }

private:
    bool read_output(int wait_ms) {
        pollfd readable{pipe_, POLLIN, 0};
        if (poll(&readable, 1, wait_ms) <= 0) return false;
        std::array<char, kept_output_bytes> bytes{};
        const ssize_t count = read(pipe_, bytes.data(), bytes.size());
        if (count <= 0) {
            close(std::exchange(pipe_, -1));
            return false;
        }
        output_.append(bytes.data(), static_cast<size_t>(count));
        if (output_.size() > kept_output_bytes) output_.erase(0, output_.size() - kept_output_bytes);
        return true;
    }

    pid_t id_ = 0;
    int pipe_ = -1;
    int status_ = 0;
    bool ended_ = false;
    std::string output_;
};

std::optional<std::string> fault_of(int status, const std::string& last_line) {
    if (WIFSIGNALED(status)) {
        const char* signal = sigdescr_np(WTERMSIG(status));
        return fmt::format("the probe crashed ({})", signal == nullptr ? "an unknown signal" : signal);
    }
    const bool said_passed = last_line == probe_passed;
    if (WEXITSTATUS(status) == 0 && said_passed) return std::nullopt;
    if (!last_line.empty() && !said_passed) return last_line;
    return fmt::format("the probe ended with status {} and gave no reason", WEXITSTATUS(status));
}

}  // namespace

std::string probe_program() {
    return companion_path("beambroker-fft-probe");
}

std::optional<std::string> find_fault(const Probe& probe, FftBackend backend, const std::stop_token& stop) {
    std::vector<std::string> command = probe.command;
    command.emplace_back(name_of(backend));
    const Clock::time_point deadline = Clock::now() + probe.time_limit;
    try {
        Child child{command};
        while (!child.finished()) {
            if (stop.stop_requested()) return "the probe was stopped";
            if (Clock::now() > deadline) {
                return fmt::format("the probe did not end within {:g} s",
                                   std::chrono::duration<double>{probe.time_limit}.count());
            }
        }
        return fault_of(child.status(), child.last_line());
    } catch (const Error& error) {
        return error.what();
    }
}

}  // namespace beambroker::fft

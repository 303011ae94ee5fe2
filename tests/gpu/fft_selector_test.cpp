#include <csignal>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu/device.hpp"
#include "gpu/fft/selector.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

using namespace std::chrono_literals;
using enum FftBackend;

/// A shell script in place of the probe. The back end's name is its $1.
fft::Probe script(const std::string& text, std::chrono::milliseconds time_limit = 60s) {
    return {{"/bin/sh", "-c", text, "probe"}, time_limit};
}

fft::Probe failing_for(const std::string& pattern) {
    return script("case $1 in " + pattern + ") echo \"no lib$1\"; exit 1;; esac; echo passed");
}

std::string fault_of(const fft::Probe& probe, FftBackend backend = cufft) {
    return fft::find_fault(probe, backend).value_or("no fault");
}

template <class Condition>
bool eventually(const Condition& condition) {
    const auto deadline = Clock::now() + 20s;
    while (!condition() && Clock::now() < deadline) std::this_thread::sleep_for(2ms);
    return condition();
}

TEST_CASE("the real probe passes FFTW, and says why a device back end cannot work without a GPU", "[fft]") {
    CHECK(fault_of({}, fftw) == "no fault");
    const gpu::DeviceInfo device = gpu::find_device();
    if (!device.usable) CHECK(fault_of({}, vkfft) == device.description);
}

TEST_CASE("a probe that fails, crashes, says nothing or is missing gives its cause", "[fft]") {
    CHECK(fault_of(script("seq 100000; echo \"$1 is broken\" >&2; exit 1")) == "cufft is broken");
    CHECK(fault_of(script("ulimit -c 0; echo passed; kill -SEGV $$")) == "the probe crashed (Segmentation fault)");
    CHECK_MENTIONS(fault_of(script("echo passed; exit 3")), "status 3");
    CHECK_MENTIONS(fault_of(script("true")), "gave no reason");
    CHECK_MENTIONS(fault_of({{"/no/such/probe"}}), "/no/such/probe could not be started: No such file");
}

TEST_CASE("a probe that hangs is killed at its time limit, and leaves no process", "[fft][threads]") {
    const std::string hang = GENERATE("exec sleep 600", "exec sleep 600 >&- 2>&-", "exec yes");
    CHECK(fault_of(script(hang, 100ms)) == "the probe did not end within 0.1 s");
    CHECK(eventually([] {
        siginfo_t info{};
        return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0;
    }));
}

TEST_CASE("a probe inherits no descriptor, and no blocked or ignored signal", "[fft]") {
    const int descriptor = open("/dev/null", O_RDONLY);
    const std::string open_descriptor = "/proc/$$/fd/" + std::to_string(descriptor);
    CHECK(fault_of(script("test -e /proc/$$/fd/1 && test ! -e " + open_descriptor + " && echo passed")) == "no fault");
    close(descriptor);

    sigset_t blocked;
    sigset_t before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    // A shell would clear the mask itself. Its last argument is no file, which -s keeps grep quiet about.
    CHECK_MENTIONS(fault_of({{"/bin/grep", "-hs", "SigBlk", "/proc/self/status"}}), "0000000000000000");
    pthread_sigmask(SIG_SETMASK, &before, nullptr);

    const auto handler = std::signal(SIGPIPE, SIG_IGN);
    CHECK(fault_of(script("kill -PIPE $$; echo passed")) == "the probe crashed (Broken pipe)");
    std::signal(SIGPIPE, handler);
}

TEST_CASE("a probe is judged by its output where SIGCHLD is ignored", "[fft]") {
    const auto handler = std::signal(SIGCHLD, SIG_IGN);
    CHECK(fault_of(failing_for("vkfft"), cufft) == "no fault");
    CHECK(fault_of(failing_for("vkfft"), vkfft) == "no libvkfft");
    std::signal(SIGCHLD, handler);
}

TEST_CASE("a back end that fails its probe gives way to the next, with a warning", "[fft][threads]") {
    struct Case {
        FftBackend wanted;
        const char* broken;
        FftBackend chosen;
        const char* warning;
    };
    const Case test = GENERATE(values<Case>({
        {automatic, "none", cufft, ""},
        {automatic, "vkfft", cufft, ""},
        {automatic, "cufft", vkfft, "FFTs use vkfft, because cufft is not available: no libcufft"},
        {automatic, "*", fftw, "no libcufft; vkfft is not available: no libvkfft"},
        {vkfft, "cufft", vkfft, ""},
        {vkfft, "vkfft", cufft, "FFTs use cufft, because vkfft is not available: no libvkfft"},
        {vkfft, "*", fftw, "no libvkfft; cufft is not available: no libcufft"},
        {cufft, "cufft", fftw, "FFTs use fftw, because cufft is not available: no libcufft"},
        {fftw, "*", fftw, ""},
    }));
    Problems problems;
    const fft::Selector selector{test.wanted, true, problems, failing_for(test.broken)};
    CHECK(selector.wait() == test.chosen);
    REQUIRE(eventually([&] { return !selector.status().probing; }));
    CHECK(selector.status().chosen == test.chosen);
    const std::vector<std::string> lines = problems.summary().lines;
    REQUIRE(lines.size() == (*test.warning == '\0' ? 0 : 1));
    if (!lines.empty()) CHECK(lines[0].ends_with(test.warning));
}

TEST_CASE("the status lists the back ends that work, and why the others do not", "[fft][threads]") {
    Problems problems;
    const fft::Selector selector{fftw, true, problems, failing_for("cufft")};
    REQUIRE(eventually([&] { return !selector.status().probing; }));
    CHECK(selector.status().available == std::vector{vkfft, fftw});
    CHECK(selector.status().unavailable == std::map<FftBackend, std::string>{{cufft, "no libcufft"}});
}

TEST_CASE("with no GPU in use FFTW is chosen at once, with a warning only if another was asked for", "[fft]") {
    const FftBackend wanted = GENERATE(automatic, fftw, cufft, vkfft);
    Problems problems;
    const fft::Selector selector{wanted, false, problems, script("echo passed")};
    const fft::Selector::Status status = selector.status();
    CHECK(status.chosen == fftw);
    CHECK(!status.probing);
    CHECK(status.available == std::vector{fftw});
    CHECK(status.unavailable.at(cufft) == "no GPU is in use");
    CHECK(problems.summary().health == (runs_on_device(wanted) ? Health::warning : Health::ok));
}

TEST_CASE("a hanging probe delays neither start, status, a stopped caller nor shutdown", "[fft][threads]") {
    Problems problems;
    const auto start = Clock::now();
    {
        const fft::Selector selector{automatic, true, problems, script("exec sleep 600")};
        CHECK(selector.status().probing);
        CHECK(!selector.status().chosen);
        FftBackend given = automatic;
        {
            const std::jthread caller{[&](const std::stop_token& stop) { given = selector.wait(stop); }};
        }
        CHECK(given == fftw);
        CHECK(fft::Selector{fftw, true, problems, script("exec sleep 600")}.wait() == fftw);
    }
    CHECK(seconds_since(start) < 10);
    CHECK(problems.summary().health == Health::ok);
}

TEST_CASE("the choice does not wait for the probe of a back end that is not needed", "[fft][threads]") {
    Problems problems;
    const fft::Selector selector{vkfft, true, problems, script("test $1 = vkfft || exec sleep 600; echo passed")};
    CHECK(selector.wait() == vkfft);
    CHECK(selector.status().probing);
}

}  // namespace
}  // namespace beambroker::test

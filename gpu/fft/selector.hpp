#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "core/fft_backend.hpp"
#include "core/non_copyable.hpp"
#include "core/problems.hpp"
#include "gpu/fft/probe.hpp"

namespace beambroker::fft {

/// Chooses the process's FFT back end, by probing those of the GPU in the background. Neither making nor destroying
/// it waits for a probe, and with no GPU in use it starts none. Any thread may ask it.
class Selector : NonCopyable {
public:
    Selector(FftBackend wanted, bool gpu_in_use, Problems& problems, Probe probe = {});
    ~Selector();

    /// Waits until the choice is made; it never changes afterwards. A caller that is told to stop first gets FFTW.
    FftBackend wait(const std::stop_token& stop = {}) const;

    /// A back end that is still to be probed is in neither list.
    struct Status {
        FftBackend wanted = FftBackend::automatic;
        std::optional<FftBackend> chosen;
        bool probing = false;
        std::vector<FftBackend> available;
        std::map<FftBackend, std::string> unavailable;  ///< and why
    };
    /// Never waits for a probe.
    Status status() const;

private:
    void probe_all(const Probe& probe);
    void record(FftBackend backend, const std::optional<std::string>& fault);
    void choose_if_possible();

    Problems& problems_;
    bool warns_;
    mutable std::mutex mutex_;
    mutable std::condition_variable_any chosen_;
    Status status_;
    std::stop_source stop_;
    std::jthread thread_;
};

}  // namespace beambroker::fft

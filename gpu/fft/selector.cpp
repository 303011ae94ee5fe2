#include "gpu/fft/selector.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/task_thread.hpp"
#include "core/text.hpp"

namespace beambroker::fft {
namespace {

/// The first of these that works is taken.
std::vector<FftBackend> preferences(FftBackend wanted) {
    using enum FftBackend;
    if (wanted == automatic) return {cufft, vkfft, fftw};
    if (wanted == vkfft) return {vkfft, cufft, fftw};
    if (wanted == cufft) return {cufft, fftw};
    return {fftw};
}

}  // namespace

Selector::Selector(FftBackend wanted, bool gpu_in_use, Problems& problems, Probe probe)
    : problems_{problems},
      warns_{gpu_in_use || wanted != FftBackend::automatic},
      status_{.wanted = wanted, .probing = true, .available = {FftBackend::fftw}} {
    choose_if_possible();
    if (gpu_in_use) {
        thread_ = start_thread("fft-probe", [this, probe = std::move(probe)] { probe_all(probe); });
    } else {
        for (const FftBackend backend : {FftBackend::cufft, FftBackend::vkfft}) record(backend, "no GPU is in use");
    }
}

Selector::~Selector() {
    stop_.request_stop();
}

FftBackend Selector::wait(const std::stop_token& stop) const {
    std::unique_lock lock{mutex_};
    chosen_.wait(lock, stop, [&] { return status_.chosen.has_value(); });
    return status_.chosen.value_or(FftBackend::fftw);
}

Selector::Status Selector::status() const {
    const std::lock_guard lock{mutex_};
    return status_;
}

void Selector::probe_all(const Probe& probe) {
    // One at a time, since each takes a context's worth of device memory, and the wanted one first.
    std::array order{FftBackend::cufft, FftBackend::vkfft};
    if (status().wanted == order[1]) std::swap(order[0], order[1]);
    for (const FftBackend backend : order) {
        const std::optional<std::string> fault = find_fault(probe, backend, stop_.get_token());
        if (stop_.stop_requested()) return;
        record(backend, fault);
    }
}

void Selector::record(FftBackend backend, const std::optional<std::string>& fault) {
    const std::lock_guard lock{mutex_};
    if (fault) {
        status_.unavailable[backend] = *fault;
    } else {
        status_.available.insert(std::ranges::lower_bound(status_.available, backend), backend);
    }
    status_.probing = status_.available.size() + status_.unavailable.size() < preferences(FftBackend::automatic).size();
    if (!status_.chosen) choose_if_possible();
}

void Selector::choose_if_possible() {
    std::vector<std::string> faults;
    for (const FftBackend backend : preferences(status_.wanted)) {
        if (const auto fault = status_.unavailable.find(backend); fault != status_.unavailable.end()) {
            faults.push_back(fmt::format("{} is not available: {}", name_of(backend), fault->second));
            continue;
        }
        if (std::ranges::count(status_.available, backend) == 0) return;  // its probe is still to come
        if (warns_ && !faults.empty()) {
            problems_.warn("fft", fmt::format("FFTs use {}, because {}", name_of(backend), join(faults, "; ")));
        }
        status_.chosen = backend;
        chosen_.notify_all();
        return;
    }
}

}  // namespace beambroker::fft

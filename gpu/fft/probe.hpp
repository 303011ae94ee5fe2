#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/fft_backend.hpp"

namespace beambroker::fft {

/// The last line that a probe prints when its back end works.
constexpr const char* probe_passed = "passed";

/// The probe that is built with the program.
std::string probe_program();

struct Probe {
    /// A program's path and its arguments. The back end's name is added as the last.
    std::vector<std::string> command{probe_program()};
    std::chrono::milliseconds time_limit = std::chrono::seconds{30};
};

/// Tries a back end in a new process, where neither a crash nor a spoilt CUDA context can reach this one. Gives why
/// it does not work, or nothing if it does. A request to stop ends the process at once.
std::optional<std::string> find_fault(const Probe& probe, FftBackend backend, const std::stop_token& stop = {});

}  // namespace beambroker::fft

#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "analysis/scattering/fit/terms.hpp"
#include "core/non_copyable.hpp"
#include "core/time.hpp"
#include "gpu/device.hpp"

namespace beambroker::saxs {

struct Deadline {
    Clock::time_point time = Clock::time_point::max();
    const std::atomic<bool>* given_up = nullptr;

    bool has_passed() const { return Clock::now() >= time || (given_up != nullptr && *given_up); }
};

/// Adds up terms at a set of points, on one processor and for one thread.
class Summer : public Interface {
public:
    /// They stay until the next are set. For a curve `qy` is empty, and `qx` is not negative.
    virtual void set_points(std::span<const double> qx, std::span<const double> qy) = 0;
    /// `sums` gets a row for each of `batch`, which have one kernel. False if it gave up at the deadline.
    virtual bool sum(std::span<const Terms> batch, Precision precision, Deadline deadline, std::span<double> sums) = 0;
};

std::unique_ptr<Summer> make_cpu_summer();
/// Only with CUDA. With a stream of its own, on the thread's device. It and its members throw gpu::Error.
std::unique_ptr<Summer> make_gpu_summer(gpu::Fallbacks& fallbacks);

// These add the terms to `sums`. The points have `spare_lanes` more entries than that, and `qy` is null for a curve.
void add_terms(Kernel kernel, std::span<const Term<float>> terms, const float* qx, const float* qy,
               std::span<double> sums);
void add_terms(Kernel kernel, std::span<const Term<double>> terms, const double* qx, const double* qy,
               std::span<double> sums);

}  // namespace beambroker::saxs

#pragma once

#include <optional>

#include "analysis/nufft/nufft.hpp"
#include "analysis/nufft/workspace.hpp"

namespace beambroker::nufft {

/// Dense and row-major.
template <class T>
struct Array {
    std::vector<size_t> shape;
    std::vector<T> data;
};

enum class Direction { forward, adjoint };

/// Transforms arrays in host memory with any back end, and checks their shapes. For a device back end it has a stream
/// of its own, copies there and back, and waits. If the GPU fails, the CPU answers.
template <class Real>
class HostPlan {
public:
    using Complex = std::complex<Real>;

    HostPlan(Spec spec, FftBackend backend, gpu::Fallbacks& fallbacks);

    /// [count, D]; in one dimension also [count]. After an Error the plan has no nodes.
    void set_nodes(Array<Real> nodes);
    Array<Complex> forward(const Array<Complex>& modes) { return transform(Direction::forward, modes); }
    Array<Complex> adjoint(const Array<Complex>& values) { return transform(Direction::adjoint, values); }
    /// To time it, the transform can be done many times between the copies.
    Array<Complex> transform(Direction direction, const Array<Complex>& input, size_t repeats = 1);

    // These are of the engine that answered last.
    const Layout& layout() const { return layout_; }
    bool on_device() const { return on_device_; }
    const Times& times() const { return times_; }
    /// The mean wall-clock time of one transform, without the copies.
    double transform_s() const { return transform_s_; }

private:
    struct Side {
        std::unique_ptr<Workspace> workspace;  ///< on the device
        std::optional<Plan<Real>> plan;
        bool has_nodes = false;
    };

    template <class Work>
    void run(const Work& work);
    void give_nodes(Side& side);

    Spec spec_;
    FftBackend backend_;
    gpu::Fallbacks& fallbacks_;
    Layout layout_;
    std::vector<Real> nodes_;
    Side cpu_;
    Side gpu_;
    bool on_device_ = false;
    Times times_;
    double transform_s_ = 0;
};

extern template class HostPlan<float>;
extern template class HostPlan<double>;

}  // namespace beambroker::nufft

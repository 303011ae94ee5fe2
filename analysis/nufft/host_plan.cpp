#include "analysis/nufft/host_plan.hpp"

#include <functional>
#include <numeric>

#include "core/error.hpp"
#include "core/time.hpp"
#include "gpu/fallback.hpp"

namespace beambroker::nufft {
namespace {

size_t size_of(const std::vector<size_t>& shape) {
    return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies{});
}

template <class T>
void check_shape(const char* name, const Array<T>& array, const std::vector<size_t>& planned) {
    if (array.shape != planned)
        fail("the {} have shape {}, but the plan takes {}", name, describe(array.shape), describe(planned));
    if (array.data.size() != size_of(planned))
        fail("the {} have shape {}, but there are {} numbers", name, describe(planned), array.data.size());
}

/// The same values where the plan works.
template <class T>
const T* placed(const std::vector<T>& values, Workspace* workspace) {
    if (workspace == nullptr || values.empty()) return values.data();
    void* const copy = workspace->room(Workspace::Slot::input, values.size() * sizeof(T));
    workspace->copy(copy, values.data(), values.size() * sizeof(T));
    return static_cast<const T*>(copy);
}

}  // namespace

template <class Real>
HostPlan<Real>::HostPlan(Spec spec, FftBackend backend, gpu::Fallbacks& fallbacks)
    : spec_{std::move(spec)},
      backend_{backend},
      fallbacks_{fallbacks},
      layout_{spec_, std::is_same_v<Real, double>, runs_on_device(backend)} {
    if (backend == FftBackend::automatic) fail("a NUFFT plan needs a chosen back end, not \"auto\"");
    run([](Side&) {});
}

template <class Real>
void HostPlan<Real>::give_nodes(Side& side) {
    if (side.has_nodes) return;
    side.plan->set_nodes(placed(nodes_, side.workspace.get()), nodes_.size() / layout_.dimensions());
    side.has_nodes = true;
}

template <class Real>
template <class Work>
void HostPlan<Real>::run(const Work& work) {
    const auto run_on = [&](Side& side) {
        give_nodes(side);
        work(side);
        layout_ = side.plan->layout();
        on_device_ = side.plan->on_device();
        times_ = side.plan->times();
    };
    const auto on_cpu = [&] {
        gpu_.plan.reset();  // before its stream
        gpu_ = {};
        if (!cpu_.plan) cpu_.plan.emplace(spec_);
        run_on(cpu_);
    };
    const auto on_gpu = [&] {
        if (!gpu_.workspace) gpu_.workspace = gpu::only_with_cuda([&] { return make_workspace(fallbacks_); });
        if (!gpu_.plan) gpu_.plan.emplace(spec_, backend_, gpu_.workspace->stream());
        run_on(gpu_);
    };
    if (!runs_on_device(backend_)) return on_cpu();
    gpu::with_fallback(fallbacks_, gpu::Fallback::nufft, on_gpu, on_cpu);
}

template <class Real>
void HostPlan<Real>::set_nodes(Array<Real> nodes) {
    nodes_.clear();
    cpu_.has_nodes = gpu_.has_nodes = false;
    const size_t dimensions = layout_.dimensions();
    if (dimensions == 1 && nodes.shape.size() == 1) nodes.shape.push_back(1);
    if (nodes.shape.size() != 2 || nodes.shape[1] != dimensions) {
        fail("the nodes have shape {}, but a plan over {} of the axes of {} takes [count, {}]", describe(nodes.shape),
             dimensions, describe(layout_.shape), dimensions);
    }
    check_shape("nodes", nodes, nodes.shape);
    nodes_ = std::move(nodes.data);
    try {
        run([](Side&) {});
    } catch (const Error&) {
        nodes_.clear();
        throw;
    }
}

template <class Real>
auto HostPlan<Real>::transform(Direction direction, const Array<Complex>& input, size_t repeats) -> Array<Complex> {
    const bool forward = direction == Direction::forward;
    const std::vector<size_t> values_shape = layout_.values_shape(nodes_.size() / layout_.dimensions());
    check_shape(forward ? "modes" : "values", input, forward ? layout_.shape : values_shape);
    if (repeats == 0) fail("a transform must be done at least once");
    Array<Complex> output{forward ? values_shape : layout_.shape};
    const size_t each = forward ? nodes_.size() / layout_.dimensions() : layout_.modes_size / layout_.batch;
    if (!fits_in_memory(static_cast<double>(layout_.batch) * static_cast<double>(each * sizeof(Complex))))
        fail("there is not enough memory for a result of shape {}", describe(output.shape));
    output.data.resize(size_of(output.shape));
    const size_t bytes = output.data.size() * sizeof(Complex);
    run([&](Side& side) {
        Workspace* const workspace = side.workspace.get();
        const Complex* const from = placed(input.data, workspace);
        Complex* to = output.data.data();
        if (workspace != nullptr) to = static_cast<Complex*>(workspace->room(Workspace::Slot::output, bytes));
        const auto began = Clock::now();
        for (size_t i = 0; i < repeats; ++i) forward ? side.plan->forward(from, to) : side.plan->adjoint(from, to);
        if (workspace != nullptr) workspace->wait();
        transform_s_ = seconds_since(began) / static_cast<double>(repeats);
        if (workspace != nullptr && bytes > 0) workspace->copy(output.data.data(), to, bytes);
    });
    return output;
}

template class HostPlan<float>;
template class HostPlan<double>;

}  // namespace beambroker::nufft

#include "analysis/nufft/nufft.hpp"

#include <cstdint>
#include <new>

#include <fmt/format.h>

#include "analysis/nufft/engine.hpp"
#include "core/error.hpp"

namespace beambroker::nufft {
namespace {

/// The engines count them in 32 bits.
constexpr size_t most_nodes = (size_t{1} << 31) - 1;

bool is_device(FftBackend backend) {
    if (backend == FftBackend::automatic) fail("a NUFFT plan needs a chosen back end, not \"auto\"");
    return runs_on_device(backend);
}

template <class Work>
auto within_memory(const Layout& layout, const Work& work) {
    try {
        return work();
    } catch (const std::bad_alloc&) {
        fail("NUFFT of {}: there is not enough memory", describe(layout.shape));
    }
}

template <class Real, class Work>
void run(Engine<Real>& engine, bool timed, Phase phase, const Work& work) {
    if (timed) engine.begin(phase);
    work();
    if (timed) engine.end(phase);
}

}  // namespace

fft::Spec fft_spec_of(const Layout& layout) {
    fft::Spec spec{.shape = {layout.batch},
                   .element = layout.is_double ? fft::Element::complex128 : fft::Element::complex64,
                   .scaling = fft::Scaling::none};
    for (const size_t length : layout.fine_shape) {
        spec.axes.push_back(static_cast<int>(spec.shape.size()));
        spec.shape.push_back(length);
    }
    return spec;
}

template <class Real>
void refuse_node(size_t index, const Real* node, size_t dimensions) {
    fail("node {} is ({}), but a coordinate must be from -0.5 to 0.5", index, fmt::join(node, node + dimensions, ", "));
}

template <class Real>
Plan<Real>::Plan(const Spec& spec)
    : layout_{spec, std::is_same_v<Real, double>, false},
      on_device_{false},
      timed_{spec.timed},
      engine_{within_memory(layout_, [&] { return make_cpu_engine<Real>(layout_); })} {}

template <class Real>
Plan<Real>::Plan(const Spec& spec, FftBackend backend, const gpu::Stream& stream)
    : layout_{spec, std::is_same_v<Real, double>, is_device(backend)},
      on_device_{is_device(backend)},
      timed_{spec.timed},
      engine_{within_memory(layout_, [&] {
          if (!on_device_) return make_cpu_engine<Real>(layout_);
          return gpu::only_with_cuda([&] { return make_gpu_engine<Real>(layout_, backend, stream); });
      })} {}

template <class Real>
Plan<Real>::Plan(Plan&& other) noexcept = default;
template <class Real>
Plan<Real>& Plan<Real>::operator=(Plan&& other) noexcept = default;
template <class Real>
Plan<Real>::~Plan() = default;

/// A misaligned access would lose the device for the whole process.
template <class Real>
void Plan<Real>::check_array(const void* array, size_t size, size_t alignment, const char* name) const {
    if (size == 0) return;
    if (array == nullptr) fail("a NUFFT was given a null pointer for its {}", name);
    if (on_device_ && reinterpret_cast<uintptr_t>(array) % alignment != 0)
        fail("on the device, a NUFFT's {} must start at a multiple of {} bytes", name, alignment);
}

template <class Real>
void Plan<Real>::set_nodes(const Real* nodes, size_t count) {
    node_count_ = 0;
    if (count > most_nodes) fail("a NUFFT takes at most {} nodes, not {}", most_nodes, count);
    check_array(nodes, count, sizeof(Real), "nodes");
    within_memory(layout_, [&] { run(*engine_, timed_, Phase::nodes, [&] { engine_->set_nodes(nodes, count); }); });
    node_count_ = count;
}

template <class Real>
void Plan<Real>::forward(const Complex* modes, Complex* values) {
    check_array(modes, layout_.modes_size, sizeof(Complex), "modes");
    check_array(values, node_count_, sizeof(Complex), "values");
    if (node_count_ == 0) return;
    Complex* const padded = within_memory(layout_, [&] { return engine_->grid(Grid::padded); });
    Complex* const cells = engine_->grid(Grid::cells);
    run(*engine_, timed_, Phase::deconvolve, [&] { engine_->pad(modes, padded); });
    run(*engine_, timed_, Phase::fft, [&] { engine_->fft().forward(padded, cells); });
    run(*engine_, timed_, Phase::convolve, [&] { engine_->interpolate(cells, values); });
}

template <class Real>
void Plan<Real>::adjoint(const Complex* values, Complex* modes) {
    check_array(values, node_count_, sizeof(Complex), "values");
    check_array(modes, layout_.modes_size, sizeof(Complex), "modes");
    Complex* const cells = engine_->grid(Grid::cells);
    run(*engine_, timed_, Phase::convolve, [&] {
        engine_->clear(cells);
        if (node_count_ > 0) engine_->spread(values, cells);
    });
    Complex* const spectrum = engine_->grid(Grid::spectrum);
    run(*engine_, timed_, Phase::fft, [&] { engine_->fft().inverse(cells, spectrum); });
    run(*engine_, timed_, Phase::deconvolve, [&] { engine_->crop(spectrum, modes); });
}

template <class Real>
Times Plan<Real>::times() const {
    return {engine_->seconds_of(Phase::nodes), engine_->seconds_of(Phase::convolve), engine_->seconds_of(Phase::fft),
            engine_->seconds_of(Phase::deconvolve)};
}

template void refuse_node(size_t, const float*, size_t);
template void refuse_node(size_t, const double*, size_t);
template class Plan<float>;
template class Plan<double>;

}  // namespace beambroker::nufft

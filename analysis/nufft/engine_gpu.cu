#include "analysis/nufft/device.cuh"
#include "analysis/nufft/engine.hpp"
#include "analysis/nufft/workspace.hpp"

namespace beambroker::nufft {
namespace {

constexpr unsigned threads = 256;

template <class Real>
struct Deconvolution {
    Geometry geometry;
    const size_t* mode_starts;
    PerAxis<const Real*> corrections;
};

/// A thread owns a mode, which it copies to or from its cell.
template <class Real, bool to_grid>
__global__ void __launch_bounds__(threads)
    deconvolve(Deconvolution<Real> with, const Pair<Real>* __restrict__ from, Pair<Real>* __restrict__ to) {
    const Geometry& geometry = with.geometry;
    const uint32_t index = gpu::thread_in_grid();
    const uint32_t row = index / geometry.modes[2];
    const uint32_t x = index % geometry.modes[2];
    const uint32_t y = row % geometry.modes[1];
    const uint32_t z = row / geometry.modes[1];
    if (z >= geometry.modes[0]) return;
    const Real factor = with.corrections[0][z] * with.corrections[1][y] * with.corrections[2][x];
    const size_t in_modes = z * geometry.mode_strides[0] + y * geometry.mode_strides[1] + x * geometry.mode_strides[2];
    const size_t in_grid =
        geometry.row_start(geometry.cell_of_mode(0, z), geometry.cell_of_mode(1, y)) + geometry.cell_of_mode(2, x);
    for (size_t member = blockIdx.y; member < geometry.batch; member += gridDim.y) {
        const size_t mode = (member == 0 ? 0 : with.mode_starts[member]) + in_modes;
        const size_t cell = member * geometry.cells + in_grid;
        const Pair<Real> value = from[to_grid ? mode : cell];
        to[to_grid ? cell : mode] = {value.x * factor, value.y * factor};
    }
}

template <class Real>
class GpuEngine final : public Engine<Real> {
public:
    using Complex = std::complex<Real>;

    GpuEngine(const Layout& layout, FftBackend backend, const gpu::Stream& stream)
        : stream_{stream},
          geometry_{layout},
          grids_{{{stream, layout.grid_size}, {stream, layout.grid_size}, {}}},
          fft_{fft_spec_of(layout), backend, stream},
          sorter_{stream, geometry_},
          mode_starts_{stream, mode_starts_of(layout)} {
        const WindowTables<Real> tables{layout};
        for (size_t axis = 0; axis < max_dimensions; ++axis) corrections_[axis] = {stream, tables.corrections[axis]};
        if constexpr (std::is_same_v<Real, float>) convolver_ = make_plane_convolver(stream, layout, tables);
        if (!convolver_) convolver_ = make_convolver(stream, layout, tables);
    }

    void set_nodes(const Real* nodes, size_t count) override {
        if (count > 0) convolver_->set_nodes(sorter_.sort(nodes, static_cast<uint32_t>(count)));
    }

    Complex* grid(Grid which) override {
        gpu::DeviceArray<Complex>& cells = grids_.at(static_cast<size_t>(which));
        if (cells.size() == 0) cells = {stream_, grids_.front().size()};
        return cells.data();
    }

    void clear(Complex* grid) override { stream_.zero(grid, grids_.front().bytes()); }
    void spread(const Complex* values, Complex* grid) override { convolver_->spread(pairs(values), pairs(grid)); }
    void interpolate(const Complex* grid, Complex* values) override {
        convolver_->interpolate(pairs(grid), pairs(values));
    }
    fft::Plan& fft() override { return fft_; }
    void pad(const Complex* modes, Complex* grid) override { copy_modes<true>(modes, grid); }
    void crop(const Complex* grid, Complex* modes) override { copy_modes<false>(grid, modes); }

    void begin(Phase phase) override {
        Span& span = spans_.at(static_cast<size_t>(phase));
        span.complete = false;
        span.begin.record(stream_);
    }

    void end(Phase phase) override {
        Span& span = spans_.at(static_cast<size_t>(phase));
        span.end.record(stream_);
        span.complete = true;
    }

    double seconds_of(Phase phase) const override {
        stream_.wait();
        const Span& span = spans_.at(static_cast<size_t>(phase));
        return span.complete ? span.end.seconds_since(span.begin) : 0;
    }

private:
    struct Span {
        gpu::Event begin;
        gpu::Event end;
        bool complete = false;
    };

    static Pair<Real>* pairs(Complex* values) { return reinterpret_cast<Pair<Real>*>(values); }
    static const Pair<Real>* pairs(const Complex* values) { return reinterpret_cast<const Pair<Real>*>(values); }

    template <bool to_grid>
    void copy_modes(const Complex* from, Complex* to) const {
        const Deconvolution<Real> with{
            geometry_, mode_starts_.data(), {corrections_[0].data(), corrections_[1].data(), corrections_[2].data()}};
        const size_t modes = size_t{geometry_.modes[0]} * geometry_.modes[1] * geometry_.modes[2];
        const dim3 blocks{gpu::divide_up(modes, threads), members_at_once(geometry_)};
        deconvolve<Real, to_grid><<<blocks, threads, 0, stream_.get()>>>(with, pairs(from), pairs(to));
        gpu::check_launch("deconvolving");
    }

    const gpu::Stream& stream_;
    Geometry geometry_;
    std::array<gpu::DeviceArray<Complex>, 3> grids_;
    fft::Plan fft_;
    Sorter<Real> sorter_;
    gpu::DeviceArray<size_t> mode_starts_;
    PerAxis<gpu::DeviceArray<Real>> corrections_;
    std::unique_ptr<Convolver<Real>> convolver_;
    std::array<Span, phase_count> spans_;
};

class GpuWorkspace final : public Workspace {
public:
    explicit GpuWorkspace(gpu::Fallbacks& fallbacks) : stream_{fallbacks} {}

    const gpu::Stream& stream() const override { return stream_; }
    void wait() const override { stream_.wait(); }

    void* room(Slot slot, size_t bytes) override {
        gpu::DeviceArray<std::byte>& array = slots_.at(static_cast<size_t>(slot));
        make_room(stream_, array, bytes);
        return array.data();
    }

    void copy(void* to, const void* from, size_t bytes) const override {
        stream_.copy(to, from, bytes);
        stream_.wait();
    }

private:
    gpu::Stream stream_;
    std::array<gpu::DeviceArray<std::byte>, 2> slots_;
};

}  // namespace

std::unique_ptr<Workspace> make_workspace(gpu::Fallbacks& fallbacks) {
    return std::make_unique<GpuWorkspace>(fallbacks);
}

template <class Real>
std::unique_ptr<Engine<Real>> make_gpu_engine(const Layout& layout, FftBackend backend, const gpu::Stream& stream) {
    return std::make_unique<GpuEngine<Real>>(layout, backend, stream);
}

template std::unique_ptr<Engine<float>> make_gpu_engine(const Layout&, FftBackend, const gpu::Stream&);
template std::unique_ptr<Engine<double>> make_gpu_engine(const Layout&, FftBackend, const gpu::Stream&);

}  // namespace beambroker::nufft

#include <optional>

#include "analysis/crystallography/index/index_engine.hpp"
#include "gpu/fallback.hpp"
#include "gpu/fft/fft.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker::indexing {
namespace {

using gpu::warp_size;
constexpr unsigned warps = 8;
constexpr uint32_t most_directions = 12 * Directions::per_face;

/// A block owns one tile of one shell, and a thread one direction. Phases are kept in the upper halves of words, where
/// they wrap as the CPU's do in 16 bits.
__global__ void shell_kernel(const __grid_constant__ ShellRequest request, const short4* directions, ShellPeak* peaks) {
    __shared__ uint4 spots[most_searched_spots];
    __shared__ uint32_t best;
    const ShellRequest::Shell shell = request.shells[blockIdx.y];
    if (threadIdx.x == 0) best = 0;
    for (uint32_t i = threadIdx.x; i < shell.spots; i += blockDim.x) {
        const auto component = [&](int axis) {
            return static_cast<uint32_t>(ShellRequest::quantise(request.spots[i][axis], shell.length_A)) << 16;
        };
        spots[i] = {component(0), component(1), component(2), 0};
    }
    __syncthreads();

    constexpr uint32_t quarter_turn = ShellRequest::quarter_turn << 16;
    const short4 direction = directions[gpu::thread_in_grid()];
    uint32_t score = 0;
#pragma unroll 8
    for (uint32_t i = 0; i < shell.spots; ++i) {
        const uint32_t phase = spots[i].x * direction.x + spots[i].y * direction.y + spots[i].z * direction.z;
        score += (quarter_turn - min(min(phase, 0 - phase), quarter_turn)) >> (16 + ShellRequest::score_shift);
    }
    const uint32_t of_warp = gpu::warp_max(ShellPeak::of(score, threadIdx.x).bits);
    if (threadIdx.x % warp_size == 0) atomicMax(&best, of_warp);
    __syncthreads();
    if (threadIdx.x == 0) peaks[blockIdx.y * gridDim.x + blockIdx.x] = {best};
}

/// A block owns a patch, and a warp one of its directions at a time.
__global__ void histogram_kernel(const __grid_constant__ SpectrumRequest request, const short4* directions,
                                 float* histograms) {
    __shared__ int32_t spots[most_searched_spots][3];
    __shared__ uint32_t counts[warps][SpectrumRequest::bins];
    for (uint32_t i = threadIdx.x; i < 3 * request.spot_count; i += blockDim.x) {
        spots[i / 3][i % 3] = request.spots[i / 3][i % 3];
    }
    const unsigned lane = threadIdx.x % warp_size;
    uint32_t* own = counts[threadIdx.x / warp_size];
    for (unsigned bin = lane; bin < SpectrumRequest::bins; bin += warp_size) own[bin] = 0;
    __syncthreads();

    for (unsigned in_patch = threadIdx.x / warp_size; in_patch < Directions::patch; in_patch += warps) {
        const unsigned row = blockIdx.x * Directions::patch + in_patch;
        const short4 direction = directions[row];
        for (uint32_t i = lane; i < request.spot_count; i += warp_size) {
            atomicAdd(own + SpectrumRequest::bin_of(spots[i], direction.x, direction.y, direction.z), 1);
        }
        __syncwarp();
        for (unsigned bin = lane; bin < SpectrumRequest::bins; bin += warp_size) {
            histograms[row * SpectrumRequest::bins + bin] = static_cast<float>(own[bin]);
            own[bin] = 0;
        }
        __syncwarp();
    }
}

/// Likewise.
__global__ void peak_kernel(const __grid_constant__ SpectrumRequest request, const short4* directions,
                            const float2* spectra, SpectrumPeak* peaks) {
    __shared__ gpu::Atomic64 best;
    if (threadIdx.x == 0) best = 0;
    __syncthreads();
    uint64_t own = 0;
    for (unsigned in_patch = threadIdx.x / warp_size; in_patch < Directions::patch; in_patch += warps) {
        const unsigned row = blockIdx.x * Directions::patch + in_patch;
        const short4 direction = directions[row];
        const uint32_t from = request.first_frequency(direction.x, direction.y, direction.z);
        for (uint32_t k = from + threadIdx.x % warp_size; k <= request.last_frequency; k += warp_size) {
            const float2 wave = spectra[row * SpectrumRequest::frequencies + k];
            own = max(own, SpectrumPeak::of(wave.x * wave.x + wave.y * wave.y, in_patch, k).bits);
        }
    }
    for (unsigned step = warp_size / 2; step > 0; step /= 2)
        own = max(own, __shfl_xor_sync(gpu::whole_warp, own, step));
    if (threadIdx.x % warp_size == 0) atomicMax(&best, own);
    __syncthreads();
    if (threadIdx.x == 0) peaks[blockIdx.x] = {best};
}

/// One face of the coarse directions at a time, whose histograms and spectra together about fit the cache.
struct Transforms {
    Transforms(const gpu::Stream& stream, FftBackend backend)
        : plan{{.shape = {Directions::per_face, SpectrumRequest::bins}, .axes = {1}}, backend, stream},
          histograms{stream, plan.layout().signal_size},
          spectra{stream, plan.layout().spectrum_size} {}

    fft::Plan plan;
    gpu::DeviceArray<float> histograms;
    gpu::DeviceArray<float2> spectra;
};

class GpuSearch final : public Search {
public:
    GpuSearch(const gpu::Stream& stream, std::function<FftBackend()> fft) : stream_{stream}, fft_{std::move(fft)} {}
    GpuSearch(gpu::Fallbacks& fallbacks, FftBackend fft)
        : own_stream_{std::in_place, fallbacks}, stream_{*own_stream_}, fft_{[fft] { return fft; }} {}

    std::span<const ShellPeak> shells(const ShellRequest& request, Fineness fineness) override {
        return gpu::with_fallback(
            stream_.fallbacks(), gpu::Fallback::indexer, [&] { return shells_on_device(request, fineness); },
            [&] { return cpu_->shells(request, fineness); });
    }

    std::span<const SpectrumPeak> spectra(const SpectrumRequest& request, Fineness fineness) override {
        const auto on_cpu = [&] { return cpu_->spectra(request, fineness); };
        const FftBackend backend = transforms_ ? transforms_->plan.backend() : fft_();
        if (!runs_on_device(backend)) return on_cpu();
        return gpu::with_fallback(
            stream_.fallbacks(), gpu::Fallback::indexer, [&] { return spectra_on_device(request, fineness, backend); },
            on_cpu);
    }

private:
    const gpu::DeviceArray<short4>& directions_of(Fineness fineness) {
        gpu::DeviceArray<short4>& on_device = directions_[fineness == Fineness::fine ? 1 : 0];
        if (on_device.size() > 0) return on_device;
        const Directions& directions = Directions::of(fineness);
        std::vector<short4> packed(directions.size());
        for (size_t i = 0; i < packed.size(); ++i) packed[i] = {directions.x[i], directions.y[i], directions.z[i], 0};
        return on_device = {stream_, std::span<const short4>{packed}};
    }

    std::span<const ShellPeak> shells_on_device(const ShellRequest& request, Fineness fineness) {
        const gpu::DeviceArray<short4>& directions = directions_of(fineness);
        const dim3 blocks{gpu::divide_up(directions.size(), Directions::tile), request.shell_count};
        shell_kernel<<<blocks, Directions::tile, 0, stream_.get()>>>(request, directions.data(), shell_peaks_.data());
        gpu::check_launch("the search for the cell's axes");
        stream_.wait();
        return shell_peaks_.span().first(size_t{blocks.x} * blocks.y);
    }

    std::span<const SpectrumPeak> spectra_on_device(const SpectrumRequest& request, Fineness fineness,
                                                    FftBackend backend) {
        if (!transforms_) transforms_.emplace(stream_, backend);
        const gpu::DeviceArray<short4>& directions = directions_of(fineness);
        constexpr unsigned blocks = Directions::per_face / Directions::patch;
        for (size_t first = 0; first < directions.size(); first += Directions::per_face) {
            histogram_kernel<<<blocks, warps * warp_size, 0, stream_.get()>>>(request, directions.data() + first,
                                                                              transforms_->histograms.data());
            transforms_->plan.forward(transforms_->histograms.data(), transforms_->spectra.data());
            peak_kernel<<<blocks, warps * warp_size, 0, stream_.get()>>>(
                request, directions.data() + first, transforms_->spectra.data(),
                spectrum_peaks_.data() + first / Directions::patch);
        }
        gpu::check_launch("the search for lattice vectors");
        stream_.wait();
        return spectrum_peaks_.span().first(directions.size() / Directions::patch);
    }

    std::optional<gpu::Stream> own_stream_;
    const gpu::Stream& stream_;
    std::function<FftBackend()> fft_;
    std::unique_ptr<Search> cpu_ = make_cpu_search();
    gpu::DeviceArray<short4> directions_[2];
    std::optional<Transforms> transforms_;
    gpu::PinnedArray<ShellPeak> shell_peaks_{ShellRequest::most_shells * most_directions / Directions::tile};
    gpu::PinnedArray<SpectrumPeak> spectrum_peaks_{most_directions / Directions::patch};
};

}  // namespace

std::unique_ptr<Search> make_gpu_search(const gpu::Stream& stream, std::function<FftBackend()> fft) {
    return std::make_unique<GpuSearch>(stream, std::move(fft));
}

std::unique_ptr<Search> make_gpu_search(gpu::Fallbacks& fallbacks, FftBackend fft) {
    return std::make_unique<GpuSearch>(fallbacks, fft);
}

}  // namespace beambroker::indexing

std::unique_ptr<beambroker::Engine> beambroker::IndexStage::gpu_engine(const gpu::Stream& stream) const {
    return std::make_unique<indexing::IndexEngine>(
        *this, [&](std::function<FftBackend()> fft) { return indexing::make_gpu_search(stream, std::move(fft)); });
}

#include "analysis/tomography/phase.hpp"
#include "analysis/tomography/recipe.hpp"
#include "gpu/fft/fft.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker::tomography {
namespace {

constexpr unsigned phase_threads = 64;

/// blockIdx.y is the row.
__global__ void continue_rows_kernel(const float* rows, uint32_t width, uint32_t padded, float* out) {
    const uint32_t place = gpu::thread_in_grid();
    if (place < padded)
        out[size_t{blockIdx.y} * padded + place] = rows[size_t{blockIdx.y} * width + column_at(place, width, padded)];
}

/// A thread owns a frequency.
__global__ void paganin_kernel(const Paganin paganin, float2* spectra, uint32_t rows, uint32_t padded) {
    if (const uint32_t k = gpu::thread_in_grid(); k <= padded / 2) paganin.filter(spectra, rows, padded, k);
}

class GpuRetriever final : public PhaseRetriever {
public:
    GpuRetriever(gpu::Fallbacks& fallbacks, FftBackend fft) : stream_{fallbacks}, fft_{fft} {}

    void retrieve(const Paganin& paganin, uint32_t width, std::span<const float> rows, uint32_t first_wanted,
                  std::span<float> wanted) override {
        const uint32_t padded = paganin.padded(width);
        const auto count = static_cast<uint32_t>(rows.size() / width);
        // A plan for more rows serves as well, and bands at the detector's edges are shorter.
        if (!plan_ || plan_->layout().shape.front() < count || plan_->layout().shape.back() != padded) {
            plan_.emplace(fft::Spec{.shape = {count, padded}, .axes = {1}}, fft_, stream_);
            lines_ = {stream_, size_t{count} * padded};
            spectra_ = {stream_, size_t{count} * (padded / 2 + 1)};
        }
        gpu::make_room(rows_, rows.size(), rows.size(), stream_);
        stream_.copy(rows_.data(), rows.data(), rows.size_bytes());
        continue_rows_kernel<<<dim3{gpu::divide_up(padded, phase_threads), count}, phase_threads, 0, stream_.get()>>>(
            rows_.data(), width, padded, lines_.data());
        gpu::check_launch("the padding for phase retrieval");
        plan_->forward(lines_.data(), spectra_.data());
        paganin_kernel<<<gpu::divide_up(padded / 2 + 1, phase_threads), phase_threads, 0, stream_.get()>>>(
            paganin, spectra_.data(), count, padded);
        gpu::check_launch("the phase retrieval");
        plan_->inverse(spectra_.data(), lines_.data());
        gpu::check(
            cudaMemcpy2DAsync(wanted.data(), width * sizeof(float), lines_.data() + size_t{first_wanted} * padded,
                              padded * sizeof(float), width * sizeof(float), wanted.size() / width,
                              cudaMemcpyDeviceToHost, stream_.get()),
            "copy the retrieved rows");
        stream_.wait();
    }

private:
    gpu::Stream stream_;
    FftBackend fft_;
    std::optional<fft::Plan> plan_;
    gpu::DeviceArray<float> rows_, lines_;
    gpu::DeviceArray<float2> spectra_;
};

}  // namespace

std::unique_ptr<PhaseRetriever> make_gpu_retriever(gpu::Fallbacks& fallbacks, FftBackend fft) {
    return std::make_unique<GpuRetriever>(fallbacks, fft);
}

}  // namespace beambroker::tomography

#include "broker/executor/capacity.hpp"

#include "analysis/technique.hpp"

namespace beambroker {

Capacity Capacity::of(const Settings& settings, Mode mode) {
    const size_t buffer_bytes = settings.input.buffer_bytes;
    // However far the analysis falls behind, a quarter of the buffer stays free for frames on their way to the disk.
    if (mode == Mode::live) return {buffer_bytes, buffer_bytes / 4 * 3, true};

    // Files can be read again, so there is no burst to absorb; this is enough to keep every worker busy.
    constexpr size_t offline_buffer_bytes = 500'000'000;
    // A probe costs a second on the GPU, which a run over files should spend only if it needs an FFT.
    const auto needs_fft = [&](const TechniquePtr& technique) { return technique->needs_fft(settings); };
    return {std::min(buffer_bytes, offline_buffer_bytes), bounded_elsewhere,
            std::ranges::any_of(techniques_of(settings).all(), needs_fft)};
}

fft::Selector choose_fft(const ComputeSettings& settings, const Compute& compute, bool wanted, Problems& problems,
                         bool may_probe) {
    return {wanted ? settings.fft_backend : FftBackend::fftw,
            wanted && may_probe && compute.use_gpu,
            problems,
            {.command = {fft::probe_program(), std::to_string(compute.places.front().gpu.value_or(0))}}};
}

}  // namespace beambroker

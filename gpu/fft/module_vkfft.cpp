#include <algorithm>
#include <functional>
#include <string>

#include "gpu/fft/module.hpp"
#include "gpu/fft/vkfft.hpp"
#include "gpu/stream.hpp"

namespace beambroker::fft {
namespace {

void check(VkFFTResult result, const char* action) {
    if (result == VKFFT_SUCCESS) return;
    std::string cause = "error " + std::to_string(result);
    if (result == VKFFT_ERROR_FAILED_TO_ALLOCATE) cause = "out of memory";
    if (result == VKFFT_ERROR_FAILED_TO_COMPILE_PROGRAM) cause = "NVRTC could not compile a kernel";
    if (result == VKFFT_ERROR_FAILED_TO_LOAD_MODULE) cause = "the driver refused a kernel; is it older than NVRTC?";
    if (result == VKFFT_ERROR_FAILED_TO_LAUNCH_KERNEL) cause = "a kernel failed";
    throw gpu::Error{std::string{action} + " with VkFFT: " + cause};
}

struct Sizes {
    uint64_t signal_bytes = 0;
    uint64_t spectrum_bytes = 0;
};

Sizes sizes_of(const Packed& packed) {
    const size_t row = packed.lengths[packed.rank - 1];
    size_t rows = packed.batch;
    for (size_t axis = 0; axis + 1 < packed.rank; ++axis) rows *= packed.lengths[axis];
    const size_t number_bytes = packed.is_double ? sizeof(double) : sizeof(float);
    return {rows * row * (packed.real ? 1 : 2) * number_bytes,
            rows * (packed.real ? row / 2 + 1 : row) * 2 * number_bytes};
}

/// VkFFT keeps pointers to the members, and reads the arrays' addresses through them at each launch.
class Vkfft final : public PackedTransform {
public:
    explicit Vkfft(const Packed& packed) : packed_{packed} {
        gpu::check(cudaGetDevice(&device_), "planning with VkFFT");
    }

    ~Vkfft() override {
        // Kernels that are still queued use what this unloads. On a lost device both calls fail, to no harm.
        static_cast<void>(cudaSetDevice(device_));
        static_cast<void>(cudaStreamSynchronize(packed_.stream));
        if (planned_) deleteVkFFT(&application_);
    }

    /// False for a real length that VkFFT cannot do: an odd one that does not fit in shared memory.
    bool plan() {
        enter();
        const VkFFTResult result = initializeVkFFT(&application_, configuration());
        if (result == VKFFT_ERROR_UNSUPPORTED_FFT_LENGTH_R2C) return false;
        check(result, "planning");
        planned_ = true;
        // Its tables were sent on the default stream.
        gpu::check(cudaStreamSynchronize(nullptr), "planning with VkFFT");
        return true;
    }

    void forward(const void* signal, void* spectrum, void*) override { run(-1, const_cast<void*>(signal), spectrum); }

    void inverse(const void* spectrum, void* signal, void*) override {
        if (packed_.real) {
            run(1, signal, const_cast<void*>(spectrum));
        } else {
            run(1, const_cast<void*>(spectrum), signal);
        }
    }

private:
    /// VkFFT calls the driver, which unlike the runtime gives a new thread no context.
    void enter() const {
        gpu::check(cudaSetDevice(device_), "selecting the device for VkFFT");
        vkfft_stream = packed_.stream;
    }

    VkFFTConfiguration configuration() {
        VkFFTConfiguration settings{};
        settings.device = &device_;
        settings.stream = &packed_.stream;
        settings.num_streams = 1;
        settings.FFTdim = packed_.rank;
        std::reverse_copy(packed_.lengths.data(), packed_.lengths.data() + packed_.rank, settings.size);
        settings.numberBatches = packed_.batch;
        settings.doublePrecision = packed_.is_double;
        settings.useLUT = 1;  // else single precision takes the hardware's rough sines

        settings.isInputFormatted = 1;
        settings.inputBufferStride[0] = settings.size[0];
        settings.inputBuffer = &input_;
        settings.inputBufferSize = &sizes_.signal_bytes;
        settings.buffer = &buffer_;
        settings.bufferSize = &sizes_.spectrum_bytes;
        settings.performR2C = packed_.real;
        settings.inverseReturnToInputBuffer = packed_.real;
        // Two rows transformed as one complex row would share their rounding errors, and a NaN.
        settings.disableMergeSequencesR2C = 1;
        return settings;
    }

    void run(int direction, void* input, void* buffer) {
        enter();
        input_ = input;
        buffer_ = buffer;
        VkFFTLaunchParams launch{};
        check(VkFFTAppend(&application_, direction, &launch), "transforming");
    }

    Packed packed_;
    Sizes sizes_ = sizes_of(packed_);
    CUdevice device_ = 0;
    void* input_ = nullptr;   ///< a real signal in both directions, or else what is read
    void* buffer_ = nullptr;  ///< the other array
    VkFFTApplication application_{};
    bool planned_ = false;
};

std::unique_ptr<PackedTransform> plan_whole(const Packed& packed) {
    auto transform = std::make_unique<Vkfft>(packed);
    if (!transform->plan()) return nullptr;
    return transform;
}

/// A batch done in parts of one size, and then what is left.
class InParts final : public PackedTransform {
public:
    InParts(Packed packed, size_t part_batch) : parts_{packed.batch / part_batch} {
        const size_t left = packed.batch % part_batch;
        packed.batch = part_batch;
        sizes_ = sizes_of(packed);
        part_ = plan_whole(packed);
        packed.batch = left;
        if (part_ && left > 0) rest_ = plan_whole(packed);
        planned_ = part_ && (left == 0 || rest_);
    }

    bool planned() const { return planned_; }

    void forward(const void* signal, void* spectrum, void*) override {
        run(&PackedTransform::forward, signal, sizes_.signal_bytes, spectrum, sizes_.spectrum_bytes);
    }

    void inverse(const void* spectrum, void* signal, void*) override {
        run(&PackedTransform::inverse, spectrum, sizes_.spectrum_bytes, signal, sizes_.signal_bytes);
    }

private:
    using Direction = void (PackedTransform::*)(const void*, void*, void*);

    void run(Direction direction, const void* from, size_t from_step, void* to, size_t to_step) {
        for (size_t part = 0; part < parts_ + (rest_ ? 1 : 0); ++part) {
            std::invoke(direction, part < parts_ ? part_ : rest_, static_cast<const char*>(from) + part * from_step,
                        static_cast<char*>(to) + part * to_step, nullptr);
        }
    }

    size_t parts_;
    Sizes sizes_;
    std::unique_ptr<PackedTransform> part_;
    std::unique_ptr<PackedTransform> rest_;
    bool planned_ = false;
};

/// VkFFT 1.2 lays the batch, times one of the outer lengths of a volume, along the grid's z. Where that takes several
/// launches, each starts again at the first member of the batch.
std::unique_ptr<PackedTransform> plan(const Packed& packed) {
    constexpr size_t max_grid_z = 65535;
    const size_t planes = packed.rank == 3 ? std::max(packed.lengths[0], packed.lengths[1]) : 1;
    const size_t max_batch = std::max<size_t>(max_grid_z / planes, 1);
    if (packed.batch <= max_batch) return plan_whole(packed);
    auto transform = std::make_unique<InParts>(packed, max_batch);
    if (!transform->planned()) return nullptr;
    return transform;
}

}  // namespace

const Module beambroker_fft_module_1{plan};

}  // namespace beambroker::fft

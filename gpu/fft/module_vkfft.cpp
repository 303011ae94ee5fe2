#include <string>

#include "gpu/check.hpp"
#include "gpu/fft/module.hpp"
#include "gpu/fft/vkfft.hpp"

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
        for (size_t axis = 0; axis < packed_.rank; ++axis)
            settings.size[axis] = packed_.lengths[packed_.rank - 1 - axis];
        settings.numberBatches = packed_.batch;
        settings.doublePrecision = packed_.is_double;
        settings.useLUT = 1;  // else single precision takes the hardware's rough sines

        const uint64_t row = settings.size[0];
        uint64_t rows = packed_.batch;
        for (size_t axis = 1; axis < packed_.rank; ++axis) rows *= settings.size[axis];
        const uint64_t real_bytes = packed_.is_double ? sizeof(double) : sizeof(float);
        input_bytes_ = rows * row * (packed_.real ? 1 : 2) * real_bytes;
        buffer_bytes_ = rows * (packed_.real ? row / 2 + 1 : row) * 2 * real_bytes;

        settings.isInputFormatted = 1;
        settings.inputBufferStride[0] = row;
        settings.inputBuffer = &input_;
        settings.inputBufferSize = &input_bytes_;
        settings.buffer = &buffer_;
        settings.bufferSize = &buffer_bytes_;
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
    CUdevice device_ = 0;
    void* input_ = nullptr;   ///< a real signal in both directions, or else what is read
    void* buffer_ = nullptr;  ///< the other array
    uint64_t input_bytes_ = 0;
    uint64_t buffer_bytes_ = 0;
    VkFFTApplication application_{};
    bool planned_ = false;
};

std::unique_ptr<PackedTransform> plan(const Packed& packed) {
    auto transform = std::make_unique<Vkfft>(packed);
    if (!transform->plan()) return nullptr;
    return transform;
}

}  // namespace

const Module beambroker_fft_module_1{plan};

}  // namespace beambroker::fft

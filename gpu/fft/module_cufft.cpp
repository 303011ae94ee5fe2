#include <algorithm>
#include <string>

#include <cufft.h>
#include <cufftXt.h>

#include "core/non_copyable.hpp"
#include "gpu/device.hpp"
#include "gpu/fft/module.hpp"

namespace beambroker::fft {
namespace {

std::string text_of(cufftResult result) {
    switch (result) {
        case CUFFT_ALLOC_FAILED: return "out of memory";
        case CUFFT_INTERNAL_ERROR: return "an internal error";
        case CUFFT_EXEC_FAILED: return "a kernel failed";
        case CUFFT_SETUP_FAILED: return "the library could not start";
        case CUFFT_INVALID_SIZE: return "the size is not supported";
        default: return "error " + std::to_string(result);
    }
}

void check(cufftResult result, const char* action) {
    if (result != CUFFT_SUCCESS) throw gpu::Error{std::string{action} + " with cuFFT: " + text_of(result)};
}

class Handle : NonCopyable {
public:
    Handle() { check(cufftCreate(&handle_), "planning"); }
    ~Handle() { cufftDestroy(handle_); }

    /// Gives the size of the work area, which is left to the caller so that both directions can share one.
    size_t plan(const Packed& packed, cufftType type) const {
        std::array<long long, 3> lengths{};
        std::ranges::copy(packed.lengths, lengths.begin());
        size_t work_bytes = 0;
        check(cufftSetAutoAllocation(handle_, 0), "planning");
        check(cufftMakePlanMany64(handle_, static_cast<int>(packed.rank), lengths.data(), nullptr, 1, 0, nullptr, 1, 0,
                                  type, static_cast<long long>(packed.batch), &work_bytes),
              "planning");
        check(cufftSetStream(handle_, packed.stream), "planning");
        return work_bytes;
    }

    void run(const void* input, void* output, void* work, int direction) const {
        check(cufftSetWorkArea(handle_, work), "transforming");
        check(cufftXtExec(handle_, const_cast<void*>(input), output, direction), "transforming");
    }

private:
    cufftHandle handle_ = 0;
};

class Cufft final : public PackedTransform {
public:
    explicit Cufft(const Packed& packed) {
        if (packed.real) {
            to_real_ = std::make_unique<Handle>();
            work_bytes_ = std::max(to_complex_.plan(packed, packed.is_double ? CUFFT_D2Z : CUFFT_R2C),
                                   to_real_->plan(packed, packed.is_double ? CUFFT_Z2D : CUFFT_C2R));
        } else {
            work_bytes_ = to_complex_.plan(packed, packed.is_double ? CUFFT_Z2Z : CUFFT_C2C);
        }
    }

    size_t work_bytes() const override { return work_bytes_; }

    void forward(const void* signal, void* spectrum, void* work) override {
        to_complex_.run(signal, spectrum, work, CUFFT_FORWARD);
    }

    void inverse(const void* spectrum, void* signal, void* work) override {
        (to_real_ ? *to_real_ : to_complex_).run(spectrum, signal, work, CUFFT_INVERSE);
    }

private:
    Handle to_complex_;
    std::unique_ptr<Handle> to_real_;
    size_t work_bytes_ = 0;
};

std::unique_ptr<PackedTransform> plan(const Packed& packed) {
    return std::make_unique<Cufft>(packed);
}

}  // namespace

const Module beambroker_fft_module_1{plan};

}  // namespace beambroker::fft

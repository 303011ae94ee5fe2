#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include <cuda_runtime_api.h>

#include "core/non_copyable.hpp"

/// What the program and a back end's module have in common. cuFFT and VkFFT are in modules, loaded when first used,
/// because a program linked to their libraries would not start where those are missing.
namespace beambroker::fft {

/// The one kind of transform that a module does: dense and row-major, with the batch first, no length of 1, no scaling.
struct Packed {
    size_t rank = 0;
    std::array<size_t, 3> lengths{};
    size_t batch = 1;
    bool real = false;  ///< the signal; the spectrum is then halved along the last axis
    bool is_double = false;
    cudaStream_t stream = nullptr;
};

/// Every failure is a gpu::Error.
class PackedTransform : public Interface {
public:
    /// The device memory that the calls below need as `work`.
    virtual size_t work_bytes() const { return 0; }
    virtual void forward(const void* signal, void* spectrum, void* work) = 0;
    /// Overwrites the spectrum of a real signal, and no other.
    virtual void inverse(const void* spectrum, void* signal, void* work) = 0;
};

struct Module {
    /// Gives nothing for a real transform that the library can only do as a complex one.
    std::unique_ptr<PackedTransform> (*plan)(const Packed& packed);
};

/// Its number changes with anything in this file, so that a module of another version is refused.
constexpr const char* module_symbol = "beambroker_fft_module_1";
extern "C" [[gnu::visibility("default")]] const Module beambroker_fft_module_1;

}  // namespace beambroker::fft

#pragma once

#include <clocale>

#include <cuda.h>
#include <cuda_runtime.h>

/// VkFFT's header, with two of the calls that it makes replaced.
namespace beambroker::fft {

/// The stream of the transform that this thread is planning or queuing.
inline thread_local cudaStream_t vkfft_stream = nullptr;

/// VkFFT splits a large grid into several launches, and between them copies their offset on the default stream,
/// which does not wait for ours.
inline CUresult copy_in_stream_order(CUdeviceptr to, const void* from, size_t bytes) {
    return cuMemcpyHtoDAsync(to, from, bytes, vkfft_stream);
}

/// VkFFT sets the whole process's locale to "C" and back, which is not safe among threads. The program never has
/// another.
inline char* keep_locale(int, const char*) {
    return nullptr;
}

}  // namespace beambroker::fft

#undef cuMemcpyHtoD
#define cuMemcpyHtoD beambroker::fft::copy_in_stream_order
#define setlocale beambroker::fft::keep_locale
#define VKFFT_BACKEND 1
#include <vkFFT.h>
#undef setlocale
#undef cuMemcpyHtoD

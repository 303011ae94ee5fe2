// Linked with the program's own objects and `--wrap=cudaGraphLaunch`, this makes the GPU fail at the next frame after a
// signal to the analysis process: SIGUSR1 for an error that can be discharged, SIGUSR2 for one that cannot. A thread's
// last error is its own, so the failure has to happen in a worker, and each frame's stages are launched through that
// one call.

#include <csignal>
#include <ctime>

#include <cuda_runtime.h>
#include <pthread.h>

namespace {

sigset_t block_signals() noexcept {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    return set;
}

/// Blocked before any thread starts, so that one stays pending until a worker takes it.
const sigset_t signals = block_signals();

__global__ void write_to(int* address) {
    *address = 1;
}

}  // namespace

extern "C" cudaError_t __real_cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream);

extern "C" cudaError_t __wrap_cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    const timespec at_once{};
    const int received = sigtimedwait(&signals, nullptr, &at_once);
    if (received == SIGUSR1) {
        void* never = nullptr;
        return cudaMalloc(&never, size_t{1} << 50);
    }
    if (received == SIGUSR2) write_to<<<1, 1, 0, stream>>>(nullptr);
    return __real_cudaGraphLaunch(graph, stream);
}

#pragma once

#include <functional>
#include <memory>

#include "gpu/stream.hpp"

namespace beambroker::gpu {

/// Work that is queued once, and can then be queued again with one call. With small frames, the calls into the driver
/// would take longer than the kernels.
class Graph {
public:
    /// Records what `queue` puts on the stream, without running it. It must neither wait nor allocate.
    Graph(const Stream& stream, const std::function<void()>& queue);

    void launch(const Stream& stream) const;

private:
    std::shared_ptr<CUgraphExec_st> graph_;
};

/// cudaDeviceSynchronize, which would be an error while any thread records a graph, and so waits for that to end.
cudaError_t wait_for_device();

}  // namespace beambroker::gpu

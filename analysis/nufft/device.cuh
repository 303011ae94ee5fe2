#pragma once

#include <type_traits>

#include <cuda_runtime.h>

#include "analysis/nufft/geometry.hpp"
#include "core/non_copyable.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

/// The parts of the GPU engine.
namespace beambroker::nufft {

template <class Real>
using Pair = std::conditional_t<std::is_same_v<Real, float>, float2, double2>;

/// Sorted nodes of one block. A crowded block has many tasks, which is what balances the load.
struct alignas(16) Task {
    uint32_t block;
    uint32_t first;
    uint32_t count;
};

template <class Real>
struct SortedNodes {
    const Real* coordinates = nullptr;
    const uint32_t* order = nullptr;  ///< each one's number as it was given
    uint32_t count = 0;
    const Task* tasks = nullptr;
    uint32_t task_count = 0;
};

/// Keeps none of the contents. It grows by half at least, since freeing waits for the whole device.
template <class T>
void make_room(const gpu::Stream& stream, gpu::DeviceArray<T>& array, size_t size) {
    if (size <= array.size()) return;
    size = std::max(size, array.size() + array.size() / 2);
    array = {};
    array = {stream, size};
}

/// The second dimension of a launch, whose kernel loops over the rest of the batch.
inline unsigned members_at_once(const Geometry& geometry) {
    return static_cast<unsigned>(std::min<size_t>(geometry.batch, 65535));
}

template <class Real>
class Sorter {
public:
    Sorter(const gpu::Stream& stream, const Geometry& geometry);

    /// Waits for the stream. The result lasts until the next call.
    SortedNodes<Real> sort(const Real* nodes, uint32_t count);

private:
    const gpu::Stream& stream_;
    Geometry geometry_;
    gpu::DeviceArray<uint32_t> counters_;  // the tally, and then one for each block
    gpu::PinnedArray<uint32_t> tally_;
    gpu::DeviceArray<uint32_t> ranks_;
    gpu::DeviceArray<uint32_t> order_;
    gpu::DeviceArray<Real> coordinates_;
    gpu::DeviceArray<Task> tasks_;
};

/// Spreads and interpolates.
template <class Real>
class Convolver : public Interface {
public:
    /// There is at least one.
    virtual void set_nodes(const SortedNodes<Real>& nodes) = 0;
    virtual void spread(const Pair<Real>* values, Pair<Real>* grid) const = 0;
    virtual void interpolate(const Pair<Real>* grid, Pair<Real>* values) const = 0;
};

/// For any layout.
template <class Real>
std::unique_ptr<Convolver<Real>> make_convolver(const gpu::Stream& stream, const Layout& layout,
                                                const WindowTables<Real>& tables);

/// A quicker one for two dimensions and the polynomials of a narrow window. Nothing for any other layout.
std::unique_ptr<Convolver<float>> make_plane_convolver(const gpu::Stream& stream, const Layout& layout,
                                                       const WindowTables<float>& tables);

}  // namespace beambroker::nufft

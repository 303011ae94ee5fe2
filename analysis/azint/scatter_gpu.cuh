#pragma once

#include "analysis/azint/device_map.cuh"
#include "analysis/azint/scatter.hpp"

namespace beambroker::azint {

/// Queues all steps of a refinement, whose memory is on the device.
void refine_on_device(const ClipSettings& clip, const Refinement& memory, const DeviceMap& map, const Image& image,
                      const gpu::Stream& stream);

}  // namespace beambroker::azint

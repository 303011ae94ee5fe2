#include "analysis/scmos/frame_corrector.hpp"
#include "gpu/fallback.hpp"

namespace beambroker {

std::unique_ptr<ncs::FrameCorrector> ncs::make_gpu_frame_corrector(const ModelPtr& /*model*/,
                                                                   gpu::Fallbacks& /*fallbacks*/) {
    throw gpu::Error{gpu::find_device().description};
}

}  // namespace beambroker

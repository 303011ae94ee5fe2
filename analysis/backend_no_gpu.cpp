#include "analysis/backend.hpp"
#include "analysis/index/search.hpp"
#include "analysis/ncs/frame_corrector.hpp"
#include "analysis/saxs/summer.hpp"
#include "analysis/tomography/gridder.hpp"

namespace beambroker {

std::unique_ptr<Backend> make_gpu_backend(gpu::Fallbacks& /*fallbacks*/) {
    throw gpu::Error{gpu::find_device().description};
}

std::unique_ptr<indexing::Search> indexing::make_gpu_search(gpu::Fallbacks& /*fallbacks*/, FftBackend /*fft*/) {
    throw gpu::Error{gpu::find_device().description};
}

std::unique_ptr<ncs::FrameCorrector> ncs::make_gpu_frame_corrector(const ModelPtr& /*model*/,
                                                                   gpu::Fallbacks& /*fallbacks*/) {
    throw gpu::Error{gpu::find_device().description};
}

std::unique_ptr<saxs::Summer> saxs::make_gpu_summer(gpu::Fallbacks& /*fallbacks*/) {
    throw gpu::Error{gpu::find_device().description};
}

std::unique_ptr<tomography::Gridder> tomography::make_gpu_gridder(gpu::Fallbacks& /*fallbacks*/, FftBackend /*fft*/) {
    throw gpu::Error{gpu::find_device().description};
}

}  // namespace beambroker

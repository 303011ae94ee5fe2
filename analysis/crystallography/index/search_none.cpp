#include "analysis/crystallography/index/search.hpp"
#include "gpu/fallback.hpp"

namespace beambroker {

std::unique_ptr<indexing::Search> indexing::make_gpu_search(gpu::Fallbacks& /*fallbacks*/, FftBackend /*fft*/) {
    throw gpu::Error{gpu::find_device().description};
}

}  // namespace beambroker

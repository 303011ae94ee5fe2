#include "analysis/backend.hpp"

namespace beambroker {

std::unique_ptr<Backend> make_gpu_backend(gpu::Fallbacks& /*fallbacks*/) {
    throw gpu::Error{gpu::find_device().description};
}

}  // namespace beambroker

#include "gpu/device.hpp"

namespace beambroker::gpu {

DeviceInfo find_device() {
    return {false, "this build has no CUDA"};
}

bool discharge_error() {
    return true;
}

void provoke_error() {
    throw Error{"forced failure"};
}

}  // namespace beambroker::gpu

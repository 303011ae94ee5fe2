#pragma once

#include <stdexcept>
#include <string>

/// What the rest of the program needs of CUDA without its headers. device_cuda.cpp or device_none.cpp supplies it.
namespace beambroker::gpu {

/// The device could not do what was asked. Only `with_fallback` catches this.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct DeviceInfo {
    bool usable = false;
    std::string description;  ///< the card's name, or why there is none
};

DeviceInfo find_device();

/// Removes the calling thread's last CUDA error. False if the error is sticky: the device is then lost to this process.
bool discharge_error();

/// Fails as a real failure does: it leaves a CUDA error pending, and throws.
[[noreturn]] void provoke_error();

}  // namespace beambroker::gpu

#pragma once

#include <array>
#include <stdexcept>
#include <string>

#include "core/lazy.hpp"
#include "core/non_copyable.hpp"

/// What the rest of the program needs of CUDA without its headers. device_cuda.cpp or device_none.cpp supplies it.
namespace beambroker::gpu {

class Fallbacks;
class Handover;
class Stream;

constexpr bool built_with_cuda = BEAMBROKER_WITH_CUDA != 0;

/// The device could not do what was asked. Only `with_fallback` catches this.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// For a call of what only a build with CUDA defines. Any other build throws, and does not refer to it.
template <class Call>
auto only_with_cuda(const Call& call) -> decltype(call()) {
    if constexpr (built_with_cuda) {
        return call();
    } else {
        throw Error{"this build has no CUDA"};
    }
}

struct DeviceInfo {
    bool usable = false;
    std::string description;  ///< the card's name, or why there is none
    std::string pci_address;
};

constexpr int most_devices = 16;

/// How many cards CUDA can see, usable or not. It takes no memory on them.
int device_count();

/// Examines the card that CUDA gives this number.
DeviceInfo find_device(int index = 0);

/// The calling thread's streams and memory are on this device from now on. A failure shows when they are made.
void select_device(int index);

/// A thread that has selected none is given the first that `find_device` found usable.
int selected_device();

/// Selects another device for a while.
class DeviceScope : NonCopyable {
public:
    explicit DeviceScope(int index);
    ~DeviceScope();

private:
    int before_;
};

/// Removes the calling thread's last CUDA error. False if the error is sticky: the device is then lost to this process.
bool discharge_error();

/// Fails as a real failure does: it leaves a CUDA error pending, and throws.
[[noreturn]] void provoke_error();

/// An immutable table with one copy on each device, made when a stream there first needs it.
template <class T>
class PerDevice {
public:
    template <class Stream, class Build>
    const T& get(const Stream& stream, const Build& build) const {
        return copies_.at(static_cast<size_t>(stream.device())).get(build);
    }

private:
    std::array<Lazy<T>, most_devices> copies_;
};

}  // namespace beambroker::gpu

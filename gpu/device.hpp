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
class DeviceScope {
public:
    explicit DeviceScope(int index);
    ~DeviceScope();
    DeviceScope(const DeviceScope&) = delete;
    DeviceScope& operator=(const DeviceScope&) = delete;

private:
    int before_;
};

/// Removes the calling thread's last CUDA error. False if the error is sticky: the device is then lost to this process.
bool discharge_error();

/// Fails as a real failure does: it leaves a CUDA error pending, and throws.
[[noreturn]] void provoke_error();

}  // namespace beambroker::gpu

#include "gpu/stream.hpp"

#include "gpu/check.hpp"

namespace beambroker::gpu {

Stream::Stream(Fallbacks& fallbacks) : fallbacks_{fallbacks}, device_{selected_device()} {
    int count = 0;
    check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device_), "examining the device");
    multiprocessors_ = static_cast<unsigned>(count);
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
}

Stream::~Stream() {
    if (cudaStreamDestroy(stream_) != cudaSuccess) discharge_error();
}

void Stream::copy(void* to, const void* from, size_t bytes) const {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
}

void Stream::zero(void* device, size_t bytes) const {
    check(cudaMemsetAsync(device, 0, bytes, stream_), "clearing memory");
}

void Stream::wait() const {
    check(cudaStreamSynchronize(stream_), "waiting for the device");
}

Event::Event() {
    check(cudaEventCreate(&event_), "creating an event");
}

Event::~Event() {
    if (cudaEventDestroy(event_) != cudaSuccess) discharge_error();
}

void Event::record(const Stream& stream) const {
    cudaStreamCaptureStatus capture{};
    check(cudaStreamIsCapturing(stream.get(), &capture), "recording an event");
    const unsigned flags = capture == cudaStreamCaptureStatusNone ? cudaEventRecordDefault : cudaEventRecordExternal;
    check(cudaEventRecordWithFlags(event_, stream.get(), flags), "recording an event");
}

double Event::seconds_since(const Event& earlier) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, earlier.event_, event_), "reading an event");
    return milliseconds * 1e-3;
}

}  // namespace beambroker::gpu

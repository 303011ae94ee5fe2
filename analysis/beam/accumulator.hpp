#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "analysis/beam/sums.hpp"
#include "analysis/stage.hpp"
#include "gpu/device.hpp"

namespace beambroker::beam {

/// Adds up the frames of one series. All workers share it, and any thread may call any member at any time. It takes
/// 16 bytes a pixel on the host and on each device, each from the first frame that is added there.
class Accumulator final : public StageInput {
public:
    Accumulator(uint32_t width, uint32_t height) : width_{width}, height_{height} {}

    /// For an image in host memory. Throws if it has another size.
    void add(const Image& image);

    /// For an image in device memory; the work is queued on `stream`, whose Fallbacks must outlive every snapshot.
    /// If it throws gpu::Error, the image could not be fetched either, and has not been counted. Only in CUDA builds.
    void add(const Image& image, const gpu::Stream& stream);

    /// How many frames have been added, without waiting for them.
    uint64_t frames() const { return host_frames_ + device_frames_; }

    /// Whole frames only. Those on a device that is lost are left out, of the sums and of their count.
    Sums snapshot() const;

    /// Another rank's copy begins empty.
    Bytes encode() const override { return bytes_of_value(std::array{width_, height_}); }
    static StageInputPtr decode(ByteSpan bytes);
    bool accumulates() const override { return true; }
    Bytes sums() const override;
    /// The reverse of `sums`.
    Sums read_sums(ByteSpan bytes) const;

private:
    class DeviceSums {
    public:
        virtual ~DeviceSums() = default;
        virtual void add(const Image& image, const gpu::Stream& stream) = 0;
        /// Waits for the frames that are queued. Empty if the device fails.
        virtual std::vector<PixelSums> fetch() const = 0;

        std::atomic<uint64_t> frames = 0;
    };
    class CudaSums;

    void check_size(const Image& image) const;
    std::shared_lock<std::shared_mutex> hold_off_snapshots();

    uint32_t width_;
    uint32_t height_;

    mutable std::mutex turnstile_;  ///< a waiting snapshot holds it, or overlapping frames could keep it out for ever
    mutable std::shared_mutex adding_;
    std::mutex allocating_;
    std::array<std::mutex, 32> bands_;  ///< of the host's rows

    std::vector<PixelSums> host_;
    std::array<std::unique_ptr<DeviceSums>, gpu::most_devices> devices_;
    std::atomic<uint64_t> host_frames_ = 0;
    std::atomic<uint64_t> device_frames_ = 0;
};

}  // namespace beambroker::beam

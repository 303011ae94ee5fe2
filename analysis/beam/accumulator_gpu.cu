#include "analysis/beam/accumulator.hpp"
#include "analysis/beam/standing_out.hpp"
#include "gpu/fallback.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker::beam {
namespace {

constexpr unsigned threads = 256;

/// A thread takes one pixel at a time, and a warp a stretch of a row. Other streams add to the same sums meanwhile.
template <class Bits>
__global__ void __launch_bounds__(threads) add_kernel(Image image, PixelSums* sums) {
    for (uint32_t i = gpu::thread_in_grid(); i < image.pixel_count(); i += gpu::threads_in_grid()) {
        const PixelSums part =
            contribution<Bits>(image, static_cast<int>(i % image.width), static_cast<int>(i / image.width));
        if (part.counts != 0) {
            atomicAdd(reinterpret_cast<gpu::Atomic64*>(&sums[i].counts), static_cast<gpu::Atomic64>(part.counts));
        }
        if (part.valid != 0) atomicAdd(&sums[i].valid, part.valid);
        if (part.stood_out != 0) atomicAdd(&sums[i].stood_out, part.stood_out);
    }
}

}  // namespace

class Accumulator::CudaSums final : public Accumulator::DeviceSums {
public:
    CudaSums(const gpu::Stream& stream, size_t pixels)
        : fallbacks_{stream.fallbacks()}, device_{stream.device()}, sums_{stream, pixels} {
        stream.wait();  // other streams must find the zeros
    }

    void add(const Image& image, const gpu::Stream& stream) override {
        // An older error, seen only after the launch, would have the host add a frame that the device adds too.
        gpu::check_launch("before adding up a frame");
        auto* kernel = with_pixel_bits(image.type, []<class Bits>(Bits) { return add_kernel<Bits>; });
        kernel<<<gpu::blocks_for(stream, sums_.size(), threads, 8), threads, 0, stream.get()>>>(image, sums_.data());
        gpu::check_launch("the kernel that adds up frames");
    }

    std::vector<PixelSums> fetch() const override {
        const auto download = [&] {
            std::vector<PixelSums> sums(sums_.size());
            const gpu::DeviceScope owner{device_};
            gpu::check(gpu::wait_for_device(), "waiting for frames to be added up");
            gpu::check(cudaMemcpy(sums.data(), sums_.data(), sums_.bytes(), cudaMemcpyDeviceToHost), "fetching sums");
            return sums;
        };
        return gpu::with_fallback(fallbacks_, gpu::Fallback::beam_stop, download,
                                  [] { return std::vector<PixelSums>{}; });
    }

private:
    gpu::Fallbacks& fallbacks_;
    int device_;
    gpu::DeviceArray<PixelSums> sums_;
};

void Accumulator::add(const Image& image, const gpu::Stream& stream) {
    check_size(image);
    const auto on_device = [&] {
        const auto adding = hold_off_snapshots();
        std::unique_ptr<DeviceSums>& sums = devices_.at(static_cast<size_t>(stream.device()));
        {
            const std::lock_guard lock{allocating_};
            if (!sums) sums = std::make_unique<CudaSums>(stream, image.pixel_count());
        }
        sums->add(image, stream);
        ++sums->frames;
        ++device_frames_;
    };
    const auto on_host = [&] {
        std::vector<uint8_t> bytes(image.pixel_count() * bytes_per_pixel(image.type));
        stream.copy(bytes.data(), image.pixels, bytes.size());
        stream.wait();
        Image fetched = image;
        fetched.pixels = bytes.data();
        add(fetched);
    };
    gpu::with_fallback(stream.fallbacks(), gpu::Fallback::beam_stop, on_device, on_host);
}

}  // namespace beambroker::beam

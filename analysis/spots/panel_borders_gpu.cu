#include "analysis/spots/dispersion.hpp"
#include "analysis/spots/strong_pixels.cuh"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker {
namespace {

constexpr unsigned border_threads = 128;

/// A thread owns a pixel.
template <class Bits>
__global__ void __launch_bounds__(border_threads)
    border_kernel(const __grid_constant__ Dispersion test, const PanelBorders::View borders,
                  const __grid_constant__ StrongPixels strong) {
    if (gpu::thread_in_grid() >= borders.count) return;
    const uint32_t pixel = borders.pixels[gpu::thread_in_grid()];
    const uint32_t x = pixel % strong.width;
    const uint32_t y = pixel / strong.width;
    if (test.is_strong_within<Bits>(PixelWindow{strong.panels.at(x, y)->window}, x, y))
        strong.add<Bits>(test.image(), x, y);
}

}  // namespace

struct PanelBorders::DeviceLists {
    gpu::DeviceArray<uint32_t> inner_limits;
    gpu::DeviceArray<uint32_t> pixels;
};

PanelBorders::View PanelBorders::on_device(const gpu::Stream& stream) const {
    const DeviceLists& copy =
        device_.get(stream, [&] { return DeviceLists{{stream, lists().inner_limits}, {stream, lists().pixels}}; });
    return {copy.inner_limits.data(), copy.pixels.data(), static_cast<uint32_t>(copy.pixels.size())};
}

void find_at_borders(const gpu::Stream& stream, const SpotSettings& settings, const Image& image,
                     const PanelBorders::View& borders, StrongPixels strong) {
    if (borders.count == 0) return;
    strong.limits = nullptr;
    auto* kernel = with_pixel_bits(image.type, []<class Bits>(Bits) { return border_kernel<Bits>; });
    kernel<<<gpu::divide_up(borders.count, border_threads), border_threads, 0, stream.get()>>>({settings, image},
                                                                                               borders, strong);
    gpu::check_launch("the dispersion kernel for the panels' borders");
}

}  // namespace beambroker

#include "analysis/conversion/conversion.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker {
namespace {

constexpr unsigned threads = 256;
constexpr unsigned pixels_per_thread = 4;
constexpr unsigned blocks_per_chip_row = jungfrau::chip_px * jungfrau::module_width / (threads * pixels_per_thread);

/// A thread owns four neighbouring pixels, and blockIdx.y is the row of chips.
__global__ void __launch_bounds__(threads)
    convert_kernel(const jungfrau::Tables tables, const float* drifts_ADU, ushort4* words) {
    const size_t own = size_t{blockIdx.y} * gpu::threads_in_grid() + gpu::thread_in_grid();
    const size_t pixel = pixels_per_thread * own;
    const float drift_ADU = drifts_ADU[blockIdx.y];
    const ushort4 raw = words[own];
    words[own] = {tables.convert(raw.x, pixel, drift_ADU), tables.convert(raw.y, pixel + 1, drift_ADU),
                  tables.convert(raw.z, pixel + 2, drift_ADU), tables.convert(raw.w, pixel + 3, drift_ADU)};
}

/// A copy would wait behind the frames that other workers upload. A thread owns a row of chips.
__global__ void fetch_drifts_kernel(const float* on_host, float* drifts_ADU, uint64_t* mark) {
    gpu::note_time(mark);
    drifts_ADU[threadIdx.x] = on_host[threadIdx.x];
}

class GpuEngine final : public Engine {
public:
    GpuEngine(const ConversionStage& stage, const jungfrau::Tables& tables, const gpu::Stream& stream)
        : stage_{stage}, tables_{tables}, stream_{stream} {}

    void prepare(const Frame& frame) override { stage_.read_drifts(frame, host_drifts_.span()); }

    void run(FrameWork& work) override {
        uint64_t* const mark = stream_.take_mark();
        fetch_drifts_kernel<<<1, stage_.chip_rows(), 0, stream_.get()>>>(host_drifts_.data(), drifts_.data(), mark);
        convert_kernel<<<dim3{blocks_per_chip_row, stage_.chip_rows()}, threads, 0, stream_.get()>>>(
            tables_, drifts_.data(), work.image.as<ushort4>());
        gpu::check_launch("the conversion to photons");
    }

    void collect(FrameWork& /*work*/) override {}

private:
    const ConversionStage& stage_;
    jungfrau::Tables tables_;
    const gpu::Stream& stream_;
    gpu::PinnedArray<float> host_drifts_{stage_.chip_rows()};
    gpu::DeviceArray<float> drifts_{stream_, stage_.chip_rows()};
};

}  // namespace

template <int which>
const float* ConversionStage::Planes<which>::on_device(const gpu::Stream& stream) const {
    const auto upload = [&] {
        const auto array = std::make_shared<const gpu::DeviceArray<float>>(stream, std::span{*key_});
        return std::shared_ptr<const float>{array, array->data()};
    };
    return device_.get(stream, upload).get();
}

std::unique_ptr<Engine> ConversionStage::gpu_engine(const gpu::Stream& stream) const {
    jungfrau::Tables tables = calibration_.tables();
    tables.gain_ADU_per_keV = gains_->on_device(stream);
    tables.pedestal_ADU = pedestals_->on_device(stream);
    return std::make_unique<GpuEngine>(*this, tables, stream);
}

}  // namespace beambroker

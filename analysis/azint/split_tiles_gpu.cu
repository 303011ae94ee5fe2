#include "analysis/azint/device_map.cuh"
#include "analysis/azint/split_tiles.hpp"
#include "gpu/handover.hpp"

namespace beambroker::azint {

struct SplitTiles::DeviceLists {
    gpu::DeviceArray<SplitTile> tiles;
    gpu::DeviceArray<Bundle> bundles;
    gpu::DeviceArray<uint16_t> heads;
    gpu::DeviceArray<uint16_t> cells;
};

const SplitTiles::DeviceLists& SplitTiles::on_device(const gpu::Stream& stream) const {
    return device_.get(stream, [&] {
        const Lists& lists = on_host();
        return DeviceLists{
            {stream, lists.tiles}, {stream, lists.bundles}, {stream, lists.heads}, {stream, lists.cells}};
    });
}

namespace {

constexpr unsigned split_threads = 160;

struct SplitJob {
    BundleAdder adder;
    const SplitTile* tiles;
    const Bundle* bundles;
    const uint16_t* heads;
    const uint16_t* cells;
    uint64_t* sums;
    uint32_t stride;
    uint64_t* mark;
};

/// A block owns a tile, and a thread a bundle at a time. In shared memory a sum is two words and a carry.
template <class Bits>
__global__ void __launch_bounds__(split_threads) split_kernel(const __grid_constant__ SplitJob job) {
    constexpr uint32_t kinds = static_cast<uint32_t>(SplitSum::count);
    __shared__ uint32_t values[SplitTile::places];
    __shared__ uint32_t words[2][kinds][SplitTile::most_slots];
    gpu::note_time(job.mark);
    const SplitTile tile = job.tiles[blockIdx.x];
    const Image& image = job.adder.image;
    // The first bundle is on its way while the pixels are.
    uint32_t own = threadIdx.x;
    Bundle bundle = job.bundles[tile.first_bundle + min(own, tile.bundles - 1)];
    uint16_t head = job.heads[tile.first_bundle + min(own, tile.bundles - 1)];
    if (threadIdx.x < 2 * SplitTile::width) {
        const uint32_t column = threadIdx.x % SplitTile::width;
        const Bits* const pixels = image.as<Bits>() + min(tile.left + column, image.width - 1);
        Bits loaded[32];
#pragma unroll
        for (uint32_t i = 0; i < 32; ++i)
            loaded[i] =
                __ldg(pixels + min(tile.top + 2 * i + threadIdx.x / SplitTile::width, image.height - 1) * image.width);
#pragma unroll
        for (uint32_t i = 0; i < 32; ++i) {
            const uint32_t place = 2 * i * SplitTile::width + threadIdx.x;
            values[place] = place == SplitTile::places - 1 ? 0 : SplitTile::value_of(loaded[i], image.range);
        }
    }
    for (uint32_t slot = threadIdx.x; slot < tile.slots; slot += split_threads) {
#pragma unroll
        for (uint32_t kind = 0; kind < kinds; ++kind) words[0][kind][slot] = words[1][kind][slot] = 0;
    }
    __syncthreads();

    const auto add = [&](SplitSum which, uint32_t slot, uint64_t amount) {
        if (amount == 0) return;
        const auto low = static_cast<uint32_t>(amount);
        const auto kind = static_cast<uint32_t>(which);
        const uint32_t high =
            static_cast<uint32_t>(amount >> 32) + (atomicAdd(&words[0][kind][slot], low) > ~low ? 1 : 0);
        if (high != 0) atomicAdd(&words[1][kind][slot], high);
    };
    while (own < tile.bundles) {
        job.adder.add<Bits>(tile, values, bundle, head, add);
        if ((own += split_threads) >= tile.bundles) break;
        bundle = job.bundles[tile.first_bundle + own];
        head = job.heads[tile.first_bundle + own];
    }
    __syncthreads();

    for (uint32_t slot = threadIdx.x; slot < tile.slots; slot += split_threads) {
        uint64_t* const sums = job.sums + job.cells[tile.first_slot + slot];
#pragma unroll
        for (uint32_t kind = 0; kind < kinds; ++kind) {
            const uint64_t sum = uint64_t{words[1][kind][slot]} << 32 | words[0][kind][slot];
            if (sum != 0) add_to(sums + kind * job.stride, sum);
        }
    }
}

class SplitEngine final : public Engine {
public:
    SplitEngine(const SplitTiles& tiles, TakeMoments take, const gpu::Stream& stream)
        : tiles_{tiles}, take_{std::move(take)}, stream_{stream} {}

    void run(FrameWork& work) override {
        if (const auto blocks = static_cast<unsigned>(lists_.tiles.size()); blocks > 0) {
            const SplitJob job{{work.image, tables_}, lists_.tiles.data(), lists_.bundles.data(), lists_.heads.data(),
                               lists_.cells.data(),   sums_.data(),        tiles_.stride(),       stream_.take_mark()};
            auto* kernel = with_pixel_bits(work.image.type, []<class Bits>(Bits) { return split_kernel<Bits>; });
            kernel<<<blocks, split_threads, 0, stream_.get()>>>(job);
            gpu::check_launch("the split profile's kernel");
        }
        work.handover->move(sums_.span(), host_sums_.data());
    }

    void collect(FrameWork& work) override { take_(tiles_.moments_of(host_sums_.span()), work); }

private:
    const SplitTiles& tiles_;
    TakeMoments take_;
    const gpu::Stream& stream_;
    const SplitTiles::DeviceLists& lists_ = tiles_.on_device(stream_);
    TableView tables_ = tiles_.map().on_device(stream_).tables;
    gpu::DeviceArray<uint64_t> sums_{stream_, tiles_.sum_words()};
    gpu::PinnedArray<uint64_t> host_sums_{tiles_.sum_words()};
};

}  // namespace

std::unique_ptr<Engine> gpu_engine_for(const SplitTiles& tiles, TakeMoments take, const gpu::Stream& stream) {
    return std::make_unique<SplitEngine>(tiles, std::move(take), stream);
}

}  // namespace beambroker::azint

#include "analysis/scmos/hartley.cuh"
#include "analysis/scmos/problem.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker::ncs {

struct DeviceTables {
    gpu::DeviceArray<float> offset;
    gpu::DeviceArray<float> electrons_per_adu;
    gpu::DeviceArray<float> gamma;
    gpu::DeviceArray<float> penalty;
};

namespace {

#include "analysis/scmos/solver.hpp"

constexpr int side = gpu_tile_px;
constexpr unsigned block_threads = 64;
constexpr unsigned block_tiles = block_threads / side;

/// Where a tile's threads swap rows for columns. The padding keeps a warp's two tiles clear of bank conflicts.
struct alignas(16) Exchange {
    float at[side][side + 4];
    float padding[side];
};

/// A thread's column of an array in shared memory.
struct SharedColumn {
    float* top;

    __device__ float& operator[](int row) const { return top[row * block_threads]; }
};

/// A thread's share of a tile: one column.
struct ColumnTile {
    using Value = float;

    static __device__ float of(float number) { return number; }
    static __device__ float fma(float x, float y, float more) { return fmaf(x, y, more); }
    static __device__ float min(float x, float y) { return fminf(x, y); }
    static __device__ float max(float x, float y) { return fmaxf(x, y); }
    static __device__ float if_below(float x, float limit, float yes, float no) { return x < limit ? yes : no; }
    static __device__ bool any(bool condition) { return __any_sync(gpu::whole_warp, condition) != 0; }
    static __device__ constexpr int size() { return side; }

    /// One instruction, right to the last bit but one.
    static __device__ float inverse(float x) {
        float result;
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
        return result;
    }

    static __device__ float sum(float x) {
        for (int step = 1; step < side; step *= 2) x += __shfl_xor_sync(gpu::whole_warp, x, step);
        return x;
    }

    static __device__ float greatest(float x) {
        for (int step = 1; step < side; step *= 2) x = fmaxf(x, __shfl_xor_sync(gpu::whole_warp, x, step));
        return x;
    }

    /// The Hartley transform along both axes. It leaves the tile transposed, and is its own inverse.
    __device__ __forceinline__ void transform(float (&values)[side]) const {
        float halfway[side];
        fast_hartley<side>(values, halfway);
        __syncwarp();
#pragma unroll
        for (int i = 0; i < side; ++i) exchange.at[i][column] = halfway[i];
        __syncwarp();
#pragma unroll
        for (int i = 0; i < side; i += 4) {
            const float4 four = *reinterpret_cast<const float4*>(&exchange.at[column][i]);
            halfway[i] = four.x;
            halfway[i + 1] = four.y;
            halfway[i + 2] = four.z;
            halfway[i + 3] = four.w;
        }
        fast_hartley<side>(halfway, values);
    }

    template <class From, class To, class Gain>
    __device__ __forceinline__ void filter(const From& from, To& to, Gain gain) const {
        constexpr float norm = 1.0F / (side * side);
        float values[side];
#pragma unroll
        for (int i = 0; i < side; ++i) values[i] = from[i];
        transform(values);
        if (mirrored) {
#pragma unroll
            for (int i = 0; i < side; ++i) values[i] *= gain(penalty[i][column]) * norm;
        } else {
            // The part of the gain that is odd along each axis couples opposite frequencies.
            float opposite[side];
#pragma unroll
            for (int i = 0; i < side; ++i) {
                opposite[i] = __shfl_sync(gpu::whole_warp, values[(side - i) % side], (side - column) % side, side);
            }
#pragma unroll
            for (int i = 0; i < side; ++i) {
                const float even = gain(penalty[(side - i) % side][column]) * (values[i] + opposite[i]);
                values[i] = fmaf(gain(penalty[i][column]), values[i] - opposite[i], even) * (norm / 2);
            }
        }
        transform(values);
#pragma unroll
        for (int i = 0; i < side; ++i) to[i] = values[i];
    }

    unsigned column;
    bool mirrored;
    Exchange& exchange;
    const float (*penalty)[side];  ///< transposed, as the spectrum is
    // With these in registers too, only half as many warps would fit.
    SharedColumn signal;
    SharedColumn gamma;
    SharedColumn last_gradient;
    SharedColumn direction;
    float estimate[side];
    float pull[side];
    float scale[side];
    float work[side];
};

struct TableView {
    const float* __restrict__ offset;
    const float* __restrict__ electrons_per_adu;
    const float* __restrict__ gamma;
    const float* __restrict__ penalty;
};

/// A thread owns a column of a tile, and a warp two tiles, which iterate until both are done.
__global__ void __launch_bounds__(block_threads, 8)
    correct_tiles(Problem problem, uint32_t width, uint32_t height, TableView tables, const float* __restrict__ adu,
                  float* __restrict__ electrons, TileReport* reports) {
    __shared__ Exchange exchanges[block_tiles];
    __shared__ float arrays[4][side * block_threads];
    __shared__ float penalty[side][side];
    for (unsigned i = threadIdx.x; i < side * side; i += block_threads) penalty[i % side][i / side] = tables.penalty[i];

    const Tiling tiling{width, height, side};
    const uint32_t tiles = tiling.columns() * tiling.rows();
    // Threads beyond the last tile repeat it, since their warp needs them.
    const uint32_t wanted = blockIdx.x * block_tiles + threadIdx.x / side;
    const uint32_t index = min(wanted, tiles - 1);
    const Extent rows = tiling.row(index / tiling.columns());
    const Extent columns = tiling.column(index % tiling.columns());

    const auto own = [&](int array) { return SharedColumn{&arrays[array][threadIdx.x]}; };
    ColumnTile tile{
        threadIdx.x % side, problem.mirrored, exchanges[threadIdx.x / side], penalty, own(0), own(1), own(2), own(3)};
#pragma unroll
    for (int y = 0; y < side; ++y) {
        const uint32_t pixel = rows.source(y) * width + columns.source(tile.column);
        tile.signal[y] =
            Solver<ColumnTile>::signal_of(adu[pixel], tables.offset[pixel], tables.electrons_per_adu[pixel]);
        tile.gamma[y] = tables.gamma[pixel];
    }
    __syncthreads();

    const TileReport report = Solver<ColumnTile>{tile, problem}.solve();

    if (wanted != index) return;
    if (reports != nullptr && tile.column == 0) reports[index] = report;
    if (!columns.keeps(tile.column)) return;
#pragma unroll
    for (int y = 1; y < side - 1; ++y) {
        if (rows.keeps(y)) electrons[(rows.first + y - 1) * width + columns.source(tile.column)] = tile.estimate[y];
    }
}

class GpuCorrector final : public Corrector {
public:
    GpuCorrector(ModelPtr model, const gpu::Stream& stream)
        : model_{std::move(model)}, stream_{stream}, tables_{model_->tables_on(stream)}, problem_{*model_} {}

    void correct(const float* adu, float* electrons, TileReport* tiles) override {
        const TableView view{tables_.offset.data(), tables_.electrons_per_adu.data(), tables_.gamma.data(),
                             tables_.penalty.data()};
        correct_tiles<<<gpu::divide_up(model_->tile_count(), block_tiles), block_threads, 0, stream_.get()>>>(
            problem_, model_->tiling().width, model_->tiling().height, view, adu, electrons, tiles);
        gpu::check_launch("correcting sCMOS noise");
    }

private:
    ModelPtr model_;
    const gpu::Stream& stream_;
    const DeviceTables& tables_;
    Problem problem_;
};

}  // namespace

const DeviceTables& Model::tables_on(const gpu::Stream& stream) const {
    return on_device_.get(stream, [&] {
        const PixelTables& host = tables();
        return DeviceTables{
            {stream, host.offset}, {stream, host.electrons_per_adu}, {stream, host.gamma}, {stream, penalty()}};
    });
}

std::unique_ptr<Corrector> make_gpu_corrector(ModelPtr model, const gpu::Stream& stream) {
    if (!model->fits_gpu()) {
        throw gpu::Error{"the GPU corrects tiles of 16 x 16 pixels, not of " +
                         std::to_string(model->options().tile_px)};
    }
    return std::make_unique<GpuCorrector>(std::move(model), stream);
}

}  // namespace beambroker::ncs

#include <cstring>
#include <utility>

#include "analysis/scattering/fit/summer.hpp"
#include "gpu/kernel.cuh"
#include "gpu/memory.hpp"

namespace beambroker::saxs {
namespace {

#include "analysis/scattering/fit/formula.hpp"

constexpr unsigned threads = 128;
constexpr unsigned blocks_per_multiprocessor = 32;
constexpr unsigned least_terms_in_a_slice = 8;

template <class Number>
struct OneThread {
    using Real = Number;
    using Value = Number;

    __host__ __device__ static Real of(double number) { return static_cast<Real>(number); }
    __host__ __device__ static Real sqrt(Real x) { return std::sqrt(x); }
    __host__ __device__ static Real if_below(Real x, Real limit, Real yes, Real no) { return x < limit ? yes : no; }
    __host__ __device__ static void sincos(float x, float& sine, float& cosine) { ::sincosf(x, &sine, &cosine); }
    __host__ __device__ static void sincos(double x, double& sine, double& cosine) { ::sincos(x, &sine, &cosine); }
};

/// One model of a batch, in device memory.
struct Job {
    const Size* sizes;
    const Tilt* tilts;
    uint32_t tilt_count;
    uint32_t term_count;
    double cutoff;
};

/// A thread owns a point. A block owns one slice (y) of the terms of one job (z), which it first works out together.
template <class Real, Kernel kernel, bool oriented>
__global__ void __launch_bounds__(threads)
    slice_kernel(const Job* jobs, const double* qx, const double* qy, uint32_t points, double* parts) {
    __shared__ Term<Real> terms[threads];
    const Job job = jobs[blockIdx.z];
    const uint32_t point = min(gpu::thread_in_grid(), points - 1);
    const auto x = static_cast<Real>(qx[point]);
    const auto y = static_cast<Real>(oriented ? qy[point] : 0);
    const uint32_t per_slice = gpu::divide_up(job.term_count, gridDim.y);
    const uint32_t end = min((blockIdx.y + 1) * per_slice, job.term_count);
    double total = 0;
    for (uint32_t first = blockIdx.y * per_slice; first < end; first += threads) {
        if (const uint32_t own = first + threadIdx.x; own < end) {
            terms[threadIdx.x] =
                term_of<Real>(kernel, job.sizes[own / job.tilt_count], job.tilts[own % job.tilt_count], job.cutoff);
        }
        __syncthreads();
        Real sum = 0;
        for (uint32_t i = 0; i < min(end - first, threads); ++i) {
            const Term<Real> term = terms[i];
            if (term.weight != 0) sum += intensity_of<OneThread<Real>, kernel, oriented>(term, x, y);
        }
        total += sum;
        __syncthreads();
    }
    if (gpu::thread_in_grid() < points) parts[(size_t{blockIdx.z} * gridDim.y + blockIdx.y) * points + point] = total;
}

/// A thread owns a point of one job (y). It adds the slices in their order, and writes straight to the host.
__global__ void __launch_bounds__(threads)
    total_kernel(const double* parts, uint32_t slices, uint32_t points, double* sums) {
    const uint32_t point = gpu::thread_in_grid();
    if (point >= points) return;
    double total = 0;
#pragma unroll 16
    for (uint32_t slice = 0; slice < slices; ++slice)
        total += parts[(size_t{blockIdx.y} * slices + slice) * points + point];
    sums[size_t{blockIdx.y} * points + point] = total;
}

class GpuSummer final : public Summer {
public:
    explicit GpuSummer(gpu::Fallbacks& fallbacks) : stream_{fallbacks} {}

    void set_points(std::span<const double> qx, std::span<const double> qy) override {
        gpu::make_room(q_, qx.size() + qy.size(), 2 * (qx.size() + qy.size()), stream_);
        stream_.copy(q_.data(), qx.data(), qx.size_bytes());
        if (!qy.empty()) stream_.copy(q_.data() + qx.size(), qy.data(), qy.size_bytes());
        points_ = static_cast<uint32_t>(qx.size());
        oriented_ = !qy.empty();
    }

    bool sum(std::span<const Terms> batch, Precision precision, Deadline deadline, std::span<double> sums) override {
        upload(batch);
        const auto jobs = static_cast<unsigned>(batch.size());
        const unsigned across = gpu::divide_up(points_, threads);
        size_t most_terms = 1;
        for (const Terms& terms : batch) most_terms = std::max(most_terms, terms.count());
        const unsigned slices =
            std::min(gpu::divide_up(most_terms, least_terms_in_a_slice),
                     gpu::divide_up(blocks_per_multiprocessor * stream_.multiprocessors(), across * jobs));
        gpu::make_room(parts_, slices * sums.size(), 2 * slices * sums.size(), stream_);
        gpu::make_room(sums_, sums.size(), 2 * sums.size());

        auto* kernel = with_kernel(batch.front().kernel, oriented_, [&](auto known, auto oriented) {
            return precision == Precision::single
                       ? &slice_kernel<float, decltype(known)::value, decltype(oriented)::value>
                       : &slice_kernel<double, decltype(known)::value, decltype(oriented)::value>;
        });
        kernel<<<dim3{across, slices, jobs}, threads, 0, stream_.get()>>>(
            reinterpret_cast<const Job*>(lists_.data()), q_.data(), q_.data() + points_, points_, parts_.data());
        total_kernel<<<dim3{across, jobs}, threads, 0, stream_.get()>>>(parts_.data(), slices, points_, sums_.data());
        gpu::check_launch("the model's sum");
        stream_.wait();
        std::copy_n(sums_.data(), sums.size(), sums.begin());
        return !deadline.has_passed();
    }

private:
    /// The jobs and then their lists, in one copy.
    void upload(std::span<const Terms> batch) {
        size_t bytes = batch.size() * sizeof(Job);
        size_t used = bytes;
        for (const Terms& terms : batch)
            bytes += std::span{terms.sizes}.size_bytes() + std::span{terms.tilts}.size_bytes();
        gpu::make_room(staging_, bytes, 2 * bytes);
        gpu::make_room(lists_, bytes, 2 * bytes, stream_);
        const auto put = [&]<class T>(const std::vector<T>& list) {
            std::memcpy(staging_.data() + used, list.data(), list.size() * sizeof(T));
            return reinterpret_cast<const T*>(lists_.data() + std::exchange(used, used + list.size() * sizeof(T)));
        };
        auto* job = reinterpret_cast<Job*>(staging_.data());
        for (const Terms& terms : batch) {
            *job++ = {put(terms.sizes), put(terms.tilts), static_cast<uint32_t>(terms.tilts.size()),
                      static_cast<uint32_t>(terms.count()), terms.cutoff};
        }
        stream_.copy(lists_.data(), staging_.data(), bytes);
    }

    gpu::Stream stream_;
    uint32_t points_ = 0;
    bool oriented_ = false;
    gpu::DeviceArray<double> q_;
    gpu::PinnedArray<uint8_t> staging_;
    gpu::DeviceArray<uint8_t> lists_;
    gpu::DeviceArray<double> parts_;
    gpu::PinnedArray<double> sums_;
};

}  // namespace

std::unique_ptr<Summer> make_gpu_summer(gpu::Fallbacks& fallbacks) {
    return std::make_unique<GpuSummer>(fallbacks);
}

}  // namespace beambroker::saxs

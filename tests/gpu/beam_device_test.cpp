#include <thread>

#include "analysis/beam/accumulator.hpp"
#include "analysis/beam/proposal.hpp"
#include "gpu/memory.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

using gpu::Fallback;

/// Pictures with every kind of pixel, and the sums that the host makes of them.
struct Series {
    Series(uint32_t columns, uint32_t rows, PixelType pixel_type, size_t count)
        : width{columns}, height{rows}, type{pixel_type} {
        std::mt19937 random{1};
        const int64_t faint = is_signed(type) ? -2 : 0;
        const std::array<int64_t, 8> unusual{range.low, range.high, range.high + 1, range.blank, 40, 90, 9, faint};
        beam::Accumulator on_host{width, height};
        for (size_t frame = 0; frame < count; ++frame) {
            Picture picture{width, height, type};
            for (int64_t& value : picture.values) {
                value = random() % 20 == 0 ? unusual.at(random() % 8) : faint + static_cast<int64_t>(random() % 10);
            }
            frames.push_back(picture.bytes());
            on_host.add(image_at(frames.back().data()));
        }
        expected = on_host.snapshot();
    }

    Image image_at(void* pixels) const { return {pixels, type, width, height, range}; }

    void add_on_device(beam::Accumulator& accumulator, const gpu::Stream& stream, size_t first, size_t end) const {
        const gpu::DeviceArray<uint8_t> pixels{stream, frames[0].size()};
        for (size_t frame = first; frame < end; ++frame) {
            stream.copy(pixels.data(), frames[frame].data(), pixels.bytes());
            accumulator.add(image_at(pixels.data()), stream);
        }
    }

    uint32_t width;
    uint32_t height;
    PixelType type;
    PixelRange range = PixelRange::of(type, {});
    std::vector<Bytes> frames;
    beam::Sums expected;
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
};

TEST_CASE("the device's beam sums equal the host's for every pixel type and size") {
    for (const PixelType type : all_pixel_types) {
        for (const auto& [width, height] : {std::pair{1U, 1U}, {3U, 50U}, {67U, 2U}, {131U, 97U}, {701U, 433U}}) {
            CAPTURE(name_of(type), width, height);
            Series series{width, height, type, 3};
            beam::Accumulator accumulator{width, height};
            series.add_on_device(accumulator, gpu::Stream{series.fallbacks}, 0, 3);
            CHECK((accumulator.snapshot() == series.expected));
            CHECK(series.fallbacks.count(Fallback::beam_stop) == 0);
        }
    }
}

TEST_CASE("streams share one set of beam sums, which another thread can read meanwhile") {
    Series series{301, 211, PixelType::int16, 40};
    beam::Accumulator accumulator{301, 211};
    std::vector<std::jthread> workers(4);
    for (size_t i = 0; i < workers.size(); ++i) {
        workers[i] = std::jthread{
            [&, i] { series.add_on_device(accumulator, gpu::Stream{series.fallbacks}, 10 * i, 10 * i + 10); }};
    }
    while (accumulator.frames() < 40) {
        const beam::Sums sums = accumulator.snapshot();
        if (sums.frames > 0) CHECK(std::ranges::max(sums.pixels, {}, &beam::PixelSums::valid).valid == sums.frames);
        std::this_thread::yield();
    }
    workers.clear();
    CHECK((accumulator.snapshot() == series.expected));
    CHECK(series.fallbacks.count(Fallback::beam_stop) == 0);
}

TEST_CASE("a frame that the device cannot add is added once, on the host", "[refusal]") {
    const size_t failing = GENERATE(0U, 2U);
    Series series{131, 97, PixelType::uint32, 4};
    const gpu::Stream stream{series.fallbacks};
    beam::Accumulator accumulator{131, 97};
    series.add_on_device(accumulator, stream, 0, failing);
    series.fallbacks.force(Fallback::beam_stop);
    series.add_on_device(accumulator, stream, failing, 4);
    CHECK(cudaPeekAtLastError() == cudaSuccess);
    CHECK((accumulator.snapshot() == series.expected));
    CHECK(series.fallbacks.count(Fallback::beam_stop) == 1);

    // Without the device's part, a snapshot has the host's frame alone.
    series.fallbacks.force(Fallback::beam_stop);
    beam::Accumulator one{131, 97};
    one.add(series.image_at(series.frames[failing].data()));
    CHECK((accumulator.snapshot() == one.snapshot()));
    CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("each FFT on the device finds FFTW's beam centre, and a failed one leaves no error", "[refusal]") {
    const FftBackend backend = GENERATE(FftBackend::cufft, FftBackend::vkfft);
    const int failures = GENERATE(0, 1);
    CAPTURE(name_of(backend), failures);
    beam::Sums sums{180, 150, 1, {}};
    for (uint32_t y = 0; y < sums.height; ++y) {
        for (uint32_t x = 0; x < sums.width; ++x) {
            const double radius = std::hypot(x + 0.5 - 70.3, y + 0.5 - 81.6);
            sums.pixels.push_back({std::lround(1000 + 300 * std::cos(radius * radius / 200)), 1, 0});
        }
    }
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    const beam::Center expected = beam::propose(sums, {}, FftBackend::fftw, fallbacks).center.value();
    fallbacks.force(Fallback::beam_center, failures);
    const beam::Center center = beam::propose(sums, {}, backend, fallbacks).center.value();
    CHECK(std::hypot(center.unrefined.x - expected.unrefined.x, center.unrefined.y - expected.unrefined.y) < 1e-6);
    CHECK(std::hypot(center.position.x - 70.3, center.position.y - 81.6) < 0.1);
    CHECK(fallbacks.count(Fallback::beam_center) == static_cast<uint64_t>(failures));
    CHECK(cudaPeekAtLastError() == cudaSuccess);
}

}  // namespace
}  // namespace beambroker::test

#include "gpu/bslz4.hpp"
#include "gpu/memory.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

using gpu::Fallback;

/// A series whose every result is compared with the CPU's.
struct Worker {
    Picture picture = noisy_picture(1100, 900, PixelType::uint16, 0.5, 1);
    Analyser analyser{picture.header()};
    FrameResult expected = Pipeline{false, analyser.fallbacks}.analyse(analyser.plan, picture.frame());

    /// Whether the GPU analysed it.
    bool analyse_whole_frame(uint64_t series = 1) {
        Frame frame = picture.frame();
        frame.series.id = series;
        analyser.result = analyser.pipeline.analyse(analyser.plan, frame);
        REQUIRE(analyser.result.outcome == Outcome::analysed);
        CHECK(same_results(*analyser.plan, analyser.result, expected));
        CHECK(analyser.number("spot_count") > 100);
        CHECK(cudaPeekAtLastError() == cudaSuccess);
        return analyser.number("on_gpu") == 1;
    }

    uint64_t fallbacks() const {
        uint64_t total = 0;
        for (const Fallback fallback : gpu::all_fallbacks) total += analyser.fallbacks.count(fallback);
        return total;
    }
};

TEST_CASE("a refused allocation leaves an error that outlives successful calls until it is discharged", "[refusal]") {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    const gpu::Stream stream{fallbacks};
    const gpu::DeviceArray<uint8_t> image{stream, 64};
    const auto launch = [&] { return error_of([&] { gpu::decode_bslz4(stream, {}, 1, image.data(), nullptr); }); };
    REQUIRE(launch().empty());

    void* memory = nullptr;
    REQUIRE(cudaMalloc(&memory, size_t{1} << 50) == cudaErrorMemoryAllocation);
    REQUIRE(cudaMalloc(&memory, 1024) == cudaSuccess);
    REQUIRE(cudaFree(memory) == cudaSuccess);
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    CHECK(cudaPeekAtLastError() == cudaErrorMemoryAllocation);
    CHECK_MENTIONS(launch(), "out of memory");

    CHECK(gpu::discharge_error());
    CHECK(cudaPeekAtLastError() == cudaSuccess);
    CHECK(launch().empty());
    stream.wait();
}

TEST_CASE("after a forced failure of decode, pooled allocation or a graph the frame is whole and the next is clean",
          "[refusal]") {
    const Fallback where = GENERATE(Fallback::decode, Fallback::allocation, Fallback::graph);
    Worker worker;
    worker.analyser.fallbacks.force(where);
    CHECK(worker.analyse_whole_frame());
    CHECK(worker.analyser.fallbacks.count(where) == 1);
    CHECK(worker.analyse_whole_frame());
    CHECK(worker.fallbacks() == 1);
    CHECK(worker.analyser.problems.summary().health == Health::warning);
}

TEST_CASE("after a forced failure of stream creation the frame is whole and the next is clean", "[refusal]") {
    Worker worker;
    worker.analyser.fallbacks.force(Fallback::stream);
    CHECK_FALSE(worker.analyse_whole_frame(1));
    CHECK_FALSE(worker.analyse_whole_frame(1));
    CHECK(worker.analyse_whole_frame(2));
    CHECK(worker.analyser.fallbacks.count(Fallback::stream) == 1);
    CHECK(worker.fallbacks() == 1);
}

TEST_CASE("after a forced failure of the whole analysis the frame is whole and the next is on the GPU", "[refusal]") {
    Worker worker;
    worker.analyser.fallbacks.force(Fallback::analysis);
    CHECK_FALSE(worker.analyse_whole_frame());
    CHECK(worker.analyse_whole_frame());
    CHECK(worker.fallbacks() == 1);
}

TEST_CASE("frames of other types and corrupt ones between them leave a worker's results as they were") {
    Worker worker;
    Frame corrupt = worker.picture.frame();
    Bytes bytes{corrupt.images[0].chunk.view.begin(), corrupt.images[0].chunk.view.end()};
    std::fill_n(bytes.begin() + 16, 100, 0);
    corrupt.images[0].chunk = SharedBytes::from(bytes);
    for (const PixelType type : all_pixel_types) {
        worker.analyser.analyse(noisy_picture(1100, 900, type, 0.5, 2).frame());
        CHECK(worker.analyse_whole_frame());
    }
    CHECK(worker.analyser.pipeline.analyse(worker.analyser.plan, corrupt).outcome == Outcome::corrupt);
    CHECK(worker.analyse_whole_frame());
    CHECK(worker.fallbacks() == 1);
}

TEST_CASE("small frames that overlap each get their own result, also beside a corrupt one and a failure", "[refusal]") {
    Worker worker;
    Pipeline& pipeline = worker.analyser.pipeline;
    const PlanPtr& plan = worker.analyser.plan;
    std::vector<Frame> frames(8);
    for (unsigned id = 0; id < 8; ++id) frames[id] = noisy_picture(1100, 900, PixelType::uint16, 0.2, id).frame(id);
    Bytes bytes{frames[2].images[0].chunk.view.begin(), frames[2].images[0].chunk.view.end()};
    std::fill_n(bytes.begin() + 16, 100, 0);
    frames[2].images[0].chunk = SharedBytes::from(bytes);

    pipeline.begin(plan, frames[0], {});
    for (size_t id = 0; id < frames.size(); ++id) {
        if (id + 1 < frames.size()) {
            REQUIRE(pipeline.has_room_for(frames[id + 1]));
            pipeline.begin(plan, frames[id + 1], {});
            CHECK_FALSE(pipeline.has_room_for(frames[0]));
        }
        if (id == 5) worker.analyser.fallbacks.force(Fallback::analysis);
        const FrameResult result = pipeline.finish();
        REQUIRE(result.frame_id == id);
        REQUIRE(result.outcome == (id == 2 ? Outcome::corrupt : Outcome::analysed));
        if (id == 2) continue;
        CHECK(same_results(*plan, result, Pipeline{false, worker.analyser.fallbacks}.analyse(plan, frames[id])));
        CHECK(*result.find<int64_t>("on_gpu") == (id == 5 ? 0 : 1));
    }
    CHECK(worker.fallbacks() == 2);
}

TEST_CASE("each stage's time is its own, and they add up to no more than the frame took") {
    Worker worker;
    worker.analyse_whole_frame();
    const Frame frame = worker.picture.frame();
    const auto began = Clock::now();
    worker.analyser.result = worker.analyser.pipeline.analyse(worker.analyser.plan, frame);
    const double whole_s = seconds_since(began);
    double sum_s = 0;
    for (const char* stage : {"decode_time_s", "pixels_time_s", "azint_time_s", "spots_time_s"}) {
        CHECK(worker.analyser.get<float>(stage) > 1e-6);
        sum_s += worker.analyser.get<float>(stage);
    }
    CHECK(sum_s < whole_s);
}

TEST_CASE("a worker that gets no memory works on the CPU until there is some", "[refusal][whole-card]") {
    Worker worker;
    const Picture tiny{8, 8, PixelType::uint16};
    worker.analyser.pipeline.analyse(make_plan(settings_with({"analysis.spots.enabled=false"}), tiny.header()),
                                     tiny.frame());

    // The pool's reserve first, then all that is left outside it.
    std::vector<std::unique_ptr<void, gpu::FreeDevice>> taken;
    for (size_t bytes = size_t{1} << 36; bytes >= size_t{1} << 20; bytes /= 2) {
        for (void* memory = nullptr; cudaMalloc(&memory, bytes) == cudaSuccess;) taken.emplace_back(memory);
    }
    for (void* memory = nullptr; cudaMallocAsync(&memory, size_t{1} << 20, nullptr) == cudaSuccess;)
        taken.emplace_back(memory);
    REQUIRE(gpu::discharge_error());

    CHECK_FALSE(worker.analyse_whole_frame());
    CHECK(worker.analyser.fallbacks.count(Fallback::allocation) >= 1);
    CHECK(worker.analyser.fallbacks.count(Fallback::analysis) == 1);
    taken.clear();
    CHECK(worker.analyse_whole_frame());
    CHECK_FALSE(worker.analyser.fallbacks.device_lost());
}

}  // namespace
}  // namespace beambroker::test

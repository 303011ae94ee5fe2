#include "gpu/memory.hpp"
#include "tests/analysis/ncs_scene.hpp"
#include "tests/support/catch.hpp"

namespace beambroker::test {
namespace {

using namespace ncs;

TEST_CASE("workers share a camera's tables on the GPU, and agree with each other and with the CPU", "[ncs]") {
    const auto light = [](double x, double y) { return 1 + 300 * std::pow(std::sin(x / 11) * std::sin(y / 5), 8); };
    const NcsScene scene = NcsScene::simulate(201, 93, light, [](double x, double) { return 1 + std::fmod(x, 9); });
    Options options = optics();
    options.tolerance = 1e-6;
    const ModelPtr model = scene.model(options);
    CorrectedFrame expected;
    make_cpu_frame_corrector(model)->correct(scene.adu, expected);

    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    const gpu::Stream first{fallbacks};
    const gpu::Stream second{fallbacks};
    CHECK(&model->tables_on(first) == &model->tables_on(second));
    const gpu::DeviceArray<float> adu{first, scene.adu};
    const auto correct_on = [&](const gpu::Stream& stream) {
        const gpu::DeviceArray<float> electrons{stream, adu.size()};
        make_gpu_corrector(model, stream)->correct(adu.data(), electrons.data(), nullptr);
        std::vector<float> result(adu.size());
        stream.copy(result.data(), electrons.data(), electrons.bytes());
        stream.wait();
        return result;
    };
    const std::vector<float> found = correct_on(first);
    CHECK((found == correct_on(second)));
    CHECK(std::ranges::equal(found, expected.electrons, [](float a, float b) { return std::abs(a - b) < 0.05; }));

    options.tile_px = 10;
    CHECK_THROWS_AS(make_gpu_corrector(scene.model(options), first), gpu::Error);
}

}  // namespace
}  // namespace beambroker::test

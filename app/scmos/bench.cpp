#include <algorithm>
#include <cmath>
#include <random>

#include "analysis/scmos/frame_corrector.hpp"
#include "app/cli/command_line.hpp"
#include "app/scmos/tools.hpp"
#include "core/median.hpp"

namespace beambroker::ncs {
namespace {

struct Case {
    const char* name;
    const char* mask;
    Options options;
    std::vector<float> adu;
    std::vector<float> variance;
};

/// The input on which the method's authors test their solvers: data from 10 to 20, and γ from 2 to 4.
Case uniform(size_t pixels) {
    std::mt19937 random{1};  // NOLINT(*-random-generator-seed,cert-msc*)
    Case made{"uniform", "gaussian", {.mask = MaskKind::gaussian, .alpha = 0.1}};
    for (size_t i = 0; i < pixels; ++i) {
        made.adu.push_back(std::uniform_real_distribution{10.0F, 20.0F}(random));
        made.variance.push_back(std::uniform_real_distribution{2.0F, 4.0F}(random));
    }
    return made;
}

/// Harder, and more like a microscope's frame: spots of 300 electrons on 2, and readout noise with a long tail.
Case spots(uint32_t side) {
    std::mt19937 random{2};  // NOLINT(*-random-generator-seed,cert-msc*)
    Case made{"spots", "otf_weighted", {.pixel_um = 0.091, .numerical_aperture = 1.35, .wavelength_um = 0.54}};
    std::vector<float> profile(side);
    for (uint32_t i = 0; i < side; ++i) profile[i] = std::exp(-std::pow(static_cast<float>(i % 37) - 18, 2.0F) / 4);
    std::exponential_distribution tail{1.0F};
    std::normal_distribution<float> noise;
    for (const float down : profile) {
        for (const float across : profile) {
            const float light = 2 + 300 * down * across;
            made.variance.push_back(0.7F * std::exp(0.8F * tail(random)));
            made.adu.push_back(light + std::sqrt(light + made.variance.back()) * noise(random));
        }
    }
    return made;
}

/// Within a tenth of the noise.
bool is_right(const CorrectedFrame& frame, const std::vector<float>& expected, const Case& input) {
    for (size_t i = 0; i < expected.size(); ++i) {
        const float error = frame.electrons[i] - expected[i];
        if (!(error * error < 0.01F * (std::max(expected[i], 1.0F) + input.variance[i]))) return false;
    }
    return std::ranges::all_of(frame.tiles, [](TileReport tile) { return tile.status == Status::converged; });
}

/// The first result becomes `expected`, which all later ones are held against.
void measure_corrector(const bench::Context& context, const char* name, FrameCorrector& corrector, const Case& input,
                       std::vector<float>& expected) {
    CorrectedFrame frame;
    corrector.correct(input.adu, frame);
    if (expected.empty()) expected = frame.electrons;
    std::vector<double> times_s;
    for (const auto began = Clock::now(); times_s.empty() || seconds_since(began) < context.options.seconds / 2;) {
        times_s.push_back(corrector.correct(input.adu, frame));
        context.report.count_result(is_right(frame, expected, input));
    }
    const double frame_s = median(times_s);
    const auto tiles = static_cast<double>(frame.tiles.size());
    double iterations = 0;
    for (const TileReport& tile : frame.tiles) iterations += tile.iterations;
    bench::Row row{"ncs", name, input.name, input.mask, tiles / frame_s, "tiles/s"};
    row.details = {{"frame_ms", 1e3 * frame_s}, {"tiles", tiles}, {"mean_iterations", iterations / tiles}};
    context.report.rows.push_back(std::move(row));
}

/// The sCMOS noise correction of a 2048 x 2048 frame that is already in the processor's memory.
void measure_ncs(const bench::Context& context) {
    const uint32_t side = context.options.detector == "1M" ? 512 : 2048;
    for (const Case& input : {uniform(size_t{side} * side), spots(side)}) {
        const Camera camera{side, side, 0.0, 1.0,
                            std::make_shared<const PixelMap>(PixelMap{"", side, side, input.variance})};
        const auto model = [&](double tolerance) {
            Options options = input.options;
            options.tolerance = tolerance;
            return std::make_shared<const Model>(Model::Key{camera, options});
        };
        std::vector<float> expected;
        // The tolerances are those of the authors' C solver and of their GPU kernel.
        measure_corrector(context, "one core, 1e-5", *make_cpu_frame_corrector(model(1e-5)), input, expected);
        if (context.compute.use_gpu) {
            const auto on_gpu =
                gpu::only_with_cuda([&] { return make_gpu_frame_corrector(model(1e-4), context.fallbacks); });
            measure_corrector(context, "GPU, 1e-4", *on_gpu, input, expected);
        }
    }
}

}  // namespace

void add_benchmark(cli::CommandLine& line) {
    line.benchmarks.push_back({"ncs", measure_ncs});
}

}  // namespace beambroker::ncs

#include <cstdlib>
#include <iostream>
#include <map>

#include "core/simd.hpp"
#include "hdf5/reader.hpp"
#include "tests/analysis/ncs_scene.hpp"
#include "tests/support/catch.hpp"

// After core/simd.hpp, which says what the instruction sets are.
#include <hwy/targets.h>

namespace beambroker::test {
namespace {

using namespace ncs;
using enum MaskKind;

bool all_are(const CorrectedFrame& frame, Status status) {
    return std::ranges::all_of(frame.tiles, [&](TileReport tile) { return tile.status == status; });
}

std::vector<int> starts_along(uint32_t length, int side) {
    const int last = std::max(static_cast<int>(length) - (side - 2), 0);
    std::vector<int> starts;
    for (int start = 0; start < last; start += side - 2) starts.push_back(start);
    starts.push_back(last);
    return starts;
}

/// The greatest differences from the reference.
struct Difference {
    double of_greatest = 0;  ///< as a share of its tile's greatest value
    double of_noise = 0;     ///< in units of the pixel's noise
    size_t misplaced_nans = 0;
};

/// Solves every `stride`-th tile in double precision.
Difference compare(const NcsScene& scene, const Options& options, const CorrectedFrame& frame, size_t stride = 1) {
    const int side = static_cast<int>(options.tile_px);
    const std::vector<int> lefts = starts_along(scene.width, side);
    const std::vector<int> tops = starts_along(scene.height, side);
    REQUIRE(frame.tiles.size() == lefts.size() * tops.size());
    const ncs_reference::Cost cost{options};
    Difference worst;
    for (size_t index = stride / 2; index < frame.tiles.size(); index += stride) {
        const size_t column = index % lefts.size();
        const size_t row = index / lefts.size();
        const ncs_reference::Tile tile = scene.tile(lefts[column], tops[row], side);
        const ncs_reference::Numbers best = cost.minimum(tile);
        const double greatest = std::ranges::max(best);
        const int right = column + 1 < lefts.size() ? lefts[column + 1] : static_cast<int>(scene.width);
        const int bottom = row + 1 < tops.size() ? tops[row + 1] : static_cast<int>(scene.height);
        for (int y = tops[row]; y < bottom; ++y) {
            for (int x = lefts[column]; x < right; ++x) {
                const int place = (y - tops[row] + 1) * side + x - lefts[column] + 1;
                const double error = std::abs(frame.electrons[size_t{scene.width} * y + x] - best[place]);
                worst.misplaced_nans += std::isnan(error) != tile.invalid[place] ? 1 : 0;
                if (std::isnan(error)) continue;
                const double noise = std::sqrt(std::max(best[place], tile.signal[place]) + tile.gamma[place]);
                worst.of_greatest = std::max(worst.of_greatest, error / greatest);
                worst.of_noise = std::max(worst.of_noise, error / noise);
            }
        }
    }
    return worst;
}

Difference check_solution(const NcsScene& scene, const Options& options, double share, size_t stride = 1) {
    const CorrectedFrame frame = corrected(scene.model(options), scene.adu);
    CHECK(all_are(frame, Status::converged));
    const Difference difference = compare(scene, options, frame, stride);
    CHECK(difference.of_greatest < share);
    CHECK(difference.misplaced_nans == 0);
    return difference;
}

NcsScene::Field even(double value) {
    return [value](double, double) { return value; };
}

/// A quiet camera, with a noisy pixel here and there.
NcsScene::Field with_noisy(double gamma) {
    return [gamma](double x, double y) { return std::fmod(x * 7 + y * y * 3, 41) == 0 ? gamma : 1; };
}

NcsScene::Field spot(double height, double background) {
    return
        [=](double x, double y) { return background + height * std::exp(-std::pow(std::hypot(x - 9, y - 6), 2) / 4); };
}

TEST_CASE("random tiles are corrected as in double precision, with every mask", "[ncs]") {
    const NcsScene scene = NcsScene::uniform(28, 20);
    for (const Options& options :
         {optics(gaussian, 0.1), optics(), optics(noise_only), optics(adjustable), lopsided(16)}) {
        CAPTURE(options.mask);
        check_solution(scene, options, 0.01);
    }
}

TEST_CASE("the distance from the minimum is within what the stopping rule implies", "[ncs]") {
    const NcsScene scene = NcsScene::uniform(28, 14);
    Options options = optics(gaussian, 0.1);
    for (const double tolerance : {1e-3, 1e-4, 1e-5, 1e-6}) {
        options.tolerance = tolerance;
        // |u - u*| <= |gradient| / least curvature, which is 12 / 24², and |u| is at most 16 times its greatest.
        check_solution(scene, options, tolerance * 16 * 48);
    }
}

TEST_CASE("frames of any size are tiled with their edges repeated, and the later tile wins", "[ncs]") {
    Options options = optics();
    options.tolerance = 1e-6;
    for (const auto& [width, height] : {std::pair{1U, 1U}, {45U, 2U}, {3U, 29U}, {14U, 14U}, {15U, 17U}}) {
        CAPTURE(width, height);
        check_solution(NcsScene::uniform(width, height), options, 1e-4);
    }
}

TEST_CASE("every instruction set takes tiles of any even size", "[ncs]") {
    struct Restore {
        ~Restore() { hwy::SetSupportedTargetsForTest(0); }
    } const restore;
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
        hwy::SetSupportedTargetsForTest(target);
        for (const uint32_t side : {4U, 6U, 10U, 18U}) {
            CAPTURE(hwy::TargetName(target), side);
            Options options = side % 3 == 0 ? lopsided(side) : optics();
            options.tile_px = side;
            options.tolerance = 1e-6;
            check_solution(NcsScene::uniform(53, side), options, 1e-4, side / 5 + 1);
        }
    }
}

TEST_CASE("hard tiles are solved to well within their noise", "[ncs]") {
    struct Case {
        NcsScene::Field light;
        NcsScene::Field gamma;
        double alpha;
        bool scaled = false;
    };
    const auto edge = [](double x, double y) { return x + 0.3 * y > 9 ? 1e4 : 30; };
    const auto ray = [](double x, double y) { return x == 5 && y == 8 ? 3e4 : 2; };
    const std::map<std::string, Case> cases{{"dark", {even(0.05), with_noisy(100), 0.2}},
                                            {"dark, with no readout noise", {even(0.3), even(0), 5}},
                                            {"hot pixels", {even(20), with_noisy(1e6), 0.2}},
                                            {"bright, scaled", {even(1e4), with_noisy(1e6), 3, true}},
                                            {"bright, not scaled", {even(1e4), with_noisy(100), 10}},
                                            {"a bright spot", {spot(3e4, 1), with_noisy(100), 0.2}},
                                            {"a spot on nothing", {spot(300, 0.1), even(0), 0.2}},
                                            {"an edge, scaled", {edge, with_noisy(100), 3, true}},
                                            {"an edge, not scaled", {edge, with_noisy(100), 0.2}},
                                            {"a cosmic ray", {ray, with_noisy(100), 0.2}}};
    for (const auto& [name, hard] : cases) {
        INFO(name);
        Options options = optics(otf_weighted, hard.alpha);
        options.scale_alpha = hard.scaled;
        const NcsScene scene = NcsScene::simulate(28, 14, hard.light, hard.gamma);
        CHECK(check_solution(scene, options, 0.01).of_noise < 0.2);
    }
}

TEST_CASE("an invalid pixel gives NaN, and has no say in its neighbours", "[ncs]") {
    NcsScene scene = NcsScene::uniform(42, 14);
    scene.adu[0] = scene.adu[100] = NAN;
    scene.adu[101] = INFINITY;
    scene.offset[200] = scene.gain[300] = scene.variance[400] = NAN;
    for (size_t y = 0; y < scene.height; ++y) std::fill_n(&scene.adu[y * scene.width + 33], 3, NAN);
    Options options = optics(otf_weighted, 3);
    options.scale_alpha = true;
    check_solution(scene, options, 0.01);

    for (size_t y = 0; y < scene.height; ++y) std::fill_n(&scene.adu[y * scene.width], 15, NAN);
    const CorrectedFrame frame = corrected(scene.model(options), scene.adu);
    CHECK(frame.tiles[0].status == Status::no_data);
    CHECK(frame.tiles[1].status == Status::converged);
    CHECK(std::isnan(frame.electrons[14]));
    CHECK(frame.electrons[15] == Approx(15).margin(5));
}

TEST_CASE("a tile reports its iterations, and why it stopped", "[ncs]") {
    const NcsScene scene = NcsScene::simulate(14, 14, spot(1000, 1), with_noisy(100));
    const auto report_with = [&](double alpha, double tolerance, uint32_t limit) {
        Options options = optics(otf_weighted, alpha);
        options.tolerance = tolerance;
        options.max_iterations = limit;
        const CorrectedFrame frame = corrected(scene.model(options), scene.adu);
        if (frame.tiles[0].status != Status::iteration_limit) CHECK(compare(scene, options, frame).of_greatest < 0.01);
        return std::pair{int{frame.tiles[0].iterations}, frame.tiles[0].status};
    };
    CHECK(report_with(0, 1e-4, 200) == std::pair{0, Status::converged});
    CHECK(report_with(0.2, 1e-4, 2) == std::pair{2, Status::iteration_limit});
    const int needed = report_with(0.2, 1e-4, 200).first;
    CHECK(report_with(0.2, 1e-4, needed) == std::pair{needed, Status::converged});
    CHECK(report_with(0.2, 1e-4, needed - 1).second == Status::iteration_limit);
    CHECK(report_with(0.2, 1e-12, 200).second == Status::stalled);
}

TEST_CASE("no input, however wild, makes a valid pixel's result other than finite", "[ncs]") {
    std::mt19937 random{5};
    const auto decades = [&](double low, double high) {
        return [=, &random](double, double) { return std::pow(10, std::uniform_real_distribution{low, high}(random)); };
    };
    for (const double alpha : {0.0, 1e-6, 0.2, 1e3, 1e6}) {
        for (const MaskKind mask : {otf_weighted, noise_only, gaussian}) {
            for (const double top : {0.0, 5.0, 11.9}) {
                CAPTURE(alpha, mask, top);
                const NcsScene scene = NcsScene::simulate(56, 28, decades(-8, top), decades(-8, top + 3), false);
                const CorrectedFrame frame = corrected(scene.model(optics(mask, alpha)), scene.adu);
                CHECK(std::ranges::all_of(frame.electrons, [](float value) { return std::isfinite(value); }));
            }
        }
    }
}

TEST_CASE("the error against the truth falls, and most at the noisy pixels", "[ncs]") {
    const auto level = GENERATE(20.0, 1e4);
    const auto light = [&](double x, double y) { return level + std::sqrt(level) * std::sin(x / 9) * std::cos(y / 7); };
    const NcsScene scene = NcsScene::simulate(100, 100, light, with_noisy(10 * level));
    Options options = optics(otf_weighted, 4);
    options.scale_alpha = true;
    const CorrectedFrame frame = corrected(scene.model(options), scene.adu);
    const auto error_ratio = [&](bool noisy) {
        double before = 0;
        double after = 0;
        for (size_t i = 0; i < scene.adu.size(); ++i) {
            if ((scene.variance[i] > 100) != noisy) continue;
            before += std::pow((scene.adu[i] - scene.offset[i]) / scene.gain[i] - scene.truth[i], 2);
            after += std::pow(frame.electrons[i] - scene.truth[i], 2);
        }
        return std::sqrt(after / before);
    };
    // White noise is multiplied by 1 / (1 + 2αM²) at each frequency.
    double power = 0;
    for (const double mask : ncs_reference::mask_of(options)) power += std::pow(1 + 2 * 4 * mask * mask, -2) / 256;
    CAPTURE(level);
    CHECK(error_ratio(false) < 1);
    CHECK(error_ratio(false) == Approx(std::sqrt(power)).epsilon(0.1));
    CHECK(error_ratio(true) < 0.5 * error_ratio(false));
}

TEST_CASE("real sCMOS frames are corrected as in double precision", "[ncs][many-frames]") {
    const char* folder = std::getenv("BEAMBROKER_TEST_DATA");
    if (folder == nullptr) {
        std::cout << "SKIPPED: BEAMBROKER_TEST_DATA is not set\n";
        return;
    }
    const h5::Lock lock;
    const h5::Reader file{Path{folder} / "scmos/eb3.h5"};
    const std::vector<float> frames = file.values<float>("/frames");
    NcsScene scene{512, 512};
    scene.gain = file.values<float>("/gain");
    scene.variance = file.values<float>("/variance");
    scene.offset.assign(scene.gain.size(), 100);  // the data has no map of it
    Options options = optics();
    options.min_gain = 1;
    REQUIRE(frames.size() == 8 * scene.gain.size());
    for (size_t frame = 0; frame < 8; ++frame) {
        CAPTURE(frame);
        scene.adu.assign(&frames[frame * scene.gain.size()], &frames[frame * scene.gain.size()] + scene.gain.size());
        check_solution(scene, options, 0.01, 211 + 10 * frame);
    }
}

}  // namespace
}  // namespace beambroker::test

#include <functional>
#include <thread>

#include "analysis/beam/accumulator.hpp"
#include "analysis/beam/proposal.hpp"
#include "app/crystallography/crystal.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace beambroker::test {
namespace {

using beam::PixelSums;
using beam::Proposal;
using beam::Sums;

void add(beam::Accumulator& accumulator, const Picture& picture, const PixelLimits& limits = {}) {
    Bytes bytes = picture.bytes();
    accumulator.add({bytes.data(), picture.type, picture.width, picture.height, PixelRange::of(picture.type, limits)});
}

Sums sums_of(const std::vector<Picture>& pictures, const PixelLimits& limits = {}) {
    beam::Accumulator accumulator{pictures.at(0).width, pictures.at(0).height};
    for (const Picture& picture : pictures) add(accumulator, picture, limits);
    return accumulator.snapshot();
}

Proposal propose(const Sums& sums, const Geometry& geometry = {}) {
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    return beam::propose(sums, geometry, FftBackend::fftw, fallbacks);
}

double error_px(const Proposal& proposal, PixelPosition truth) {
    INFO(proposal.why_no_center);
    REQUIRE(proposal.center);
    return std::hypot(proposal.center->position.x - truth.x, proposal.center->position.y - truth.y);
}

/// The expected counts at a place on the detector.
using Pattern = std::function<double(double x, double y)>;

/// One Poisson frame, with a gap between modules.
Sums exposure_of(const Pattern& pattern, uint32_t width = 180, uint32_t height = 150) {
    std::mt19937 random{1};
    Sums sums{width, height, 1, {}};
    for (uint32_t y = 0; y < height; ++y) {
        for (uint32_t x = 0; x < width; ++x) {
            const int64_t counts = std::poisson_distribution<int64_t>{pattern(x + 0.5, y + 0.5)}(random);
            sums.pixels.push_back(y >= 90 && y < 96 ? PixelSums{} : PixelSums{counts, 1, 0});
        }
    }
    return sums;
}

double bell(double at, double middle, double sigma) {
    return std::exp(-0.5 * std::pow((at - middle) / sigma, 2));
}

Geometry tilted_by(double angle_deg, PixelPosition center) {
    Geometry geometry{1, 1e-4, 1e-4};
    geometry.fast = rotate(geometry.fast, {0.3, 1, 0}, radians(angle_deg));
    geometry.slow = rotate(geometry.slow, {0.3, 1, 0}, radians(angle_deg));
    geometry.place(center, 0.02);
    return geometry;
}

Pattern powder_on(const Geometry& geometry) {
    return [geometry](double x, double y) {
        const Vec3 position = geometry.position_m(x, y);
        const double angle_deg = degrees(std::acos(unit(position).z));
        double counts = 20;
        for (const double ring_deg : {7, 11, 16, 19, 24}) counts += 200 * bell(angle_deg, ring_deg, 0.35);
        return counts * std::pow(geometry.distance_m() / length(position), 3);
    };
}

/// Frames of noise, each of which `change` has had a go at.
std::vector<Picture> frames_with(size_t count, const std::function<void(Picture&)>& change) {
    std::mt19937 random{1};
    std::poisson_distribution<int64_t> noise{2};
    std::vector<Picture> pictures(count, Picture{80, 60, PixelType::uint16});
    for (Picture& picture : pictures) {
        for (int64_t& value : picture.values) value = noise(random);
        change(picture);
    }
    return pictures;
}

TEST_CASE("a pixel's sums hold its counts, or its neighbours' level where it stands out") {
    for (const PixelType type : all_pixel_types) {
        CAPTURE(name_of(type));
        const PixelLimits limits{.saturation = 100};
        Picture picture{21, 13, type, 4};
        picture.at(0, 0) = picture.at(10, 6) = 90;
        picture.at(17, 2) = 13;
        picture.at(3, 10) = 101;
        picture.at(18, 11) = PixelRange::of(type, limits).blank;
        const Sums sums = sums_of({picture, picture, picture}, limits);
        CHECK(sums.frames == 3);
        CHECK(sums.pixels[1] == PixelSums{12, 3, 0});
        CHECK(sums.pixels[0] == PixelSums{12, 3, 3});
        CHECK(sums.pixels[6 * 21 + 10] == PixelSums{12, 3, 3});
        CHECK(sums.pixels[2 * 21 + 17] == PixelSums{39, 3, 0});
        CHECK(sums.pixels[10 * 21 + 3] == PixelSums{0, 0, 3});
        CHECK(sums.pixels[11 * 21 + 18] == PixelSums{0, 0, 0});
    }
}

TEST_CASE("a thin ring keeps its counts, and neither huge nor negative values are lost") {
    Picture line{15, 15, PixelType::int32, -3};
    for (size_t i = 0; i < 15; ++i) line.at(i, i) = 1000;
    const Sums sums = sums_of({line});
    CHECK(sums.pixels[7 * 15 + 7] == PixelSums{1000, 1, 0});
    CHECK(sums.pixels[1] == PixelSums{-3, 1, 0});

    const int64_t high = PixelRange::of(PixelType::uint32, {}).high;
    const std::vector<Picture> bright(10'000, Picture{1, 1, PixelType::uint32, high});
    CHECK(sums_of(bright).pixels[0] == PixelSums{10'000 * high, 10'000, 0});
}

TEST_CASE("merged sums equal those of one accumulator, and other sizes are refused") {
    const std::vector<Picture> pictures = frames_with(3, [](Picture& picture) { picture.at(9, 9) = 500; });
    Sums merged;
    merged.merge(sums_of({pictures[2]}));
    merged.merge(beam::Accumulator{80, 60}.snapshot());
    merged.merge(sums_of({pictures[1], pictures[0]}));
    CHECK((merged == sums_of(pictures)));

    const Picture turned{60, 80, PixelType::uint16};
    beam::Accumulator accumulator{80, 60};
    CHECK_MENTIONS(error_of([&] { merged.merge(sums_of({turned})); }), "60 x 80");
    CHECK_MENTIONS(error_of([&] { add(accumulator, turned); }), "60 x 80");
    CHECK(accumulator.frames() == 0);
}

TEST_CASE("a snapshot taken while workers add frames holds whole frames only") {
    const Picture picture{40, 70, PixelType::uint8, 3};
    beam::Accumulator accumulator{40, 70};
    std::vector<std::jthread> workers(3);
    for (std::jthread& worker : workers) {
        worker = std::jthread{[&] {
            for (int frame = 0; frame < 30; ++frame) add(accumulator, picture);
        }};
    }
    bool whole = true;
    for (Sums sums; sums.frames < 90; std::this_thread::yield()) {
        sums = accumulator.snapshot();
        const auto frames = static_cast<uint32_t>(sums.frames);
        whole = whole &&
                std::ranges::count(sums.pixels, PixelSums{3 * int64_t{frames}, frames, 0}) == std::ssize(sums.pixels);
    }
    CHECK(whole);
}

TEST_CASE("simulated frames give the centre, the beam stop's shadow and the hot pixels") {
    simulator::CrystalExperiment experiment{{.stills = true, .beam_stop = true, .hot_pixels = 40},
                                            {.encoding = Encoding::raw, .frames = 6}};
    const SeriesHeader& header = experiment.header();
    beam::Accumulator accumulator{header.width, header.height};
    for (uint64_t id = 0; id < experiment.frame_count(); ++id) {
        const EncodedImage image = experiment.read(id).images.at(0);
        Bytes pixels = decode_chunk(image.chunk.view, image.format());
        accumulator.add(
            {pixels.data(), image.type, image.width, image.height, PixelRange::of(image.type, header.limits)});
    }
    const Proposal proposal = propose(accumulator.snapshot());
    CHECK(proposal.frames == 6);
    const double error = error_px(proposal, header.geometry.beam_center());
    CHECK(error < 0.5);
    CHECK(error < 3 * proposal.center->uncertainty_px);

    const simulator::Flaws& truth = experiment.flaws();
    std::array<std::array<double, 2>, 2> pixels{};  // [in the shadow][proposed as shadow]
    for (size_t i = 0; i < truth.shadow.size(); ++i) {
        ++pixels[truth.shadow[i]][proposal.mask[i] == beam::shadow_pixel ? 1 : 0];
    }
    CHECK(pixels[1][1] / (pixels[1][0] + pixels[1][1]) > 0.95);
    CHECK(pixels[0][1] / (pixels[0][0] + pixels[0][1]) < 0.01);
    CHECK(static_cast<double>(proposal.shadow_pixels) == pixels[0][1] + pixels[1][1]);

    // A hot pixel that a spot fell on may be missed, but no other pixel is taken for one.
    const auto found = std::ranges::count_if(
        truth.hot_pixels, [&](const simulator::HotPixel& hot) { return proposal.mask[hot.index] == beam::hot_pixel; });
    CHECK(found >= 38);
    CHECK(proposal.hot_pixels == static_cast<uint64_t>(found));
}

TEST_CASE("the simulator's ice rings lie at their spacings") {
    simulator::CrystalExperiment experiment{{.ice = 100}, {.detector = "500K", .encoding = Encoding::raw}};
    const Geometry& geometry = experiment.header().geometry;
    const EncodedImage image = experiment.read(0).images.at(0);
    const auto counts_at = [&](double d_A) {
        const double radius_m = geometry.distance_m() * std::tan(2 * std::asin(geometry.wavelength_A / (2 * d_A)));
        const auto x = static_cast<size_t>(geometry.beam_center().x - radius_m / geometry.pixel_x_m);
        return image.chunk.view[2 * (static_cast<size_t>(geometry.beam_center().y) * image.width + x)];
    };
    for (const double d_A : {3.90, 3.67, 3.44}) CHECK(counts_at(d_A) > 30);
    for (const double d_A : {4.2, 3.78, 3.55, 3.2}) CHECK(counts_at(d_A) < 10);
}

TEST_CASE("powder rings give the centre, off the middle and on a tilted detector") {
    const auto [center, tilt_deg, tilt_known] =
        GENERATE(std::tuple{PixelPosition{30.3, 41.6}, 0.0, false}, std::tuple{PixelPosition{70.8, 80.1}, 25.0, true},
                 std::tuple{PixelPosition{100.2, 66.6}, 3.0, false});
    CAPTURE(tilt_deg);
    const Geometry stated = tilt_known ? tilted_by(tilt_deg, {}) : Geometry{};
    const Proposal proposal = propose(exposure_of(powder_on(tilted_by(tilt_deg, center))), stated);
    CHECK(error_px(proposal, center) < 0.2);
    CHECK(proposal.shadow_pixels == 0);
    CHECK_MENTIONS(proposal.why_no_shadow, "no region");
}

TEST_CASE("the uncertainty covers what a lopsided background does to the centre") {
    const PixelPosition center{85.4, 70.2};
    const auto water = [&](double x, double y) {
        const double radius = std::hypot(x - center.x, y - center.y);
        const double air = 400 * std::exp(-radius / 50) * (1 + 0.1 * (x - center.x) / (radius + 10));
        return 50 + air + 100 * bell(radius, 45, 8);
    };
    const Proposal proposal = propose(exposure_of(water));
    const double error = error_px(proposal, center);
    CHECK(error < 2 * proposal.center->uncertainty_px);

    // Broad rings cannot show a tilt.
    const Proposal swung = propose(exposure_of(water), {.unplaced_swing_deg = 20});
    CHECK(!swung.center);
    CHECK_MENTIONS(swung.why_no_center, "unknown axis");
}

TEST_CASE("an image without rings gives no centre and no shadow") {
    const auto behind_stop = [](double x, double y) { return std::hypot(x - 80, y - 60) < 12 ? 0.5 : 30.0; };
    const std::vector<Sums> images{
        beam::Accumulator{180, 150}.snapshot(),
        sums_of({Picture{1, 1, PixelType::uint8, 5}}),
        sums_of({Picture{90, 70, PixelType::uint8, 0}}),
        sums_of({Picture{90, 70, PixelType::uint8, 7}}),
        sums_of({Picture{90, 70, PixelType::uint8, 255}}),
        exposure_of([](double, double) { return 5; }),
        exposure_of([](double x, double y) { return 5 + x + 0.3 * y; }),
        exposure_of([](double x, double) { return 5 + 50 * bell(x, 100, 15); }),
        exposure_of([](double x, double y) { return 5 + 50 * bell(std::hypot(x - 90, y - 260), 170, 20); }),
        exposure_of(behind_stop),
    };
    for (size_t i = 0; i < images.size(); ++i) {
        CAPTURE(i);
        const Proposal proposal = propose(images[i]);
        CHECK(!proposal.center);
        CHECK(std::ranges::count(proposal.mask, 0) == int64_t{images[i].width} * images[i].height);
        CHECK((!proposal.why_no_center.empty() && !proposal.why_no_shadow.empty()));
    }
}

TEST_CASE("hot pixels are found alone, in a cluster, in a corner and saturated, given enough frames") {
    const std::vector<size_t> hot{0, 810, 2030, 2031, 2032, 2110, 2111, 2112, 2190, 2191, 2192, 4060};
    const auto spoil = [&](Picture& picture) {
        for (const size_t index : hot) picture.values[index] += 60;
        picture.values[hot.back()] = 65534;
    };
    const Proposal proposal = propose(sums_of(frames_with(5, spoil)));
    CHECK(proposal.hot_pixels == hot.size());
    for (const size_t index : hot) CHECK(proposal.mask[index] == beam::hot_pixel);
    CHECK(proposal.why_no_hot_pixels.empty());

    const Proposal early = propose(sums_of(frames_with(4, spoil)));
    CHECK(early.hot_pixels == 0);
    CHECK_MENTIONS(early.why_no_hot_pixels, "5 frames");
}

TEST_CASE("spots that stay put are not hot pixels") {
    const auto one_sharp_spot = [](Picture& picture) { picture.at(40, 50) += 60; };
    const auto still_crystal = [&](Picture& picture) {
        one_sharp_spot(picture);
        for (size_t spot = 0; spot < 6; ++spot) {
            for (size_t i = 0; i < 25; ++i) {
                const double distance = std::hypot(static_cast<int>(i % 5) - 2, static_cast<int>(i / 5) - 2);
                picture.at(5 + 12 * spot + i % 5, 20 + i / 5) += std::lround(80 * bell(distance, 0, 0.8));
            }
        }
    };
    const std::vector<Picture> repeated(8, frames_with(1, one_sharp_spot)[0]);
    for (const std::vector<Picture>& pictures : {frames_with(8, still_crystal), repeated}) {
        const Proposal proposal = propose(sums_of(pictures));
        CHECK(proposal.hot_pixels == 0);
        CHECK_MENTIONS(proposal.why_no_hot_pixels, "hardly changes");
    }
}

TEST_CASE("a failed FFT on the device gives FFTW's centre, and is counted once", "[refusal]") {
    const Sums sums = exposure_of(powder_on(tilted_by(0, {70.8, 80.1})));
    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    fallbacks.force(gpu::Fallback::beam_center);
    const Proposal proposal = beam::propose(sums, {}, FftBackend::cufft, fallbacks);
    CHECK(error_px(proposal, propose(sums).center.value().position) == 0);
    CHECK(fallbacks.count(gpu::Fallback::beam_center) == 1);
}

}  // namespace
}  // namespace beambroker::test

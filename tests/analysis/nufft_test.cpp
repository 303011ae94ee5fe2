#include <cmath>
#include <numbers>
#include <random>

#include "analysis/nufft/direct.hpp"
#include "gpu/fallback.hpp"
#include "gpu/fft/spec.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/session.hpp"

namespace beambroker::test {
namespace {

using namespace nufft;
using Shape = std::vector<size_t>;
using Exact = std::complex<double>;

size_t size_of(const Shape& shape) {
    return shape[0] * fft::strides_of(shape)[0];
}

template <class Real>
Array<Real> random_nodes(size_t count, size_t dimensions, double reach = 0.5) {
    std::mt19937_64 random{count};
    Array<Real> nodes{{count, dimensions}, std::vector<Real>(count * dimensions)};
    for (Real& each : nodes.data) each = static_cast<Real>(std::uniform_real_distribution{-reach, reach}(random));
    return nodes;
}

template <class Real>
Array<std::complex<Real>> random_numbers(const Shape& shape) {
    std::mt19937_64 random{size_of(shape) + 1};
    std::uniform_real_distribution<Real> part{-1, 1};
    Array<std::complex<Real>> numbers{shape, std::vector<std::complex<Real>>(size_of(shape))};
    for (auto& each : numbers.data) each = {part(random), part(random)};
    return numbers;
}

template <class Number>
double error_between(const std::vector<Number>& found, const std::vector<Exact>& exact) {
    REQUIRE(found.size() == exact.size());
    double wrong = 0;
    double right = 0;
    for (size_t i = 0; i < exact.size(); ++i) {
        wrong += std::norm(Exact{found[i]} - exact[i]);
        right += std::norm(exact[i]);
    }
    return std::sqrt(wrong / right);
}

struct Device {
    ~Device() { CHECK(fallbacks.count(gpu::Fallback::nufft) == 0); }

    template <class Real>
    HostPlan<Real> plan(const Spec& spec) {
        return {spec, backend, fallbacks};
    }

    Problems problems;
    gpu::Fallbacks fallbacks{problems};
    FftBackend backend = engines_on_gpu() ? FftBackend::cufft : FftBackend::fftw;
};

/// Random input, and both sums of it term by term, as they are defined.
template <class Real>
struct Case {
    Case(Shape modes_shape, Array<Real> given, std::vector<int> listed = {})
        : axes{std::move(listed)}, nodes{std::move(given)}, modes{random_numbers<Real>(modes_shape)} {
        for (size_t axis = 0; axes.size() < nodes.shape[1]; ++axis) axes.push_back(static_cast<int>(axis));
        Shape shape = modes_shape;
        for (const int axis : axes) shape[axis] = 1;
        const int along = std::ranges::min(axes);
        shape[along] = nodes.shape[0];
        Shape kept;
        for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
            if (axis == along || std::ranges::count(axes, axis) == 0) kept.push_back(shape[axis]);
        }
        values = random_numbers<Real>(kept);
        forward.resize(values.data.size());
        adjoint.resize(modes.data.size());

        const Shape strides = fft::strides_of(modes_shape);
        const Shape value_strides = fft::strides_of(shape);
        for (size_t mode = 0; mode < modes.data.size(); ++mode) {
            const auto index = [&](int axis) { return mode / strides[axis] % modes_shape[axis]; };
            size_t start = 0;
            for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
                if (std::ranges::count(axes, axis) == 0) start += index(axis) * value_strides[axis];
            }
            std::vector<double> numbers;
            numbers.reserve(axes.size());
            for (const int axis : axes)
                numbers.push_back(static_cast<double>(index(axis)) -
                                  std::floor(0.5 * static_cast<double>(modes_shape[axis])));
            add_terms(mode, numbers, start, value_strides[along]);
        }
    }

    void add_terms(size_t mode, const std::vector<double>& numbers, size_t value, size_t stride) {
        for (const Real* node = nodes.data.data(); node != nodes.data.data() + nodes.data.size(); value += stride) {
            double turns = 0;
            for (const double number : numbers) turns += number * *node++;
            const Exact phase = std::polar(1.0, 2 * std::numbers::pi * turns);
            forward[value] += Exact{modes.data[mode]} * std::conj(phase);
            adjoint[mode] += Exact{values.data[value]} * phase;
        }
    }

    /// The larger of the two directions'.
    double error_with(Spec spec) const {
        spec.shape = modes.shape;
        spec.axes = axes;
        Device device;
        HostPlan<Real> plan = device.plan<Real>(spec);
        plan.set_nodes(nodes);
        const auto found_modes = plan.adjoint(values);
        const auto found_values = plan.forward(modes);
        CHECK(plan.on_device() == engines_on_gpu());
        CHECK(found_values.shape == values.shape);
        const double errors[] = {error_between(found_values.data, forward), error_between(found_modes.data, adjoint)};
        CHECK(std::isfinite(errors[0] + errors[1]));
        return std::max(errors[0], errors[1]);
    }

    void check(const Spec& spec) const {
        CAPTURE(sizeof(Real), modes.shape, axes, *spec.tolerance, spec.sigma, spec.block, name_of(spec.window),
                name_of(spec.precompute));
        CHECK(error_with(spec) <= *spec.tolerance);
    }

    std::vector<int> axes;
    Array<Real> nodes;
    Array<std::complex<Real>> modes;
    Array<std::complex<Real>> values;
    std::vector<Exact> forward;
    std::vector<Exact> adjoint;
};

template <class Real>
Case<Real> random_case(const Shape& shape, size_t count) {
    return {shape, random_nodes<Real>(count, shape.size())};
}

std::vector<Shape> small_shapes() {
    return {{101}, {33, 20}, {9, 12, 7}};
}

TEST_CASE("a NUFFT is within its tolerance of the direct sums, in one to three dimensions", "[nufft]") {
    for (const Shape& shape : small_shapes()) {
        const auto single = random_case<float>(shape, 70);
        for (const double tolerance : {1e-1, 1e-2, 1e-3, 1e-4, 1e-5}) single.check({.tolerance = tolerance});
        const auto full = random_case<double>(shape, 70);
        for (const double tolerance : {1e-3, 1e-9, 1e-12}) full.check({.tolerance = tolerance});
    }
}

TEST_CASE("a NUFFT takes 64 x 64 modes with 64 nodes, and axes of one or two modes", "[nufft]") {
    for (const Shape& shape : {Shape{64, 64}, {1}, {1, 2}, {3, 1, 2}}) {
        random_case<float>(shape, 64).check({.tolerance = 1e-4});
        random_case<double>(shape, 64).check({.tolerance = 1e-12});
    }
}

TEST_CASE("every window meets a tolerance, and so does every precomputation", "[nufft][many-plans]") {
    for (const Shape& shape : small_shapes()) {
        const auto single = random_case<float>(shape, 40);
        const auto full = random_case<double>(shape, 40);
        for (const Precompute precompute : all_precomputes) {
            single.check({.tolerance = 1e-4, .precompute = precompute});
            full.check({.tolerance = 1e-12, .precompute = precompute});
        }
        if (shape.size() != 2) continue;
        for (const Window window : all_windows) {
            single.check({.tolerance = 1e-4, .window = window});
            single.check({.tolerance = 1e-4, .window = window, .precompute = Precompute::table});
            full.check({.tolerance = 1e-12, .window = window});
        }
    }
}

TEST_CASE("a NUFFT's tolerance holds for the worst single term, that of a corner's mode", "[nufft]") {
    Device device;
    const Array<float> nodes = random_nodes<float>(500, 2);
    Array<std::complex<float>> modes{{40, 50}, std::vector<std::complex<float>>(2000)};
    modes.data[0] = 1;
    for (const double tolerance : {1e-2, 1e-3, 1e-4, 1e-5}) {
        auto plan = device.plan<float>({.shape = modes.shape, .tolerance = tolerance});
        plan.set_nodes(nodes);
        const auto values = plan.forward(modes);
        double worst = 0;
        for (size_t j = 0; j < 500; ++j) {
            const double turns = 20.0 * nodes.data[2 * j] + 25.0 * nodes.data[2 * j + 1];
            worst = std::max(worst, std::abs(Exact{values.data[j]} - std::polar(1.0, 2 * std::numbers::pi * turns)));
        }
        CHECK(worst <= tolerance);
        CHECK(worst > tolerance / 30);  // or the window is wider than it need be
    }
}

TEST_CASE("m and sigma give the errors that are known for the Kaiser-Bessel window", "[nufft]") {
    const auto line = random_case<double>({256}, 300);
    for (const auto& [m, known] : {std::pair{2.0, 4e-4}, {3.0, 4e-6}, {4.0, 5e-8}, {5.0, 6e-10}})
        CHECK(line.error_with({.m = m}) == Approx(known).epsilon(0.5));
    const auto plane = random_case<float>({30, 41}, 50);
    for (const double sigma : {1.25, 1.5, 3.0}) plane.check({.tolerance = 2e-3, .sigma = sigma});
    for (int width = 2; width <= 9; ++width) {
        const Spec spec{.shape = {30, 41}, .m = width / 2.0};
        CHECK(plane.error_with(spec) <= Layout{spec, false, false}.error_bound);
    }
}

TEST_CASE("a NUFFT in float loses no accuracy on a long axis", "[nufft]") {
    random_case<float>({60001}, 5).check({.tolerance = 1e-5});
}

TEST_CASE("nodes may be at either end of the range, on cells, or crowded together", "[nufft]") {
    const std::vector<double> special{-0.5, 0.5, 0, -0.0, 0.25, 1e-30, -1e-30, 0.49999997, -0.49999997, 1.0 / 128};
    Array<double> nodes{{special.size() * special.size(), 2}};
    for (const double y : special) {
        for (const double x : special) nodes.data.insert(nodes.data.end(), {y, x});
    }
    const Case<double> full{{32, 15}, nodes};
    const Case<float> single{{32, 15}, {nodes.shape, {nodes.data.begin(), nodes.data.end()}}};
    for (const double tolerance : {1e-11, 1e-12}) full.check({.tolerance = tolerance});
    for (const double tolerance : {1e-4, 1e-5}) single.check({.tolerance = tolerance});
    Case<float>{{6, 7}, random_nodes<float>(5000, 2, 0.01)}.check({.tolerance = 1e-5});
    Case<double>{{11}, random_nodes<double>(5000, 1, 0.01)}.check({.tolerance = 1e-12});
}

TEST_CASE("the size of the blocks does not change a NUFFT", "[nufft]") {
    const auto plane = random_case<float>({90, 101}, 30);
    for (const Shape& block : {Shape{1, 1}, {5, 7}, {3, 2}, {8, 100}, {1000, 1000}})
        plane.check({.tolerance = 1e-5, .block = block});
}

TEST_CASE("a NUFFT over chosen axes batches the others", "[nufft]") {
    for (const std::vector<int>& axes : {std::vector{0}, {1, 2}, {3, 1}, {2, 3}, {0, 2, 3}}) {
        Case<float>{{3, 6, 2, 5}, random_nodes<float>(37, axes.size()), axes}.check({.tolerance = 1e-4});
        Case<double>{{3, 6, 2, 5}, random_nodes<double>(37, axes.size()), axes}.check({.tolerance = 1e-7});
    }
    CHECK(Layout{{.shape = {3, 6, 2, 5}, .axes = {-1, 1}}, false, false}.values_shape(37) == Shape{3, 37, 2});
}

template <class Real>
void check_adjoint_identity(const Shape& shape, double allowed) {
    Device device;
    HostPlan<Real> plan = device.plan<Real>({.shape = shape, .tolerance = 1e-2});
    plan.set_nodes(random_nodes<Real>(300, shape.size()));
    const auto modes = random_numbers<Real>(shape);
    const auto values = random_numbers<Real>({300});
    const auto product = [](const auto& one, const auto& other) {
        Exact sum;
        for (size_t i = 0; i < one.data.size(); ++i) sum += Exact{one.data[i]} * std::conj(Exact{other.data[i]});
        return sum;
    };
    const auto at_nodes = plan.forward(modes);
    const double scale = std::sqrt(std::abs(product(at_nodes, at_nodes) * product(values, values)));
    CHECK(std::abs(product(at_nodes, values) - product(modes, plan.adjoint(values))) < allowed * scale);
}

TEST_CASE("the two directions are adjoint to within rounding, however coarse the tolerance", "[nufft]") {
    for (const Shape& shape : small_shapes()) {
        check_adjoint_identity<float>(shape, 2e-7);
        check_adjoint_identity<double>(shape, 1e-15);
    }
}

TEST_CASE("a plan takes new nodes again and again, and none at all", "[nufft]") {
    Device device;
    for (const Precompute precompute : {Precompute::polynomial, Precompute::full}) {
        HostPlan<float> plan = device.plan<float>({.shape = {9, 14}, .precompute = precompute, .timed = true});
        for (const size_t count : {0, 33, 700, 0, 1}) {
            const auto sums = random_case<float>({9, 14}, count);
            plan.set_nodes(sums.nodes);
            const auto values = plan.forward(sums.modes);
            const auto modes = plan.adjoint(sums.values);
            REQUIRE(values.shape == Shape{count});
            if (count == 0) {
                CHECK(modes.data == std::vector<std::complex<float>>(126));
                continue;
            }
            CHECK(error_between(values.data, sums.forward) < 1e-5);
            CHECK(error_between(modes.data, sums.adjoint) < 1e-5);
            const Times& times = plan.times();
            CHECK(std::min({times.nodes_s, times.convolve_s, times.fft_s, times.deconvolve_s}) > 0);
        }
    }
}

TEST_CASE("the measured error is that against the direct sums", "[nufft]") {
    const Case<double> sums{{3, 6, 2, 5}, random_nodes<double>(37, 2), {3, 1}};
    Device device;
    HostPlan<double> plan = device.plan<double>({.shape = sums.modes.shape, .axes = sums.axes, .m = 2});
    plan.set_nodes(sums.nodes);
    const auto values = plan.forward(sums.modes);
    const auto modes = plan.adjoint(sums.values);
    CHECK(measure_error(plan.layout(), Direction::forward, sums.nodes.data, sums.modes, values, 1000) ==
          Approx(error_between(values.data, sums.forward)));
    CHECK(measure_error(plan.layout(), Direction::adjoint, sums.nodes.data, sums.values, modes, 1000) ==
          Approx(error_between(modes.data, sums.adjoint)));
}

TEST_CASE("a shape or a node that does not fit a plan is named", "[nufft]") {
    Device device;
    HostPlan<float> plan = device.plan<float>({.shape = {8, 6}});
    plan.set_nodes(random_nodes<float>(5, 2));
    CHECK_MENTIONS(error_of([&] { plan.forward(random_numbers<float>({6, 8})); }), "[6, 8], but the plan takes [8, 6]");
    CHECK_MENTIONS(error_of([&] { plan.adjoint(random_numbers<float>({4})); }), "[4], but the plan takes [5]");
    CHECK_MENTIONS(error_of([&] { plan.adjoint({{5}, {}}); }), "there are 0 numbers");
    CHECK_MENTIONS(error_of([&] { plan.set_nodes(random_nodes<float>(2, 5)); }),
                   "[2, 5], but a plan over 2 of the axes of [8, 6] takes [count, 2]");
    for (const float bad : {0.50000006F, -7e30F, NAN, INFINITY}) {
        Array<float> nodes = random_nodes<float>(700, 2);
        nodes.data[601] = nodes.data[1300] = bad;
        CHECK_MENTIONS(error_of([&] { plan.set_nodes(nodes); }), "node 300 is (");
        CHECK(plan.forward(random_numbers<float>({8, 6})).data.empty());
    }
}

TEST_CASE("a NUFFT that cannot be planned says why", "[nufft]") {
    const auto refusal = [](const Spec& spec) { return error_of([&] { Plan<float>{spec}; }); };
    CHECK_MENTIONS(refusal({.shape = {4, 0}}), "axis 1 has length 0");
    CHECK_MENTIONS(refusal({.shape = {2, 2, 2, 2}}), "at most 3");
    CHECK_MENTIONS(refusal({.shape = {4}, .axes = {1}}), "no axis 1");
    CHECK_MENTIONS(refusal({.shape = {4}, .tolerance = 1e-9}), "out of reach: in float");
    CHECK_MENTIONS(refusal({.shape = {4}, .tolerance = NAN}), "between 0 and 1");
    CHECK_MENTIONS(refusal({.shape = {4}, .tolerance = 0.1, .m = 2}), "not both");
    CHECK_MENTIONS(refusal({.shape = {4}, .m = 2.2}), "multiple of 0.5");
    CHECK_MENTIONS(refusal({.shape = {4}, .sigma = 1}), "above 1");
    CHECK_MENTIONS(refusal({.shape = {4, 4}, .m = 16, .sigma = 1.05}), "no correct digit");
    CHECK_MENTIONS(refusal({.shape = {8, 8}, .block = {4}}), "[4], but needs a length above 0 for each axis");
    CHECK_MENTIONS(refusal({.shape = {40000, 40000}}), "2^31 cells");
    CHECK_MENTIONS(refusal({.shape = {1 << 24, 1 << 18}, .axes = {1}}), "not enough memory");
    CHECK_MENTIONS(error_of([] { parse_window("hann"); }), "kaiser_bessel_rev");
}

}  // namespace
}  // namespace beambroker::test

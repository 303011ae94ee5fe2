#include "tests/gpu/fft_reference.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numbers>
#include <random>

#include <fmt/core.h>

#include "gpu/fft/fft.hpp"

namespace beambroker::test {
namespace {

using fft::Element;
using Values = std::vector<std::complex<double>>;

constexpr size_t guard_bytes = 256;
constexpr uint8_t guard = 0xFF;  // reads as NaN, so an element that is not written fails too

/// Calls `visit` with a value of the element's type.
template <class Visit>
void with_type(Element element, const Visit& visit) {
    if (element == Element::float32) visit(float{});
    if (element == Element::float64) visit(double{});
    if (element == Element::complex64) visit(std::complex<float>{});
    if (element == Element::complex128) visit(std::complex<double>{});
}

Bytes stored(const Values& values, Element element) {
    Bytes bytes(values.size() * size_of(element));
    with_type(element, [&]<class T>(T value) {
        for (size_t at = 0; at < values.size(); ++at) {
            if constexpr (std::is_floating_point_v<T>) {
                value = static_cast<T>(values[at].real());
            } else {
                value = static_cast<T>(values[at]);
            }
            std::memcpy(&bytes[at * sizeof(T)], &value, sizeof(T));
        }
    });
    return bytes;
}

Values loaded(const Bytes& bytes, size_t count, Element element) {
    Values values(count);
    with_type(element, [&]<class T>(T value) {
        for (size_t at = 0; at < count; ++at) {
            std::memcpy(&value, &bytes[at * sizeof(T)], sizeof(T));
            values[at] = value;
        }
    });
    return values;
}

size_t elements_after(const std::vector<size_t>& shape, size_t axis) {
    size_t count = 1;
    while (++axis < shape.size()) count *= shape[axis];
    return count;
}

Values direct_dft(const Values& input, size_t length, size_t stride) {
    Values roots(length);
    for (size_t at = 0; at < length; ++at) {
        roots[at] = std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(at) / static_cast<double>(length));
    }
    Values output(input.size());
    for (size_t at = 0; at < input.size(); ++at) {
        const size_t frequency = at / stride % length;
        const size_t first = at - frequency * stride;
        for (size_t step = 0; step < length; ++step) {
            output[at] += input[first + step * stride] * roots[step * frequency % length];
        }
    }
    return output;
}

Values first_half(const Values& whole, size_t length, size_t stride) {
    Values half;
    for (size_t at = 0; at < whole.size(); ++at) {
        if (at / stride % length <= length / 2) half.push_back(whole[at]);
    }
    return half;
}

Values times(Values values, double factor) {
    for (auto& value : values) value *= factor;
    return values;
}

double relative_error(const Values& found, const Values& expected) {
    double squares = 0;
    double largest = 0;
    for (size_t at = 0; at < expected.size(); ++at) {
        const double error = std::norm(found[at] - expected[at]);
        if (std::isnan(error)) return HUGE_VAL;
        largest = std::max(largest, error);
        squares += std::norm(expected[at]);
    }
    return std::sqrt(largest / squares * static_cast<double>(expected.size()));
}

/// A random signal and its unscaled spectrum, worked out without fft::Layout.
struct Truth {
    Truth(const fft::Spec& spec, Reference reference) {
        std::mt19937 random{7};
        std::uniform_real_distribution<double> uniform{-1, 1};
        signal.resize(spec.shape[0] * elements_after(spec.shape, 0));
        for (auto& value : signal) value = {uniform(random), uniform(random)};
        signal = loaded(stored(signal, spec.element), signal.size(), spec.element);

        spectrum = signal;
        size_t axis = 0;
        for (const int listed : spec.axes) {
            axis = static_cast<size_t>(listed < 0 ? listed + std::ssize(spec.shape) : listed);
            points *= static_cast<double>(spec.shape[axis]);
            if (reference != Reference::direct_dft) continue;
            spectrum = direct_dft(spectrum, spec.shape[axis], elements_after(spec.shape, axis));
        }
        if (reference == Reference::fftw) {
            fft::Plan{{spec.shape, Element::complex128, false, spec.axes}}.forward(signal.data(), spectrum.data());
        }
        if (spec.r2c && (spec.element == Element::float32 || spec.element == Element::float64)) {
            spectrum = first_half(spectrum, spec.shape[axis], elements_after(spec.shape, axis));
        }
    }

    Values signal;
    Values spectrum;
    double points = 1;
};

/// Every set of up to three axes, with each of its members last. That one is counted from the end.
std::vector<std::vector<int>> choices_of_axes(int rank) {
    std::vector<std::vector<int>> choices;
    for (unsigned set = 1; set < 1U << rank; ++set) {
        for (int last = 0; last < rank && std::popcount(set) <= 3; ++last) {
            if ((set >> last & 1) == 0) continue;
            std::vector<int>& axes = choices.emplace_back();
            for (int axis = rank - 1; axis >= 0; --axis) {
                if ((set >> axis & 1) != 0 && axis != last) axes.push_back(axis);
            }
            axes.push_back(last - rank);
        }
    }
    return choices;
}

}  // namespace

FftVerdict judge_fft(const fft::Spec& spec, const RunFft& run, Reference reference) {
    const bool is_double = spec.element == Element::float64 || spec.element == Element::complex128;
    const Element complex = is_double ? Element::complex128 : Element::complex64;
    const Truth truth{spec, reference};
    FftVerdict verdict;

    const auto attempt = [&](bool forward, const Values& given, const Values& expected) {
        const char* direction = forward ? "forward" : "inverse";
        const Element to = forward ? complex : spec.element;
        const Bytes original = stored(given, forward ? spec.element : complex);
        Bytes input = original;
        Bytes output(expected.size() * size_of(to) + guard_bytes, guard);
        run(forward, input, output);

        const double error = relative_error(loaded(output, expected.size(), to), expected);
        verdict.error = std::max(verdict.error, error);
        if (error > (is_double ? 1e-13 : 1e-5)) verdict.fault += fmt::format("{} is off by {:.2g}; ", direction, error);
        if (input != original) verdict.fault += fmt::format("{} changed its input; ", direction);
        if (std::count(output.end() - guard_bytes, output.end(), guard) != guard_bytes) {
            verdict.fault += fmt::format("{} wrote past its output; ", direction);
        }
    };

    const bool ortho = spec.scaling == fft::Scaling::ortho;
    const Values spectrum = times(truth.spectrum, ortho ? 1 / std::sqrt(truth.points) : 1);
    attempt(true, truth.signal, spectrum);
    attempt(false, spectrum, times(truth.signal, spec.scaling == fft::Scaling::none ? truth.points : 1));
    return verdict;
}

std::vector<fft::Spec> small_ffts(size_t variants) {
    const std::vector<std::vector<size_t>> shapes{{1},    {2},    {3},      {16},      {45},      {100},       {127},
                                                  {6, 5}, {1, 9}, {34, 37}, {4, 5, 6}, {3, 1, 7}, {2, 3, 4, 5}};
    std::vector<fft::Spec> specs;
    for (const std::vector<size_t>& shape : shapes) {
        for (const std::vector<int>& axes : choices_of_axes(static_cast<int>(shape.size()))) {
            for (size_t count = 0; count < variants; ++count) {
                // Any 18 in a row are all different, and the kind and the precision change with each.
                const size_t kind = specs.size() % 3;
                const bool is_double = specs.size() % 2 == 1;
                const auto scaling = static_cast<fft::Scaling>(specs.size() / 6 % 3);
                const Element real = is_double ? Element::float64 : Element::float32;
                const Element complex = is_double ? Element::complex128 : Element::complex64;
                specs.push_back({shape, kind == 0 ? complex : real, kind != 2, axes, scaling});
            }
        }
    }
    return specs;
}

}  // namespace beambroker::test

#include "analysis/nufft/window.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <utility>

namespace beambroker::nufft {
namespace {

using std::numbers::pi;

/// Each cell is sampled at this many Chebyshev points, which serve the fit, the integral and the search for the error.
constexpr unsigned points = 24;

double angle_of(unsigned point) {
    return pi * (point + 0.5) / points;
}

/// Fejér's rule for an interval of length 1.
const std::array<double, points>& shares() {
    static const auto rule = [] {
        std::array<double, points> all{};
        for (unsigned point = 0; point < points; ++point) {
            double sum = 1;
            for (unsigned j = 1; j <= points / 2; ++j) sum -= 2 * std::cos(2 * j * angle_of(point)) / (4.0 * j * j - 1);
            all[point] = sum / points;
        }
        return all;
    }();
    return rule;
}

/// The B-spline of this order that is not zero from 0 to `order`, by Cox and de Boor's recurrence.
double spline(unsigned order, double place) {
    const double fraction = place - std::floor(place);
    std::array<double, max_width + 1> values{1};
    for (unsigned degree = 1; degree < order; ++degree) {
        for (unsigned i = degree; i > 0; --i)
            values[i] = ((fraction + i) * values[i] + (degree + 1 - fraction - i) * values[i - 1]) / degree;
        values[0] *= fraction / degree;
    }
    return values.at(static_cast<size_t>(place));
}

}  // namespace

WindowShape::WindowShape(Window window, unsigned width, double sigma) : window_{window}, width_{width}, sigma_{sigma} {
    for (unsigned cell = 0; cell < width; ++cell) {
        for (unsigned point = 0; point < points; ++point) samples_.push_back(at(distance_of(cell, point)));
    }
    error_ = find_error();
}

/// Constant factors cancel, and are chosen to keep the peak near 1.
double WindowShape::at(double distance) const {
    const double m = width_ / 2.0;
    const double beta = pi * (2 - 1 / sigma_) * m;
    const double squared = std::min(distance * distance / (m * m), 1.0);
    const double root = std::sqrt(1 - squared);
    const double fall = squared / (1 + root);  // 1 − root, without its cancellation
    const double rise = -std::expm1(-beta * root);
    switch (window_) {
        case Window::kaiser_bessel:  // sinh(β·root) / root
            return std::exp(-beta * fall) * (root > 0 ? rise * (2 - rise) / root : 2 * beta);
        case Window::kaiser_bessel_rev: return std::cyl_bessel_i(0.0, beta * root) / std::cyl_bessel_i(0.0, beta);
        case Window::cosh_type:  // (cosh(β·root) − 1) / root
            return root > 0 ? std::exp(-beta * fall) * rise * rise / root : 0;
        case Window::exp_sqrt: return std::exp(-0.976 * beta * fall);
        case Window::gauss: return std::exp(-beta * squared / 2);  // its tail and its aliases are equally small
        case Window::spline: return spline(width_, std::max(m - std::abs(distance), 0.0));
    }
    return 0;
}

double WindowShape::sample(unsigned cell, unsigned point) const {
    return samples_[cell * points + point];
}

double WindowShape::distance_of(unsigned cell, unsigned point) const {
    return (1 + std::cos(angle_of(point))) / 2 + (cell - width_ / 2.0);
}

double WindowShape::transform(double frequency) const {
    double sum = 0;
    for (unsigned cell = 0; cell < width_; ++cell) {
        for (unsigned point = 0; point < points; ++point)
            sum += shares()[point] * sample(cell, point) * std::cos(2 * pi * frequency * distance_of(cell, point));
    }
    return sum;
}

double WindowShape::find_error() const {
    constexpr int steps = 24;
    double largest = 0;
    for (int step = 0; step <= steps; ++step) {
        const double frequency = step / (2 * sigma_ * steps);
        const double exact = transform(frequency);
        for (unsigned point = 0; point < points / 2; ++point) {  // the others mirror these
            std::complex<double> sum;
            for (unsigned cell = 0; cell < width_; ++cell)
                sum += sample(cell, point) * std::polar(1.0, 2 * pi * frequency * distance_of(cell, point));
            largest = std::max(largest, std::abs(sum / exact - 1.0));
        }
    }
    return largest;
}

double WindowShape::magnification() const {
    double squares = 0;
    for (size_t i = 0; i < samples_.size(); ++i) squares += shares()[i % points] * samples_[i] * samples_[i];
    return std::sqrt(squares) / std::abs(transform(1 / (2 * sigma_)));
}

std::vector<double> WindowShape::corrections(size_t modes, size_t fine) const {
    // The cosines of a run of modes come from that of its first, by the formula for a sum of angles.
    constexpr size_t run = 32;
    const size_t highest = modes / 2;
    std::vector<double> sums(highest + 1);
    for (unsigned cell = 0; cell < width_; ++cell) {
        for (unsigned point = 0; point < points / 2; ++point) {
            const double angle = 2 * pi * distance_of(cell, point) / static_cast<double>(fine);
            const double weight = 2 * shares()[point] * sample(cell, point);
            std::array<double, run> cosines{};
            std::array<double, run> sines{};
            for (size_t i = 0; i < std::min(run, sums.size()); ++i) {
                cosines[i] = weight * std::cos(angle * static_cast<double>(i));
                sines[i] = weight * std::sin(angle * static_cast<double>(i));
            }
            for (size_t first = 0; first < sums.size(); first += run) {
                const std::complex<double> start = std::polar(1.0, angle * static_cast<double>(first));
                for (size_t i = 0; i < std::min(run, sums.size() - first); ++i)
                    sums[first + i] += start.real() * cosines[i] - start.imag() * sines[i];
            }
        }
    }
    std::vector<double> all(modes);
    for (size_t i = 0; i < modes; ++i) all[i] = 1 / sums[i < highest ? highest - i : i - highest];
    return all;
}

std::vector<double> WindowShape::polynomials(unsigned most_powers) const {
    std::vector<double> series(size_t{most_powers} * width_);  // Chebyshev's, [order, cell]
    for (unsigned order = 0; order < most_powers; ++order) {
        for (unsigned point = 0; point < points; ++point) {
            const double factor = (order == 0 ? 1.0 : 2.0) / points * std::cos(order * angle_of(point));
            for (unsigned cell = 0; cell < width_; ++cell)
                series[order * width_ + cell] += factor * sample(cell, point);
        }
    }
    unsigned powers = most_powers;
    for (double spare = 0.05 * error_ * transform(1 / (2 * sigma_)); powers > 1; --powers) {
        for (unsigned cell = 0; cell < width_; ++cell) spare -= std::abs(series[(powers - 1) * width_ + cell]);
        if (spare < 0) break;
    }

    std::vector<double> coefficients(size_t{powers} * width_);
    std::array<double, points + 1> before{0, 1};  // of T₋₁, which is T₁
    std::array<double, points + 1> present{1};
    for (unsigned order = 0; order < powers; ++order) {
        for (unsigned power = 0; power <= order; ++power) {
            for (unsigned cell = 0; cell < width_; ++cell)
                coefficients[power * width_ + cell] += present[power] * series[order * width_ + cell];
        }
        for (unsigned power = 0; power <= order + 1; ++power)
            before[power] = (power > 0 ? 2 * present[power - 1] : 0) - before[power];
        std::swap(before, present);
    }
    return coefficients;
}

}  // namespace beambroker::nufft

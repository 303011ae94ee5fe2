#include "tests/analysis/ncs_reference.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <stdexcept>

namespace beambroker::test::ncs_reference {
namespace {

using std::numbers::pi;

bool counts(const Tile& tile, size_t pixel) {
    return tile.invalid.empty() || !tile.invalid[pixel];
}

/// Of a pixel of the mask, at a pixel of the tile.
double phase_of(size_t frequency, size_t pixel, size_t side) {
    const size_t turns =
        (frequency % side + side / 2) * (pixel % side) + (frequency / side + side / 2) * (pixel / side);
    return 2 * pi * static_cast<double>(turns % side) / static_cast<double>(side);
}

// Nearly all the time goes here, and a sanitizer would multiply it.
[[gnu::no_sanitize("address", "thread", "undefined")]] double dot(const double* one, const double* other, size_t size) {
    double even = 0;
    double odd = 0;
    for (size_t i = 0; i + 1 < size; i += 2) {
        even += one[i] * other[i];
        odd += one[i + 1] * other[i + 1];
    }
    return even + odd + (size % 2 != 0 ? one[size - 1] * other[size - 1] : 0);
}

/// By Cholesky's method.
Numbers solve(Numbers matrix, Numbers right) {
    const size_t size = right.size();
    for (size_t i = 0; i < size; ++i) {
        double* row = &matrix[i * size];
        for (size_t j = 0; j < i; ++j) row[j] = (row[j] - dot(row, &matrix[j * size], j)) / matrix[j * size + j];
        row[i] = std::sqrt(row[i] - dot(row, row, i));
        right[i] = (right[i] - dot(row, right.data(), i)) / row[i];
    }
    for (size_t i = size; i-- > 0;) {
        right[i] /= matrix[i * size + i];
        for (size_t j = 0; j < i; ++j) right[j] -= matrix[i * size + j] * right[i];
    }
    return right;
}

}  // namespace

Numbers mask_of(const ncs::Options& options) {
    using enum ncs::MaskKind;
    if (options.mask == custom) return {options.custom_mask->values.begin(), options.custom_mask->values.end()};
    const double side = options.tile_px;
    const bool pure = options.mask == noise_only;
    const double beta = pure ? 0.2 : 1;
    const double period = (pure ? 0.2 : 1 / 5.6) * options.wavelength_um / options.numerical_aperture;
    double first = (1 - beta) / (2 * period);
    double second = (1 + beta) / (2 * period);
    if (options.mask == adjustable) {
        first = options.adjustable_start * options.numerical_aperture / options.wavelength_um;
        const double greatest = 1 / (options.pixel_um * std::numbers::sqrt2);
        second = first + pi * (greatest - first) / std::acos(1 - 2 * options.adjustable_height);
    }
    const auto bell = [&](double index) { return std::exp(-std::pow(index * 16 / side / 3, 2)); };
    Numbers mask;
    for (double j = -side / 2; j < side / 2; ++j) {
        for (double i = -side / 2; i < side / 2; ++i) {
            const double k = std::sqrt(i * i + j * j) / (side * options.pixel_um);
            const double ramp = k < first    ? 0
                                : k > second ? 1
                                             : (1 - std::cos(pi * (k - first) / (second - first))) / 2;
            mask.push_back(options.mask == gaussian ? (1 - bell(i) * bell(j)) / (1 - std::pow(bell(side / 2), 2))
                                                    : ramp);
        }
    }
    return mask;
}

Cost::Cost(const ncs::Options& options) : options_{options}, side_{options.tile_px}, mask_{mask_of(options)} {
    const size_t pixels = mask_.size();
    Numbers kernel(pixels);
    for (size_t i = 0; i < pixels; ++i) {
        for (size_t k = 0; k < pixels; ++k) {
            kernel[i] += mask_[k] * mask_[k] * std::cos(phase_of(k, i, side_)) / static_cast<double>(pixels);
        }
    }
    for (size_t i = 0; i < pixels; ++i) {
        for (size_t j = 0; j < pixels; ++j) {
            circulant_.push_back(kernel[(side_ + i / side_ - j / side_) % side_ * side_ + (pixels + i - j) % side_]);
        }
    }
}

double Cost::likelihood(const Tile& tile, const Numbers& estimate) {
    double sum = 0;
    for (size_t i = 0; i < estimate.size(); ++i) {
        sum += estimate[i] - (tile.signal[i] + tile.gamma[i]) * std::log(std::max(estimate[i] + tile.gamma[i], 1e-6));
    }
    return sum;
}

double Cost::noise(const Numbers& estimate) const {
    double sum = 0;
    for (size_t k = 0; k < mask_.size(); ++k) {
        std::complex<double> amplitude;
        for (size_t i = 0; i < estimate.size(); ++i) amplitude += estimate[i] * std::polar(1.0, -phase_of(k, i, side_));
        sum += mask_[k] * mask_[k] * std::norm(amplitude);
    }
    return sum / static_cast<double>(mask_.size());
}

double Cost::alpha_of(const Tile& tile) const {
    if (!options_.scale_alpha) return options_.alpha;
    double count = 0;
    double sum = 0;
    double inverses = 0;
    for (size_t i = 0; i < mask_.size(); ++i) {
        count += counts(tile, i) ? 1 : 0;
        sum += counts(tile, i) ? tile.signal[i] : 0;
    }
    for (size_t i = 0; i < mask_.size(); ++i) inverses += counts(tile, i) ? 1 / (sum / count + tile.gamma[i]) : 0;
    return options_.alpha * inverses / count;
}

Numbers Cost::convolved(const Numbers& estimate) const {
    Numbers result(estimate.size());
    for (size_t i = 0; i < result.size(); ++i) {
        result[i] = dot(&circulant_[i * result.size()], estimate.data(), result.size());
    }
    return result;
}

Numbers Cost::gradient(const Tile& tile, const Numbers& estimate) const {
    const double alpha = alpha_of(tile);
    Numbers result = convolved(estimate);
    for (size_t i = 0; i < result.size(); ++i) {
        result[i] *= 2 * alpha;
        if (counts(tile, i)) result[i] += 1 - (tile.signal[i] + tile.gamma[i]) / (estimate[i] + tile.gamma[i]);
    }
    return result;
}

Numbers Cost::minimum(const Tile& tile) const {
    const size_t pixels = mask_.size();
    const double alpha = alpha_of(tile);
    // The gradient of the likelihood is carried as an unknown of its own, so that steps stay long near t = 0.
    Numbers ratio(pixels, 1);
    Numbers estimate = tile.signal;
    for (int iteration = 0; iteration < 200; ++iteration) {
        const Numbers slope = gradient(tile, estimate);
        if (std::sqrt(dot(slope.data(), slope.data(), pixels)) < 1e-7) return estimate;
        Numbers hessian = circulant_;
        for (double& entry : hessian) entry *= 2 * alpha;
        for (size_t i = 0; i < pixels; ++i) {
            hessian[i * pixels + i] += counts(tile, i) ? ratio[i] / (estimate[i] + tile.gamma[i]) : 1e-12;
        }
        const Numbers back = solve(std::move(hessian), slope);
        double step = 1;
        for (size_t i = 0; i < pixels; ++i) {
            if (!counts(tile, i)) continue;
            const double t = estimate[i] + tile.gamma[i];
            ratio[i] = std::max(0.1 * ratio[i], (tile.signal[i] + tile.gamma[i] + ratio[i] * back[i]) / t);
            if (back[i] > 0) step = std::min(step, 0.95 * t / back[i]);
        }
        for (size_t i = 0; i < pixels; ++i) estimate[i] -= step * back[i];
    }
    throw std::runtime_error{"the reference did not converge"};
}

}  // namespace beambroker::test::ncs_reference

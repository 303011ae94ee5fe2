#include "analysis/crystallography/merge/absorption.hpp"

#include <Eigen/Cholesky>

#include "core/median.hpp"

namespace beambroker::merging {
namespace {

/// The factors of the recurrence of the normalised Legendre functions, by order and then by degree.
struct LegendreFactors {
    static constexpr size_t size = RayHarmonics::highest_order + 1;
    std::array<std::array<double, size>, size> of_last{}, of_one_before{};
    std::array<double, size> first{1};

    LegendreFactors() {
        for (size_t m = 0; m < size; ++m) {
            const auto order = static_cast<double>(m);
            if (m > 0) first[m] = first[m - 1] * std::sqrt((2 * order + 1) / (2 * order) * (m == 1 ? 2 : 1));
            for (size_t l = m + 1; l < size; ++l) {
                const auto degree = static_cast<double>(l);
                of_last[m][l] = std::sqrt((4 * degree * degree - 1) / (degree * degree - order * order));
                of_one_before[m][l] = l > m + 1 ? of_last[m][l] / of_last[m][l - 1] : 0;
            }
        }
    }
};

}  // namespace

Vec3 RayHarmonics::beam_at(double angle_deg) const {
    const auto angle = static_cast<float>(radians(angle_deg));
    return beam_inv_A_[0] + std::cos(angle) * beam_inv_A_[1] + std::sin(angle) * beam_inv_A_[2];
}

std::optional<RayHarmonics> RayHarmonics::of(std::span<const Row> rows, const Uniques& uniques) {
    constexpr size_t least_rows = 200;
    constexpr double least_turn_deg = 45;
    constexpr double greatest_error_rad = radians(1);
    if (rows.size() < least_rows) return std::nullopt;
    const auto [first, last] = std::ranges::minmax(rows, {}, &Row::place);
    if (last.place - first.place < least_turn_deg) return std::nullopt;

    // With s for the beam and r for the reflection, s·r = −r²/2.
    using Vector = Eigen::Matrix<double, 9, 1>;
    const size_t stride = rows.size() / 2000 + 1;
    Eigen::Matrix<double, 9, 9> normal = decltype(normal)::Zero();
    Vector right = Vector::Zero();
    for (size_t i = 0; i < rows.size(); i += stride) {
        const Vec3 point = uniques.point_of(rows[i].wide_indices());
        const Eigen::Vector3d direction = Eigen::Vector3d{point.x, point.y, point.z}.normalized();
        Vector slopes;
        slopes << direction, std::cos(radians(rows[i].place)) * direction, std::sin(radians(rows[i].place)) * direction;
        normal += slopes * slopes.transpose();
        right -= slopes * length(point) / 2;
    }
    const Vector parts = normal.ldlt().solve(right);
    RayHarmonics harmonics;
    for (Eigen::Index i = 0; Vec3 & part : harmonics.beam_inv_A_) part = {parts[i], parts[i + 1], parts[i + 2]}, i += 3;

    std::vector<double> errors;
    for (size_t i = 0; i < rows.size() && parts.allFinite(); i += stride) {
        const Vec3 point = uniques.point_of(rows[i].wide_indices());
        const Vec3 beam = harmonics.beam_at(rows[i].place);
        errors.push_back(std::abs(dot(beam, unit(point)) + length(point) / 2) / (length(beam) + 1e-9));
    }
    return !errors.empty() && median(errors) < greatest_error_rad ? std::optional{harmonics} : std::nullopt;
}

std::array<double, RayHarmonics::count> RayHarmonics::at(const Row& row, const Uniques& uniques) const {
    static const LegendreFactors factors;
    const Vec3 ray = unit(beam_at(row.place) + uniques.point_of(row.wide_indices()));
    std::array<double, count> values;
    size_t next = 0;
    double real = 1, imaginary = 0;  // of (x + iy) to the power m
    for (size_t m = 0; m < LegendreFactors::size; ++m) {
        double before = 0, legendre = factors.first[m];
        for (size_t l = m; l < LegendreFactors::size; ++l) {
            if (l > m) {
                const double following =
                    factors.of_last[m][l] * ray.z * legendre - factors.of_one_before[m][l] * before;
                before = std::exchange(legendre, following);
            }
            if (l > 0) values[next++] = legendre * real;
            if (m > 0) values[next++] = legendre * imaginary;
        }
        const double turned_real = real * ray.x - imaginary * ray.y;
        imaginary = real * ray.y + imaginary * ray.x;
        real = turned_real;
    }
    return values;
}

}  // namespace beambroker::merging

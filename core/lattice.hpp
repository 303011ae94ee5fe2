#pragma once

#include <array>
#include <optional>
#include <string>

#include "core/geometry.hpp"

namespace beambroker {

struct UnitCell {
    std::array<double, 3> lengths_A{};
    std::array<double, 3> angles_deg{};  ///< α, β and γ: each lies between the two other axes

    static std::optional<UnitCell> of(const std::optional<std::array<double, 6>>& numbers) {
        if (!numbers) return std::nullopt;
        const auto [a, b, c, alpha, beta, gamma] = *numbers;
        return UnitCell{{a, b, c}, {alpha, beta, gamma}};
    }

    /// Why no lattice has this cell.
    std::optional<std::string> defect() const;
    /// a, b, c, α, β, γ
    std::array<double, 6> numbers() const;

    bool operator==(const UnitCell&) const = default;
};

/// Three vectors: a crystal's axes a, b and c in Å, or their reciprocals in 1/Å, without 2π.
struct Lattice {
    std::array<Vec3, 3> axes;

    /// Right-handed, with a along x and b in the plane of x and y.
    static Lattice of(const UnitCell& cell);

    UnitCell cell() const;
    /// Negative if the axes are left-handed.
    double volume() const { return dot(axes[0], cross(axes[1], axes[2])); }
    Lattice reciprocal() const;
    Lattice turned(Vec3 axis, double angle_rad) const;

    /// For real axes, the fractional indices of a reciprocal vector.
    Vec3 indices_of(Vec3 vector) const { return {dot(axes[0], vector), dot(axes[1], vector), dot(axes[2], vector)}; }
    Vec3 at(Vec3 indices) const { return indices.x * axes[0] + indices.y * axes[1] + indices.z * axes[2]; }

    bool operator==(const Lattice&) const = default;
};

/// A Bravais lattice, in the setting of the axes that go with it.
struct Bravais {
    char system = 'a';     ///< a (triclinic), m, o, t, h (rhombohedral ones too) or c
    char centering = 'P';  ///< P, A, B, C, I, F, or R (obverse, on hexagonal axes)
    char unique_axis = 0;  ///< a, b or c where the system has one, and the axes are conventional; otherwise 0

    /// "tP"
    std::string symbol() const { return {system, centering}; }

    bool operator==(const Bravais&) const = default;
};

/// False for the reflections that a centring leaves out.
constexpr bool centering_allows(char centering, int h, int k, int l) {
    switch (centering) {
        case 'A': return (k + l) % 2 == 0;
        case 'B': return (h + l) % 2 == 0;
        case 'C': return (h + k) % 2 == 0;
        case 'I': return (h + k + l) % 2 == 0;
        case 'F': return (h + k) % 2 == 0 && (h + l) % 2 == 0;
        case 'R': return (k + l - h) % 3 == 0;
        default: return true;
    }
}

}  // namespace beambroker

#include "analysis/crystallography/index/bravais.hpp"

#include <algorithm>
#include <utility>

namespace beambroker::indexing {
namespace {

// Here a Vec3 holds a lattice vector's coordinates on the reduced axes, which are whole numbers.

Vec3 row_of(const WholeMatrix& matrix, size_t row) {
    return {1.0 * matrix[row][0], 1.0 * matrix[row][1], 1.0 * matrix[row][2]};
}

Vec3 apply(const WholeMatrix& rotation, Vec3 vector) {
    return {dot(row_of(rotation, 0), vector), dot(row_of(rotation, 1), vector), dot(row_of(rotation, 2), vector)};
}

int order_of(const WholeMatrix& rotation) {
    constexpr std::array by_trace{2, 3, 4, 6, 1};
    const int from_least = rotation[0][0] + rotation[1][1] + rotation[2][2] + 1;
    return by_trace.at(static_cast<size_t>(from_least));
}

class Setting {
public:
    Setting(const Lattice& reduced_lattice, std::vector<WholeMatrix> rotations)
        : lattice_{reduced_lattice}, rotations_{std::move(rotations)} {
        for (int code = 0; code < 7 * 7 * 7; ++code) {
            const Vec3 vector = row_of({{{code % 7 - 3, code / 7 % 7 - 3, code / 49 - 3}}}, 0);
            if (vector != Vec3{}) vectors_.push_back(vector);
        }
        std::ranges::sort(vectors_, {}, [&](Vec3 vector) { return length(lattice_.at(vector)); });
    }

    Conventional find() const {
        switch (rotations_.size()) {
            case 2: return monoclinic();
            case 4: return count_of_order(4) > 0 ? with_main_axis(4, 't') : orthorhombic();
            case 3:
            case 6: return with_main_axis(3, 'h');
            case 12: return count_of_order(6) > 0 ? with_main_axis(3, 'h') : finish(axes_of_order(2), 'c', 0);
            case 8: return with_main_axis(4, 't');
            case 24: return finish(axes_of_order(4), 'c', 0);
            default: return {lattice_};
        }
    }

private:
    /// The shortest vector that fits, or none.
    template <class Fits>
    Vec3 shortest(const Fits& fits) const {
        const auto found = std::ranges::find_if(vectors_, fits);
        return found != vectors_.end() ? *found : Vec3{};
    }

    Vec3 axis_of(const WholeMatrix& rotation) const {
        return shortest([&](Vec3 vector) { return apply(rotation, vector) == vector; });
    }

    std::ptrdiff_t count_of_order(int order) const { return std::ranges::count(rotations_, order, order_of); }
    const WholeMatrix& rotation_of_order(int order) const { return *std::ranges::find(rotations_, order, order_of); }

    /// The first three, the shortest first.
    Lattice axes_of_order(int order) const {
        std::vector<Vec3> axes;
        for (const WholeMatrix& rotation : rotations_) {
            const Vec3 axis = axis_of(rotation);
            if (order_of(rotation) == order && std::ranges::count(axes, axis) == 0) axes.push_back(axis);
        }
        std::ranges::sort(axes, {}, [&](Vec3 vector) { return length(lattice_.at(vector)); });
        axes.resize(3);
        return {{axes[0], axes[1], axes[2]}};
    }

    /// 0 if the cell is none of the usual ones.
    static char centering_of(const Lattice& axes) {
        const auto is_point = [&](double x, double y, double z) {
            const Vec3 point = axes.at({x, y, z});
            return length(point - Vec3{std::round(point.x), std::round(point.y), std::round(point.z)}) < 0.01;
        };
        const long points = std::lround(std::abs(axes.volume()));
        if (points == 1) return 'P';
        if (points == 2 && is_point(0.5, 0.5, 0.5)) return 'I';
        if (points == 2 && is_point(0.5, 0.5, 0)) return 'C';
        if (points == 2 && is_point(0, 0.5, 0.5)) return 'A';
        if (points == 2 && is_point(0.5, 0, 0.5)) return 'B';
        if (points == 3 && is_point(2.0 / 3, 1.0 / 3, 1.0 / 3)) return 'R';
        return points == 4 && is_point(0.5, 0.5, 0) && is_point(0, 0.5, 0.5) ? 'F' : 0;
    }

    Conventional finish(Lattice axes, char system, char unique_axis) const {
        if (axes.volume() < 0) axes = {{-1 * axes.axes[0], -1 * axes.axes[1], -1 * axes.axes[2]}};
        const char centering = centering_of(axes);
        if (centering == 0) return {lattice_};
        return {{{lattice_.at(axes.axes[0]), lattice_.at(axes.axes[1]), lattice_.at(axes.axes[2])}},
                {system, centering, unique_axis}};
    }

    Conventional monoclinic() const {
        const WholeMatrix& twofold = rotation_of_order(2);
        const Vec3 b = axis_of(twofold);
        const auto across = [&](Vec3 vector) { return apply(twofold, vector) == -1 * vector; };
        Vec3 a = shortest(across);
        Vec3 c = shortest([&](Vec3 vector) { return across(vector) && cross(vector, a) != Vec3{}; });
        if (dot(lattice_.at(a), lattice_.at(c)) > 0) c = -1 * c;
        const char centering = centering_of({{a, b, c}});
        if (centering == 'A') std::swap(a, c);
        if (centering == 'I') c = -1 * std::exchange(a, a + c);
        if (dot(lattice_.at(a), lattice_.at(c)) > 0) c = -1 * c;
        return finish({{a, b, c}}, 'm', 'b');
    }

    Conventional orthorhombic() const {
        const auto [a, b, c] = axes_of_order(2).axes;
        const char centering = centering_of({{a, b, c}});
        if (centering == 'A') return finish({{b, c, a}}, 'o', 0);
        return finish(centering == 'B' ? Lattice{{a, c, b}} : Lattice{{a, b, c}}, 'o', 0);
    }

    Conventional with_main_axis(int order, char system) const {
        const WholeMatrix& turn = rotation_of_order(order);
        const Vec3 c = axis_of(turn);
        const Vec3 a = shortest([&](Vec3 vector) {
            const Vec3 next = apply(turn, vector);
            return vector + apply(turn, next) + (order == 3 ? next : Vec3{}) == Vec3{};
        });
        const Vec3 b = apply(turn, a);
        // A rhombohedral lattice is obverse on one of these.
        const Lattice axes{{a, b, c}};
        return finish(centering_of(axes) != 0 ? axes : Lattice{{-1 * a, -1 * b, c}}, system, 'c');
    }

    Lattice lattice_;
    std::vector<WholeMatrix> rotations_;
    std::vector<Vec3> vectors_;
};

}  // namespace

Lattice reduced(const Lattice& primitive) {
    // Whole multiples first, which Niggli's steps would take away one at a time.
    Lattice lattice = primitive;
    for (size_t step = 0; step < 60; ++step) {
        Vec3& axis = lattice.axes[step % 3];
        const Vec3 other = lattice.axes[(step + 1 + step / 3 % 2) % 3];
        const double multiple = dot(axis, other) / dot(other, other);
        if (std::abs(multiple) > 1) axis = axis - std::round(multiple) * other;
    }
    const double shortest_A = std::ranges::min(lattice.cell().lengths_A);
    const WholeMatrix axes = niggli_axes(lattice.cell().numbers(), 2e-3 * shortest_A * shortest_A);
    lattice = {{lattice.at(row_of(axes, 0)), lattice.at(row_of(axes, 1)), lattice.at(row_of(axes, 2))}};
    const double hand = std::copysign(1.0, lattice.volume());
    return {{hand * lattice.axes[0], hand * lattice.axes[1], hand * lattice.axes[2]}};
}

Lattice primitive_of(const Lattice& lattice, char centering) {
    const auto [a, b, c] = lattice.axes;
    switch (centering) {
        case 'A': return {{a, b, 0.5 * (b + c)}};
        case 'B': return {{a, b, 0.5 * (a + c)}};
        case 'C': return {{a, 0.5 * (a + b), c}};
        case 'I': return {{a, b, 0.5 * (a + b + c)}};
        case 'F': return {{a, 0.5 * (a + b), 0.5 * (a + c)}};
        case 'R': return {{a, b, (1.0 / 3) * (2 * a + b + c)}};
        default: return lattice;
    }
}

Conventional conventional(const Lattice& primitive, double obliquity_deg) {
    const Lattice lattice = reduced(primitive);
    return conventional_for(lattice, lattice_rotations(lattice.cell().numbers(), obliquity_deg));
}

Conventional conventional_for(const Lattice& reduced_lattice, std::vector<WholeMatrix> rotations) {
    return Setting{reduced_lattice, std::move(rotations)}.find();
}

Bravais bravais_of(const UnitCell& cell, char centering) {
    const auto is = [&](size_t angle, double value_deg) { return std::abs(cell.angles_deg[angle] - value_deg) < 0.2; };
    const auto others_equal = [&](size_t axis) {
        return std::abs(cell.lengths_A[(axis + 1) % 3] / cell.lengths_A[(axis + 2) % 3] - 1) < 0.003;
    };
    const auto name_of = [](size_t axis) { return static_cast<char>('a' + axis); };
    const bool on_one_face = centering == 'A' || centering == 'B' || centering == 'C';
    if (is(0, 90) && is(1, 90) && is(2, 90)) {
        if (others_equal(0) && others_equal(1) && !on_one_face) return {'c', centering};
        for (size_t axis = 0; axis < 3; ++axis) {
            if (others_equal(axis) && (centering == 'P' || centering == 'I')) return {'t', centering, name_of(axis)};
        }
        return {'o', centering};
    }
    for (size_t axis = 0; axis < 3; ++axis) {
        if (!is((axis + 1) % 3, 90) || !is((axis + 2) % 3, 90)) continue;
        const bool hexagonal = is(axis, 120) && others_equal(axis) && (centering == 'P' || centering == 'R');
        return {hexagonal ? 'h' : 'm', centering, name_of(axis)};
    }
    return {'a', centering};
}

UnitCell symmetrical(UnitCell cell, const Bravais& bravais) {
    auto& [a, b, c] = cell.lengths_A;
    if (bravais.system == 'a') return cell;
    cell.angles_deg = {90, bravais.system == 'm' ? cell.angles_deg[1] : 90, bravais.system == 'h' ? 120.0 : 90.0};
    if (bravais.system == 't' || bravais.system == 'h') a = b = (a + b) / 2;
    if (bravais.system == 'c') a = b = c = (a + b + c) / 3;
    return cell;
}

}  // namespace beambroker::indexing

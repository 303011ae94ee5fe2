#pragma once

#include "analysis/crystallography/merge/common_cell.hpp"
#include "analysis/crystallography/merge/index_map.hpp"
#include "analysis/crystallography/merge/threads.hpp"

namespace beambroker::merging {

struct Unique {
    Indices indices;  ///< in the asymmetric unit
    float inverse_d2;
    uint8_t epsilon;
    bool centric;
};

/// The reflections that symmetry does not relate, numbered as they come.
class Uniques {
public:
    Uniques(SpaceGroup group, const UnitCell& cell)
        : group_{std::move(group)}, reciprocal_{Lattice::of(cell).reciprocal()} {}

    const SpaceGroup& group() const { return group_; }
    size_t size() const { return list_.size(); }
    const Unique& operator[](size_t number) const { return list_[number]; }
    /// Both take indices in the asymmetric unit.
    std::optional<uint32_t> find(const Indices& indices) const { return numbers_.find(indices); }
    uint32_t number_of(const Indices& indices);

    Vec3 point_of(const Indices& indices) const {
        return reciprocal_.at({1.0 * indices[0], 1.0 * indices[1], 1.0 * indices[2]});
    }
    float inverse_d2_of(const Indices& indices) const {
        return static_cast<float>(dot(point_of(indices), point_of(indices)));
    }

private:
    SpaceGroup group_;
    Lattice reciprocal_;
    IndexMap numbers_;
    std::vector<Unique> list_;
};

/// An observation on the common axes.
struct Row : Measurement {
    uint32_t unique = 0;
    uint32_t crystal = 0;
    float scale = 1;     ///< the intensity is expected to be this many times its reflection's
    float variance = 0;  ///< of the intensity, by the error model
    uint8_t isym = 0;
    bool minus = false;     ///< it is the Friedel mate of an acentric reflection
    bool rejected = false;  ///< as an outlier

    Indices wide_indices() const { return {indices[0], indices[1], indices[2]}; }
    // As the file of scaled observations has them.
    float scaled_intensity() const { return intensity / scale; }
    float scaled_sigma() const { return std::sqrt(variance) / scale; }
};

/// How strongly a crystal diffracts: in proportion to `scale` × exp(−`b_A2` / 2d²).
struct Strength {
    double scale = 1;
    double b_A2 = 0;
};

struct TableCrystal {
    Source source;  ///< with its exposure on the common axes
    Reindexing to_common;
    size_t first_row = 0;
    size_t end_row = 0;
    uint32_t frames = 1;
    uint64_t blank_frames = 0;
    std::vector<Strength> course{1};  ///< at even steps through its frames
};

/// All observations, by crystal and also by reflection.
class Table {
public:
    /// Each member's `to_common` leads to the axes of `uniques`, which gains their reflections.
    Table(std::span<const Member> members, Uniques& uniques, double greatest_inverse_d2, const Threads& threads);
    /// The observations of those reflections.
    Table(const Table& whole, const std::vector<bool>& chosen);

    std::span<Row> rows_of(const TableCrystal& crystal) {
        return std::span{rows}.subspan(crystal.first_row, crystal.end_row - crystal.first_row);
    }
    std::span<const Row> rows_of(const TableCrystal& crystal) const {
        return std::span{rows}.subspan(crystal.first_row, crystal.end_row - crystal.first_row);
    }
    size_t unique_count() const { return starts_.size() / 2; }
    /// The numbers of a reflection's rows, with those that are `minus` last.
    std::span<const uint32_t> equivalents(size_t unique) const { return between(2 * unique, 2 * unique + 2); }
    std::span<const uint32_t> equivalents(size_t unique, bool minus) const {
        return between(2 * unique + (minus ? 1 : 0), 2 * unique + (minus ? 2 : 1));
    }
    /// Frees their memory. Only the crystals are of use after that.
    void forget_rows() { rows = std::vector<Row>{}, order_ = std::vector<uint32_t>{}; }
    bool has_stills() const { return crystals.front().source.is_still(); }

    std::vector<TableCrystal> crystals;
    std::vector<Row> rows;

private:
    void sort_by_reflection(size_t unique_count);
    std::span<const uint32_t> between(size_t first, size_t end) const {
        return std::span{order_}.subspan(starts_[first], starts_[end] - starts_[first]);
    }

    std::vector<uint32_t> order_;
    std::vector<uint32_t> starts_;
};

}  // namespace beambroker::merging

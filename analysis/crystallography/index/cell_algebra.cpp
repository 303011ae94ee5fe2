#include "analysis/crystallography/index/cell_algebra.hpp"

#include <gemmi/cellred.hpp>
#include <gemmi/twin.hpp>

namespace beambroker::indexing {
namespace {

WholeMatrix matrix_of(const gemmi::Op::Rot& scaled) {
    WholeMatrix matrix = scaled;
    for (auto& row : matrix) {
        for (int& value : row) value /= gemmi::Op::DEN;
    }
    return matrix;
}

}  // namespace

WholeMatrix niggli_axes(const std::array<double, 6>& cell, double slack_A2) {
    gemmi::GruberVector reduction{gemmi::UnitCell{cell}, 'P', true};
    reduction.niggli_reduce(slack_A2);
    return matrix_of(reduction.change_of_basis->transposed_rot());
}

std::vector<WholeMatrix> lattice_rotations(const std::array<double, 6>& reduced_cell, double obliquity_deg) {
    std::vector<WholeMatrix> rotations;
    for (const gemmi::Op& op : gemmi::find_lattice_symmetry_r(gemmi::UnitCell{reduced_cell}, obliquity_deg).sym_ops) {
        rotations.push_back(matrix_of(op.rot));
    }
    return rotations;
}

}  // namespace beambroker::indexing

#include "analysis/crystallography/merge/space_group.hpp"

#include <algorithm>

#include <gemmi/it92.hpp>
#include <gemmi/reciproc.hpp>
#include <gemmi/symmetry.hpp>

#include "core/error.hpp"

namespace beambroker::merging {
namespace {

std::vector<WholeMatrix> proper_rotations(const gemmi::GroupOps& operations) {
    std::vector<WholeMatrix> rotations;
    for (const gemmi::Op& operation : operations.sym_ops) {
        WholeMatrix& rotation = rotations.emplace_back(operation.transposed_rot());
        for (auto& row : rotation) {
            for (int& value : row) value /= operation.det_rot() > 0 ? gemmi::Op::DEN : -gemmi::Op::DEN;
        }
    }
    std::sort(rotations.begin(), rotations.end());
    rotations.erase(std::unique(rotations.begin(), rotations.end()), rotations.end());
    return rotations;
}

/// Orthorhombic axes stay in their order, wherever the screws are.
bool is_usual(const gemmi::SpaceGroup& group) {
    const std::string name = group.xhm();
    const bool permuted = (group.number == 17 || group.number == 18) && name.find('(') == std::string::npos;
    return group.is_reference_setting() || permuted || name == "I 1 2 1";
}

}  // namespace

struct SpaceGroup::Tables {
    explicit Tables(const gemmi::SpaceGroup& given) : group{given}, operations{given.operations()}, unit{&given} {}

    const gemmi::SpaceGroup& group;
    gemmi::GroupOps operations;
    gemmi::ReciprocalAsu unit;
};

SpaceGroup SpaceGroup::named(const std::string& name, const std::array<double, 6>& cell) {
    const gemmi::SpaceGroup* group = gemmi::find_spacegroup_by_name(name, cell[3], cell[5]);
    if (group == nullptr) fail(R"(there is no space group "{}"; write a symbol such as "P 43 21 2")", name);
    return SpaceGroup{std::make_shared<const Tables>(*group)};
}

std::vector<SpaceGroup> SpaceGroup::chiral(std::vector<WholeMatrix> rotations, char centering) {
    std::sort(rotations.begin(), rotations.end());
    std::vector<SpaceGroup> groups;
    for (const gemmi::SpaceGroup& group : gemmi::spacegroup_tables::main) {
        if (!group.is_sohncke() || group.centring_type() != centering || !is_usual(group)) continue;
        const SpaceGroup candidate{std::make_shared<const Tables>(group)};
        const auto same = [&](const SpaceGroup& other) {
            return other.tables_->operations.is_same_as(group.operations());
        };
        if (candidate.rotations() == rotations && std::none_of(groups.begin(), groups.end(), same))
            groups.push_back(candidate);
    }
    std::stable_partition(groups.begin(), groups.end(),
                          [](const SpaceGroup& one) { return one.tables_->group.is_symmorphic(); });
    return groups;
}

std::string SpaceGroup::name() const {
    return tables_->group.xhm();
}

std::string SpaceGroup::laue_group() const {
    return tables_->group.laue_str();
}

int SpaceGroup::number() const {
    return tables_->group.number;
}

char SpaceGroup::centering() const {
    return tables_->group.centring_type();
}

std::vector<WholeMatrix> SpaceGroup::rotations() const {
    return proper_rotations(tables_->operations);
}

std::pair<SpaceGroup::Indices, int> SpaceGroup::to_asymmetric_unit(const Indices& indices) const {
    return tables_->unit.to_asu(indices, tables_->operations);
}

bool SpaceGroup::is_absent(const Indices& indices) const {
    return tables_->operations.is_systematically_absent(indices);
}

bool SpaceGroup::is_centric(const Indices& indices) const {
    return tables_->operations.is_reflection_centric(indices);
}

int SpaceGroup::epsilon(const Indices& indices) const {
    return tables_->operations.epsilon_factor_without_centering(indices);
}

std::vector<SpaceGroup::Indices> SpaceGroup::possible(const std::array<double, 6>& cell, double d_min_A) const {
    return gemmi::make_miller_vector(gemmi::UnitCell{cell}, &tables_->group, d_min_A);
}

double squared_form_factor(double inverse_d2) {
    using gemmi::El;
    using Table = gemmi::IT92<double>;
    double sum = 0;
    // The atoms of a mean residue. The table is indexed, because its `get` differs between versions.
    for (const auto& [element, count] : {std::pair{El::C, 5.0}, {El::N, 1.35}, {El::O, 1.5}, {El::H, 8.0}}) {
        const double factor = Table::data[static_cast<size_t>(element)].calculate_sf(inverse_d2 / 4);
        sum += count * factor * factor;
    }
    return sum;
}

}  // namespace beambroker::merging

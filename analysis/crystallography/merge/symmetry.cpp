#include "analysis/crystallography/merge/symmetry.hpp"

#include "analysis/crystallography/merge/laue.hpp"

namespace beambroker::merging {
namespace {

/// A lattice's rotation is tested if it fits to the first angle. To the second, it is presumed until it can be tested.
constexpr double tested_obliquity_deg = 2;
constexpr double presumed_obliquity_deg = 0.5;

}  // namespace

SymmetryFinder::SymmetryFinder(Cluster cluster, const MergeOptions& options)
    : cluster_{std::move(cluster)},
      rotations_{cluster_.cell.reduced(), tested_obliquity_deg},
      presumed_{rotations_.shared_with({cluster_.cell.reduced(), presumed_obliquity_deg})},
      stills_{cluster_.members.front().source->is_still()},
      sample_{rotations_, cluster_.cell.reduced(), cluster_.members.size(),
              [this](size_t crystal, const auto& take) { read_unscaled(crystal, take); }} {
    if (options.space_group) {
        adopt(SpaceGroup::named(*options.space_group, cluster_.members.front().source->cell.numbers()));
    } else {
        judge_unscaled(options.threads);
    }
}

void SymmetryFinder::read_unscaled(size_t crystal, const std::function<void(const Normalised::Seen&)>& take) const {
    constexpr float furthest_on_still = 2;
    cluster_.members[crystal].for_each_observation([&](const Indices& indices, const Measurement& seen) {
        if (stills_ && seen.place > furthest_on_still) return;
        const float factor = stills_ ? std::exp(seen.place / 2) : 1;
        take({indices, factor * seen.intensity, factor * seen.sigma});
    });
}

void SymmetryFinder::judge_unscaled(const Threads& threads) {
    choice_ = {rotations_.all(), {}, std::vector<uint8_t>(cluster_.members.size())};
    if (stills_ || cluster_.members.size() > 1) choice_ = symmetry_among_crystals(sample_, rotations_, threads);
    if (!stills_) choose(likely_groups(sample_, rotations_, choice_.turns, presumed_, Scaled::no));
}

void SymmetryFinder::choose(const std::vector<Subgroup>& likely) {
    if (likely.front() != choice_.group) choice_.turns = resolve_ambiguity(sample_, rotations_, likely.front());
    choice_.group = likely.front();
    choice_.rivals.assign(likely.begin() + 1, likely.end());
}

// A lattice can have the group in several directions. The intensities choose, or else the axes that were given.
void SymmetryFinder::adopt(const SpaceGroup& group) {
    const std::vector<uint8_t> unturned(cluster_.members.size());
    const Subgroup likely = likely_groups(sample_, rotations_, unturned, presumed_, Scaled::no).front();
    int best = -1;
    for (const Subgroup candidate : rotations_.subgroups()) {
        const auto setting = setting_for(group, candidate, rotations_, cluster_.cell, cluster_.cell.reduced());
        if (!setting) continue;
        const bool keeps_axes = setting->from_reduced.rows == cluster_.cell.from_given().inverse().rows;
        const int merit = ((likely & candidate) == candidate ? 2 : 0) + (keeps_axes ? 1 : 0);
        if (merit > best) choice_.group = candidate, best = merit;
    }
    if (best < 0) fail("the crystals' lattice does not have the symmetry of {}", group.name());
    given_ = group;
    choice_.turns = resolve_ambiguity(sample_, rotations_, choice_.group);
}

bool SymmetryFinder::judge_again(const Table& table) {
    if (stills_ || given_) return false;
    const Reindexing back = symmetry().setting.from_reduced.inverse();
    const auto read_scaled = [&](size_t crystal, const auto& take) {
        for (const Row& row : table.rows_of(table.crystals[crystal])) {
            if (const auto indices = back(row.indices)) take({*indices, row.scaled_intensity(), row.sigma / row.scale});
        }
    };
    const Normalised scaled{rotations_, cluster_.cell.reduced(), table.crystals.size(), read_scaled};
    const Subgroup before = choice_.group;
    choose(likely_groups(scaled, rotations_, std::vector<uint8_t>(table.crystals.size()), presumed_, Scaled::yes));
    return choice_.group != before;
}

Symmetry SymmetryFinder::symmetry() const {
    const UnitCell cell = mean_cell(turned());
    Symmetry found{cluster_.cell, rotations_, choice_.group,
                   given_ ? setting_for(*given_, choice_.group, rotations_, cluster_.cell, cell).value()
                          : setting_for(choice_.group, rotations_, cluster_.cell, cell)};
    found.space_groups = found.setting.groups;
    for (const Subgroup rival : choice_.rivals)
        found.rivals.push_back(setting_for(rival, rotations_, cluster_.cell, cell).groups.front());
    found.crystals_left_out = cluster_.left_out;
    found.crystals_reindexed = choice_.turns.size() - static_cast<size_t>(std::ranges::count(choice_.turns, 0));
    return found;
}

std::vector<Member> SymmetryFinder::turned(const Reindexing& from_reduced) const {
    std::vector<Member> members = cluster_.members;
    for (size_t i = 0; i < members.size(); ++i) {
        const Reindexing turn = Reindexing::of(rotations_.matrix(choice_.turns[i]));
        members[i].to_common = from_reduced.after(turn).after(members[i].to_common);
    }
    return members;
}

}  // namespace beambroker::merging

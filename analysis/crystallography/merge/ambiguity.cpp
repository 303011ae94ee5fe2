#include "analysis/crystallography/merge/ambiguity.hpp"

#include <algorithm>
#include <numeric>

namespace beambroker::merging {
namespace {

using Item = Normalised::Item;

constexpr size_t judging_lots = 16;
using LotValues = std::array<double, judging_lots>;

/// The crystals merged under one symmetry, each as it is turned at present.
class Consensus {
public:
    /// Of the orbits whose lots are below `lots`, and of every `stride`th crystal.
    Consensus(const Normalised& sample, const Rotations& rotations, Subgroup symmetry, std::vector<uint8_t> turns,
              unsigned lots, size_t stride)
        : sample_{sample},
          rotations_{rotations},
          cosets_{rotations.cosets(symmetry)},
          lots_{lots},
          stride_{stride},
          turns_{std::move(turns)},
          sums_(sample.lots.size() * rotations.size()) {
        for (size_t crystal = 0; crystal < turns_.size(); crystal += stride_) add(crystal, 1);
    }

    /// Turns one crystal after another to where it fits the others best, until hardly any moves.
    void settle() {
        constexpr int most_rounds = 12;
        for (int round = 0; round < most_rounds; ++round) {
            size_t moved = 0;
            for (size_t crystal = 0; crystal < turns_.size(); crystal += stride_) {
                add(crystal, -1);
                const uint8_t best = best_turn(crystal);
                moved += std::exchange(turns_[crystal], best) != best ? 1 : 0;
                add(crystal, 1);
            }
            if (moved <= turns_.size() / stride_ / 100) break;
        }
    }

    /// Turns the crystals that are not in it.
    void extend() {
        for (size_t crystal = 0; crystal < turns_.size(); ++crystal) {
            if (crystal % stride_ != 0) turns_[crystal] = best_turn(crystal);
        }
    }

    const std::vector<uint8_t>& turns() const { return turns_; }

    /// The mean product of two equivalent observations, among the orbits that had no say, in several lots. Unlike a
    /// correlation with the mean, it does not depend on how many equivalents there are.
    LotValues covariance() const {
        LotValues products{}, pairs{};
        for (size_t slot = 0; slot < sums_.size(); ++slot) {
            const auto [count, sum, squares] = sums_[slot];
            const uint8_t lot = sample_.lots[slot / rotations_.size()];
            if (count < 2 || lot < lots_) continue;
            products[lot % judging_lots] += (sum * sum - squares) / count;
            pairs[lot % judging_lots] += count - 1;
        }
        for (size_t lot = 0; lot < judging_lots; ++lot) products[lot] /= pairs[lot];
        return products;
    }

private:
    struct Sum {
        float count = 0;
        float values = 0;
        float squares = 0;
    };

    size_t slot_of(const Item& item, uint8_t turn) const {
        return item.orbit * rotations_.size() + cosets_[rotations_.product(turn, item.rotation)];
    }

    void add(size_t crystal, float sign) {
        for (const Item& item : sample_.crystals[crystal]) {
            Sum& sum = sums_[slot_of(item, turns_[crystal])];
            sum = {sum.count + sign, sum.values + sign * item.value, sum.squares + sign * item.value * item.value};
        }
    }

    /// Nothing if it has too little in common with the others.
    std::optional<double> correlation(size_t crystal, uint8_t turn) const {
        constexpr double least_common = 5;
        double common = 0, products = 0, own = 0, others = 0;
        for (const Item& item : sample_.crystals[crystal]) {
            const Sum& sum = sums_[slot_of(item, turn)];
            if (sum.count < 1 || sample_.lots[item.orbit] >= lots_) continue;
            const float mean = sum.values / (sum.count + 1);  // which leans to 0 where there are few
            ++common;
            products += item.value * mean;
            own += item.value * item.value;
            others += mean * mean;
        }
        if (common < least_common || !(own * others > 0)) return std::nullopt;
        return products / std::sqrt(own * others) * common / (common + 2 * least_common);
    }

    uint8_t best_turn(size_t crystal) const {
        uint8_t best = turns_[crystal];
        double highest = correlation(crystal, best).value_or(0);
        for (size_t turn = 0; turn < rotations_.size(); ++turn) {
            if (cosets_[turn] != turn || turn == cosets_[turns_[crystal]]) continue;
            const std::optional<double> fit = correlation(crystal, cosets_[turn]);
            if (fit && *fit > highest) best = cosets_[turn], highest = *fit;
        }
        return best;
    }

    const Normalised& sample_;
    const Rotations& rotations_;
    std::vector<uint8_t> cosets_;
    unsigned lots_;
    size_t stride_;
    std::vector<uint8_t> turns_;
    std::vector<Sum> sums_;
};

size_t stride_for(const Normalised& sample) {
    constexpr size_t most_crystals = 600;
    return sample.crystals.size() / most_crystals + 1;
}

struct Trial {
    Subgroup group;
    std::vector<uint8_t> turns;
    LotValues covariance{};
    // Of its covariance over that of the symmetry above it, as shares of that.
    double gain = 0;
    double error = 0;

    void run(const Normalised& sample, const Rotations& rotations) {
        Consensus consensus{sample, rotations, group, turns, 128, stride_for(sample)};
        if (group != rotations.all()) consensus.settle();
        turns = consensus.turns();
        covariance = consensus.covariance();
    }

    void compare_with(const Trial& above) {
        constexpr double lots = judging_lots;
        double sum = 0, squares = 0;
        for (size_t lot = 0; lot < judging_lots; ++lot) {
            const double difference = covariance[lot] - above.covariance[lot];
            sum += difference;
            squares += difference * difference;
        }
        const double level = std::max(std::reduce(above.covariance.begin(), above.covariance.end()) / lots, 1e-3);
        gain = sum / lots / level;
        error = std::sqrt((squares - sum * sum / lots) / (lots * (lots - 1))) / level;
    }

    // A false twofold axis halves the covariance, or lowers it less if it is nearly true. Both are false for NaN.
    bool is_better() const { return gain > 0.1 && gain > 4 * error; }
    bool is_ruled_out() const { return gain + 3 * error < 0.7; }
};

std::vector<Subgroup> largest_within(Subgroup group, const Rotations& rotations) {
    std::vector<Subgroup> largest;
    for (const Subgroup candidate : rotations.subgroups()) {
        const auto holds_it = [&](Subgroup other) { return (candidate & other) == candidate; };
        if (candidate != group && holds_it(group) && std::ranges::none_of(largest, holds_it))
            largest.push_back(candidate);
    }
    return largest;
}

/// Turns all crystals alike, so that as many as can be keep their indices.
std::vector<uint8_t> with_most_unturned(std::vector<uint8_t> turns, const Rotations& rotations, Subgroup symmetry) {
    const std::vector<uint8_t> cosets = rotations.cosets(symmetry);
    size_t best = 0;
    std::ptrdiff_t most = -1;
    for (size_t common = 0; common < rotations.size(); ++common) {
        bool keeps_symmetry = true;
        for (size_t member = 0; member < rotations.size(); ++member) {
            const uint8_t image = rotations.product(rotations.product(common, member), rotations.inverse(common));
            keeps_symmetry = keeps_symmetry && has(symmetry, member) == has(symmetry, image);
        }
        const auto unturned =
            std::ranges::count_if(turns, [&](uint8_t turn) { return cosets[rotations.product(common, turn)] == 0; });
        if (keeps_symmetry && unturned > most) best = common, most = unturned;
    }
    for (uint8_t& turn : turns) turn = cosets[rotations.product(best, turn)];
    return turns;
}

std::vector<uint8_t> resolve_from(std::vector<uint8_t> turns, const Normalised& sample, const Rotations& rotations,
                                  Subgroup symmetry) {
    if (symmetry == rotations.all() || turns.size() < 2) return std::vector<uint8_t>(turns.size());
    Consensus consensus{sample, rotations, symmetry, std::move(turns), 256, stride_for(sample)};
    consensus.settle();
    consensus.extend();
    return with_most_unturned(consensus.turns(), rotations, symmetry);
}

}  // namespace

std::vector<uint8_t> resolve_ambiguity(const Normalised& sample, const Rotations& rotations, Subgroup symmetry) {
    return resolve_from(std::vector<uint8_t>(sample.crystals.size()), sample, rotations, symmetry);
}

LaueChoice symmetry_among_crystals(const Normalised& sample, const Rotations& rotations, const Threads& threads) {
    Trial current{rotations.all(), std::vector<uint8_t>(sample.crystals.size())};
    current.run(sample, rotations);
    for (;;) {
        std::vector<Trial> trials;
        for (const Subgroup group : largest_within(current.group, rotations)) trials.push_back({group, current.turns});
        threads.for_blocks(trials.size(), 1, [&](size_t i, size_t /*end*/) {
            trials[i].run(sample, rotations);
            trials[i].compare_with(current);
        });
        const auto best =
            std::ranges::max_element(trials, {}, [](const Trial& trial) { return trial.is_better() ? trial.gain : 0; });
        if (best != trials.end() && best->is_better()) {
            current = std::move(*best);
            continue;
        }
        LaueChoice choice{current.group, {}, resolve_from(current.turns, sample, rotations, current.group)};
        for (const Trial& trial : trials) {
            if (!trial.is_ruled_out()) choice.rivals.push_back(trial.group);
        }
        return choice;
    }
}

}  // namespace beambroker::merging

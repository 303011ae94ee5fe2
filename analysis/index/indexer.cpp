#include "analysis/index/indexer.hpp"

namespace beambroker::indexing {
namespace {

/// No X-ray detector sees a spacing this small.
constexpr double greatest_inverse_d = 20;
/// A spot this near a lattice is its own, even if it is not indexed.
constexpr double near_a_lattice = 0.25;

std::vector<Vec3> sorted(std::span<const Vec3> spots) {
    std::vector<std::pair<double, size_t>> order(spots.size());
    for (size_t i = 0; i < spots.size(); ++i) order[i] = {dot(spots[i], spots[i]), i};
    std::ranges::sort(order);
    std::vector<Vec3> result(spots.size());
    for (size_t i = 0; i < spots.size(); ++i) result[i] = spots[order[i].second];
    return result;
}

/// Whether the two are so alike that the second has only picked up what the first fits badly.
bool alike(const Lattice& one, const Lattice& other) {
    const Lattice reciprocal = one.reciprocal();
    return std::ranges::all_of(other.axes, [&](Vec3 axis) {
        return length(axis - one.at(nearest_whole(reciprocal.indices_of(axis)))) < 0.015 * length(axis);
    });
}

}  // namespace

const char* describe(Status status) {
    constexpr std::array texts{"indexed",
                               "too few spots",
                               "no lattice fits the spots",
                               "the spots need a larger cell than the one given",
                               "a spot's position is not a number, or out of range",
                               "the cell is impossible",
                               "too many strong pixels to look for spots",
                               "the indexer failed",
                               "the rotation series has no lattice"};
    return texts.at(static_cast<size_t>(status));
}

std::string describe_statuses() {
    std::string text;
    for (int status = 0; status <= static_cast<int>(Status::awaiting_sweep); ++status) {
        text += (status > 0 ? "; " : "") + std::to_string(status) + ": " + describe(static_cast<Status>(status));
    }
    return text;
}

Answer Indexer::first_lattice(std::span<const Vec3> spots) const {
    if (settings_.unit_cell && settings_.unit_cell->defect()) return {Status::impossible_cell};
    const auto usable = [](Vec3 spot) { return dot(spot, spot) < greatest_inverse_d * greatest_inverse_d; };
    if (!std::ranges::all_of(spots, usable)) return {Status::bad_spots};
    if (spots.size() < settings_.min_spots) return {Status::too_few_spots};
    return settings_.unit_cell ? index_known_cell(sorted(spots), settings_, search_)
                               : index_unknown_cell(sorted(spots), settings_, search_, obliquity_deg_);
}

void Indexer::add_lattices(std::span<const Vec3> spots, Answer& answer) const {
    if (answer.lattices.empty() || answer.lattices.size() >= settings_.max_lattices) return;
    IndexSettings same_cell = settings_;
    same_cell.unit_cell = answer.lattices.front().ideal;
    same_cell.centering = answer.lattices.front().bravais.centering;
    std::vector<Vec3> left{spots.begin(), spots.end()};
    Basis last = answer.lattices.front().basis;
    for (size_t tried = 1; tried < settings_.max_lattices; ++tried) {
        std::erase_if(left, [&](Vec3 spot) { return last.misfit(spot) < near_a_lattice; });
        if (left.size() < settings_.min_spots) return;
        left = sorted(left);
        Answer next = index_known_cell(left, same_cell, search_);
        if (next.lattices.empty()) return;
        Solution& found = next.lattices.front();
        last = found.basis;
        const auto is_alike = [&](const Solution& other) { return alike(other.basis.lattice, last.lattice); };
        if (std::ranges::any_of(answer.lattices, is_alike)) continue;
        found.bravais = answer.lattices.front().bravais;
        answer.lattices.push_back(found);
    }
}

}  // namespace beambroker::indexing

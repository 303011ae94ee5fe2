#include "analysis/crystallography/index/indexer.hpp"

#include "analysis/crystallography/index/judge.hpp"
#include "core/bucket_sort.hpp"

namespace beambroker::indexing {
namespace {

/// No X-ray detector sees a spacing this small.
constexpr double greatest_inverse_d = 20;
/// A spot this near a lattice is its own, even if it is not indexed.
constexpr double near_a_lattice = 0.25;

std::vector<Vec3> sorted(std::span<const Vec3> spots) {
    std::vector<std::pair<double, size_t>> order(spots.size());
    for (size_t i = 0; i < spots.size(); ++i) order[i] = {dot(spots[i], spots[i]), i};
    double greatest = 0;
    for (const auto& [squared, index] : order) greatest = std::max(greatest, squared);
    const double scale = (static_cast<double>(spots.size()) - 0.5) / (std::sqrt(greatest) + 1e-9);
    const auto bucket_of = [scale](const auto& spot) { return static_cast<uint32_t>(std::sqrt(spot.first) * scale); };
    bucket_sort(std::span{order}, bucket_of, std::identity{});
    std::vector<Vec3> result(spots.size());
    for (size_t i = 0; i < spots.size(); ++i) result[i] = spots[order[i].second];
    return result;
}

}  // namespace

bool alike(const Lattice& one, const Lattice& other) {
    const Lattice reciprocal = one.reciprocal();
    return std::ranges::all_of(other.axes, [&](Vec3 axis) {
        return length(axis - one.at(nearest_whole(reciprocal.indices_of(axis)))) < 0.035 * length(axis);
    });
}

const char* describe(Status status) {
    constexpr std::array texts{"indexed",
                               "too few spots",
                               "no lattice fits the spots",
                               "the spots need a larger cell than the one given",
                               "a spot's position is not a number, or out of range",
                               "the cell is impossible",
                               "too many strong pixels to look for spots",
                               "the indexer failed",
                               "not tried: the rotation series had no lattice yet",
                               "the spots fit a smaller cell than the one given",
                               "the spots fit another cell at least as well as the one given"};
    return texts.at(static_cast<size_t>(status));
}

std::string describe_statuses() {
    std::string text;
    for (int status = 0; status <= static_cast<int>(Status::cell_not_fixed); ++status) {
        text += (status > 0 ? "; " : "") + std::to_string(status) + ": " + describe(static_cast<Status>(status));
    }
    return text;
}

Answer Indexer::first_lattice(std::span<const Vec3> spots) const {
    if (settings_.unit_cell && settings_.unit_cell->defect()) return {Status::impossible_cell};
    const auto usable = [](Vec3 spot) { return dot(spot, spot) < greatest_inverse_d * greatest_inverse_d; };
    if (!std::ranges::all_of(spots, usable)) return {Status::bad_spots};
    if (spots.size() < settings_.min_spots) return {Status::too_few_spots};
    const std::vector<Vec3> outwards = sorted(spots);
    if (!settings_.unit_cell) return index_unknown_cell(outwards, settings_, search_, obliquity_deg_);
    Answer answer = index_known_cell(outwards, settings_, search_);
    if (answer.lattices.empty()) return answer;
    const Solution& found = answer.lattices.front();
    if (spots_fix_axes(found.basis, found.bravais.centering, outwards, settings_.index_tolerance)) return answer;
    const bool too_large = is_too_large(found.basis, found.bravais.centering, spots, settings_.index_tolerance);
    return {too_large ? Status::cell_too_large : Status::cell_not_fixed};
}

std::optional<Solution> Indexer::next_lattice(std::span<const Vec3> left, std::span<const Solution> found) const {
    if (found.size() >= settings_.max_lattices || left.size() < settings_.min_spots) return std::nullopt;
    IndexSettings same_cell = settings_;
    same_cell.unit_cell = found.front().ideal;
    same_cell.centering = found.front().bravais.centering;
    Answer answer = index_known_cell(sorted(left), same_cell, search_);
    if (answer.lattices.empty()) return std::nullopt;
    Solution& next = answer.lattices.front();
    next.bravais = found.front().bravais;
    const auto is_alike = [&](const Solution& other) { return alike(other.basis.lattice, next.basis.lattice); };
    return std::ranges::any_of(found, is_alike) ? std::nullopt : std::optional{next};
}

Answer Indexer::all_lattices(std::span<const Vec3> spots) const {
    Answer answer = first_lattice(spots);
    for (const Solution& first : answer.lattices) {
        if (settings_.unit_cell && is_too_large(first.basis, first.bravais.centering, spots, settings_.index_tolerance))
            return {Status::cell_too_large};
    }
    std::vector<Vec3> left{spots.begin(), spots.end()};
    while (!answer.lattices.empty()) {
        std::erase_if(left, [&](Vec3 spot) { return answer.lattices.back().basis.misfit(spot) < near_a_lattice; });
        const std::optional<Solution> next = next_lattice(left, answer.lattices);
        if (!next) break;
        answer.lattices.push_back(*next);
    }
    return answer;
}

}  // namespace beambroker::indexing

#include "analysis/crystallography/merge/common_cell.hpp"

#include <algorithm>
#include <map>

#include "analysis/crystallography/index/bravais.hpp"
#include "core/error.hpp"

namespace beambroker::merging {
namespace {

constexpr double length_tolerance = 0.03;
constexpr double angle_tolerance_deg = 2;

/// The greatest difference, as a share of its tolerance.
double misfit_of(const UnitCell& cell, const UnitCell& wanted) {
    double misfit = 0;
    for (size_t i = 0; i < 3; ++i) {
        misfit = std::max({misfit, std::abs(cell.lengths_A[i] / wanted.lengths_A[i] - 1) / length_tolerance,
                           std::abs(cell.angles_deg[i] - wanted.angles_deg[i]) / angle_tolerance_deg});
    }
    return misfit;
}

/// Two reduced cells of nearly one lattice can differ by sums and differences of their axes.
std::optional<Lattice> axes_like(const Lattice& reduced, const UnitCell& wanted) {
    std::array<std::vector<Vec3>, 3> candidates;
    for (int code = 0; code < 27; ++code) {
        const std::array parts{code % 3 - 1, code / 3 % 3 - 1, code / 9 - 1};
        const Vec3 vector = reduced.at({1.0 * parts[0], 1.0 * parts[1], 1.0 * parts[2]});
        for (size_t i = 0; i < 3; ++i) {
            if (std::abs(length(vector) / wanted.lengths_A[i] - 1) <= length_tolerance) candidates[i].push_back(vector);
        }
    }
    std::optional<Lattice> best;
    double least = 1;
    for (const Vec3& a : candidates[0]) {
        for (const Vec3& b : candidates[1]) {
            for (const Vec3& c : candidates[2]) {
                const Lattice axes{{a, b, c}};
                if (std::abs(axes.volume() / reduced.volume() - 1) > 0.1) continue;
                if (const double misfit = misfit_of(axes.cell(), wanted); misfit < least) best = axes, least = misfit;
            }
        }
    }
    return best;
}

std::vector<Member> members_of(std::span<const PiecePtr> pieces) {
    std::map<Source::Key, Member> by_key;
    for (const PiecePtr& piece : pieces) {
        if (piece->measurements.empty() || piece->source.cell.defect()) continue;
        Member& member = by_key[piece->source.key];
        member.source = &piece->source;
        member.pieces.push_back(piece.get());
        member.observations += piece->measurements.size();
    }
    std::vector<Member> members;
    members.reserve(by_key.size());
    for (auto& [key, member] : by_key) members.push_back(std::move(member));
    return members;
}

const Member& most_typical(const std::vector<Member>& members) {
    constexpr size_t most_tried = 24;
    constexpr size_t most_compared = 200;
    const Member* best = &members.front();
    size_t most = 0;
    for (size_t tried = 0; tried < members.size(); tried += members.size() / most_tried + 1) {
        const CommonCell cell{*members[tried].source};
        size_t observations = 0;
        for (size_t i = 0; i < members.size(); i += members.size() / most_compared + 1)
            observations += cell.reindexing_for(*members[i].source) ? members[i].observations : 0;
        // An early one stays, so that the axes do not change as crystals are added.
        if (observations > most + most / 10) best = &members[tried], most = observations;
    }
    return *best;
}

}  // namespace

CommonCell::CommonCell(const Source& source) : given_{source.cell}, centering_{source.centering} {
    const Lattice given = Lattice::of(given_);
    const Lattice primitive = indexing::reduced(indexing::primitive_of(given, centering_));
    from_given_ = Reindexing::between(given, primitive);
    reduced_ = primitive.cell();
}

std::optional<Reindexing> CommonCell::reindexing_for(const Source& source) const {
    if (source.centering == centering_ && misfit_of(source.cell, given_) <= 1) return from_given_;
    const Lattice own = Lattice::of(source.cell);
    const auto axes = axes_like(indexing::reduced(indexing::primitive_of(own, source.centering)), reduced_);
    return axes ? std::optional{Reindexing::between(own, *axes)} : std::nullopt;
}

void CommonCell::average(std::span<const Member> members) {
    reduced_ = mean_cell(members);
    given_ = from_given_.inverse()(Lattice::of(reduced_)).cell();
}

UnitCell mean_cell(std::span<const Member> members) {
    std::array<double, 6> sums{};
    double total = 0;
    for (const Member& member : members) {
        const std::array numbers = member.to_common(Lattice::of(member.source->cell)).cell().numbers();
        for (size_t i = 0; i < sums.size(); ++i) sums[i] += numbers[i] * static_cast<double>(member.observations);
        total += static_cast<double>(member.observations);
    }
    for (double& sum : sums) sum /= total;
    return *UnitCell::of(sums);
}

Cluster largest_cluster(std::span<const PiecePtr> pieces) {
    const std::vector<Member> all = members_of(pieces);
    if (all.empty()) fail("no reflection has been measured");
    const auto stills = std::ranges::count_if(all, [](const Member& member) { return member.source->is_still(); });
    if (stills > 0 && stills < std::ssize(all)) fail("stills and rotation series cannot be merged with each other");
    Cluster cluster{CommonCell{*most_typical(all).source}};
    // The second round is about the middle of the cluster.
    for (int round = 0; round < 2; ++round) {
        std::vector<Member> members;
        for (const Member& member : all) {
            if (const auto change = cluster.cell.reindexing_for(*member.source))
                members.emplace_back(member).to_common = *change;
        }
        if (members.empty()) break;
        cluster.members = std::move(members);
        cluster.cell.average(cluster.members);
    }
    for (Member& member : cluster.members) member.blank = BlankFrames{member.pieces};
    cluster.left_out = all.size() - cluster.members.size();
    return cluster;
}

}  // namespace beambroker::merging

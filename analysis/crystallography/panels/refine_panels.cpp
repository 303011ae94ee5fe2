#include "analysis/crystallography/panels/refine_panels.hpp"

#include <map>

#include <Eigen/Cholesky>

#include "analysis/crystallography/index/refine.hpp"
#include "core/median.hpp"

namespace beambroker::metrology {
namespace {

constexpr int rounds = 12;
/// In these a spot is taken for its nearest reflection even if that is far, as it is on a panel that is out of place.
constexpr int generous_rounds = 4;
constexpr size_t least_spots_on_a_still = 10;
// What one step may change, and how far the beam wanders between stills.
constexpr double axis_share = 0.01;
constexpr double step_px = 10;
constexpr double wander_px = 1;

/// A still's three reciprocal axes, and the detector's shift across the beam.
constexpr int of_still = 11;
/// Along the rows, along the columns, and the turn times the distance to a corner; all in metres.
constexpr Eigen::Index of_piece = 3;
using StillVector = Eigen::Vector<double, of_still>;

/// Panels that move as one.
struct Piece {
    std::vector<size_t> panels;
    Vec3 middle_m, along, normal;
    double radius_m = 0;
    int32_t spots = 0;

    Vec3 athwart() const { return cross(normal, along); }
};

/// A still's share of the normal equations.
struct StillEquations {
    Eigen::Matrix<double, of_still, of_still> normal = decltype(normal)::Zero();
    StillVector right = StillVector::Zero();
    std::map<size_t, Eigen::Matrix<double, of_still, of_piece>> with_piece;
};

class Adjustment {
public:
    Adjustment(Geometry geometry, uint32_t width, uint32_t height, std::vector<Still> stills)
        : geometry_{std::move(geometry)}, panels_{geometry_.placed_panels(width, height)}, stills_{std::move(stills)} {
        std::map<std::string, size_t> by_name;
        for (size_t i = 0; i < panels_.size(); ++i) {
            names_.push_back(geometry_.panel_name(i));
            const auto [place, is_new] = by_name.emplace(jungfrau::module_of(names_.back()), pieces_.size());
            if (is_new) pieces_.emplace_back();
            pieces_[place->second].panels.push_back(i);
            piece_of_.push_back(place->second);
        }
        geometry_.set_panels(panels_, names_);
    }

    RefinedPanels run() {
        RefinedPanels refined;
        for (int round = 0; round < rounds; ++round) {
            tolerance_ = round < generous_rounds ? 0.3 : 0.2;
            step();
            if (round == 0) refined.residual_before_px = error_m_ / pixel_m_;
        }
        refined.residual_px = error_m_ / pixel_m_;
        refined.panels = panels_;
        for (const size_t piece : piece_of_) {
            refined.spots.push_back(pieces_[piece].spots);
            refined.unmoved += pieces_[piece].spots < least_spots_on_a_panel ? 1 : 0;
        }
        return refined;
    }

private:
    void measure_pieces() {
        for (Piece& piece : pieces_) {
            const Panel& first = panels_[piece.panels.front()];
            piece = {std::move(piece.panels), {}, unit(first.fast_m), first.normal()};
            for (const size_t i : piece.panels)
                piece.middle_m =
                    piece.middle_m + (1.0 / static_cast<double>(piece.panels.size())) * panels_[i].middle_m();
            for (const size_t i : piece.panels)
                piece.radius_m = std::max(piece.radius_m, length(panels_[i].origin_m - piece.middle_m));
        }
    }

    /// A spot with its reflection.
    struct Match {
        size_t piece;
        Vec3 position_m, indices, from_center;
    };

    std::vector<Match> matches_of(const Still& still) const {
        const Crystal& crystal = still.crystal;
        const Lattice reciprocal = crystal.lattice.reciprocal();
        const Vec3 beam{0, 0, 1 / geometry_.wavelength_A};
        std::vector<Match> matches;
        for (const PixelPosition& spot : still.spots) {
            const Panel* const panel = geometry_.panels.at(spot.x, spot.y);
            if (panel == nullptr) continue;
            const Vec3 position_m = geometry_.absorbed_at_m(spot.x, spot.y) + crystal.detector_shift_m;
            const Vec3 seen = beam.z * unit(position_m) - beam;
            const Vec3 misfit = indexing::misfit_on_still({crystal.lattice}, crystal.mosaic, seen, unit(position_m));
            if (!(indexing::greatest_part(misfit) < tolerance_)) continue;
            const Vec3 indices = indexing::nearest_whole(crystal.lattice.indices_of(seen));
            matches.push_back({piece_of_[static_cast<size_t>(panel - geometry_.panels.list().data())], position_m,
                               indices, reciprocal.at(indices) + beam});
        }
        if (matches.size() < least_spots_on_a_still) matches.clear();
        return matches;
    }

    /// A spot gives two equations on the detector, and one for its distance from the Ewald sphere. Their weights are
    /// Cauchy's.
    void add_spot(const Match& match, const Mosaic& mosaic, StillEquations& own) {
        Piece& piece = pieces_[match.piece];
        const Vec3 seen = unit(match.position_m);
        const Vec3 ray = unit(match.from_center);
        const double path_m = length(match.position_m);
        const double miss_m = path_m * length(ray - seen);
        misses_m_.push_back(miss_m);
        ++piece.spots;
        const auto row_along = [&](Vec3 direction) {
            StillVector row = StillVector::Zero();
            for (Eigen::Index axis = 0; const double index : {match.indices.x, match.indices.y, match.indices.z})
                row.segment<3>(3 * axis++) << index * direction.x, index * direction.y, index * direction.z;
            return row;
        };
        const double trust = 1 / (1 + std::pow(miss_m / (2 * error_m_), 2));
        const double weight = 2 * trust / (error_m_ * error_m_);
        const Vec3 first = unit(cross(seen, piece.along));
        const auto place = static_cast<Eigen::Index>(match.piece) * of_piece;
        auto& coupling =
            own.with_piece.try_emplace(match.piece, Eigen::Matrix<double, of_still, of_piece>::Zero()).first->second;
        for (const Vec3 across : {first, cross(seen, first)}) {
            StillVector row = row_along(path_m / length(match.from_center) * across);
            row.tail<2>() << -across.x, -across.y;
            const Eigen::Vector3d moved{
                -dot(across, piece.along), -dot(across, piece.athwart()),
                -dot(across, cross(piece.normal, match.position_m - piece.middle_m)) / piece.radius_m};
            const double error_m = path_m * dot(across, ray);
            own.normal.noalias() += weight * row * row.transpose();
            own.right -= weight * error_m * row;
            coupling.noalias() += weight * row * moved.transpose();
            normal_.block<of_piece, of_piece>(place, place).noalias() += weight * moved * moved.transpose();
            right_.segment<of_piece>(place) -= weight * error_m * moved;
        }
        const double radius = 1 / geometry_.wavelength_A;
        const double sigma = std::max(mosaic.sigma_inv_A(length(match.from_center - Vec3{0, 0, radius})), 1e-6);
        const double sigmas = (length(match.from_center) - radius) / sigma;
        const StillVector row = row_along((1 / sigma) * ray);
        own.normal.noalias() += trust / (1 + sigmas * sigmas / 9) * row * row.transpose();
        own.right -= trust / (1 + sigmas * sigmas / 9) * sigmas * row;
    }

    /// The still's own parameters are eliminated, which leaves it solved for any move of the pieces.
    StillEquations add_still(const Still& still) {
        StillEquations own;
        for (const Match& match : matches_of(still)) add_spot(match, still.crystal.mosaic, own);
        const Lattice reciprocal = still.crystal.lattice.reciprocal();
        for (Eigen::Index axis = 0; const Vec3& vector : reciprocal.axes)
            own.normal.diagonal().segment<3>(3 * axis++).array() += std::pow(axis_share * length(vector), -2);
        const double firmness = std::pow(wander_px * pixel_m_, -2);
        own.normal.diagonal().tail<2>().array() += firmness;
        own.right.tail<2>() -=
            firmness * Eigen::Vector2d{still.crystal.detector_shift_m.x, still.crystal.detector_shift_m.y};

        const auto factors = own.normal.llt();
        StillEquations solved{.right = factors.solve(own.right)};
        for (const auto& [piece, coupling] : own.with_piece) solved.with_piece.emplace(piece, factors.solve(coupling));
        for (const auto& [piece, coupling] : own.with_piece) {
            const auto row = static_cast<Eigen::Index>(piece) * of_piece;
            right_.segment<of_piece>(row).noalias() -= coupling.transpose() * solved.right;
            for (const auto& [other, response] : solved.with_piece)
                normal_.block<of_piece, of_piece>(row, static_cast<Eigen::Index>(other) * of_piece).noalias() -=
                    coupling.transpose() * response;
        }
        return solved;
    }

    void step() {
        measure_pieces();
        const auto size = static_cast<Eigen::Index>(pieces_.size()) * of_piece;
        normal_.setZero(size, size);
        right_.setZero(size);
        misses_m_.clear();
        std::vector<StillEquations> solved;
        solved.reserve(stills_.size());
        for (const Still& still : stills_) solved.push_back(add_still(still));
        if (misses_m_.empty()) return;
        // The root mean square, were the errors normal.
        error_m_ = std::max(median(misses_m_) / std::sqrt(std::numbers::ln2), 0.02 * pixel_m_);

        Eigen::VectorXd mean_turn = Eigen::VectorXd::Zero(size);
        for (Eigen::Index place = 0; const Piece& piece : pieces_) {
            const bool moves = piece.spots >= least_spots_on_a_panel;
            normal_.diagonal().segment<of_piece>(place).array() += std::pow((moves ? step_px : 1e-6) * pixel_m_, -2);
            if (moves) mean_turn[place + 2] = piece.normal.z / piece.radius_m / 1e-6;
            place += of_piece;
        }
        normal_.noalias() += mean_turn * mean_turn.transpose();
        const Eigen::VectorXd moves = normal_.llt().solve(right_);
        if (!moves.allFinite()) return;
        for (size_t i = 0; i < stills_.size(); ++i) move_crystal(solved[i], moves, stills_[i].crystal);
        for (Eigen::Index place = 0; const Piece& piece : pieces_)
            move_piece(piece, moves.segment<of_piece>(std::exchange(place, place + of_piece)));
        geometry_.set_panels(panels_, names_);
    }

    static void move_crystal(const StillEquations& solved, const Eigen::VectorXd& moves, Crystal& crystal) {
        StillVector change = solved.right;
        for (const auto& [piece, response] : solved.with_piece)
            change -= response * moves.segment<of_piece>(static_cast<Eigen::Index>(piece) * of_piece);
        if (!change.allFinite()) return;
        Lattice reciprocal = crystal.lattice.reciprocal();
        for (Eigen::Index first = 0; Vec3 & axis : reciprocal.axes) {
            axis = axis + Vec3{change[first], change[first + 1], change[first + 2]};
            first += 3;
        }
        crystal.lattice = reciprocal.reciprocal();
        crystal.detector_shift_m = crystal.detector_shift_m + Vec3{change[9], change[10], 0};
    }

    void move_piece(const Piece& piece, const Eigen::Vector3d& move_m) {
        const auto turned = [&](Vec3 vector) { return rotate(vector, piece.normal, move_m[2] / piece.radius_m); };
        const Vec3 middle_m = piece.middle_m + move_m[0] * piece.along + move_m[1] * piece.athwart();
        for (const size_t i : piece.panels) {
            Panel& panel = panels_[i];
            panel = {panel.window, middle_m + turned(panel.origin_m - piece.middle_m), turned(panel.fast_m),
                     turned(panel.slow_m)};
        }
    }

    Geometry geometry_;
    std::vector<Panel> panels_;
    std::vector<Still> stills_;
    std::vector<std::string> names_;
    std::vector<Piece> pieces_;
    std::vector<size_t> piece_of_;  // for each panel
    const double pixel_m_ = geometry_.pixel_x_m;
    double tolerance_ = 0;
    double error_m_ = 2 * pixel_m_;
    Eigen::MatrixXd normal_;
    Eigen::VectorXd right_;
    std::vector<double> misses_m_;
};

}  // namespace

RefinedPanels refine_panels(Geometry geometry, uint32_t width, uint32_t height, std::vector<Still> stills) {
    return Adjustment{std::move(geometry), width, height, std::move(stills)}.run();
}

}  // namespace beambroker::metrology

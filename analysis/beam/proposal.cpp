#include "analysis/beam/proposal.hpp"

#include <algorithm>

#include "analysis/beam/flat_view.hpp"
#include "analysis/beam/rings.hpp"
#include "analysis/beam/shadow.hpp"
#include "analysis/beam/symmetry.hpp"
#include "core/error.hpp"

namespace beambroker::beam {
namespace {

constexpr size_t most_cells = 600'000;
constexpr uint32_t coarsest_side = 96;
constexpr double worthwhile_share = 0.7;
constexpr double precision_by_chance = 0.06;  // in cells; a few rings of noise can seem to give a coarser one
constexpr double largest_gain_spread = 0.4;
constexpr double largest_shadow = 0.25;  // of the exposed cells; more means that the rings are wrong
constexpr double least_explained = 0.7;
constexpr double least_overlap = 0.15;
constexpr double plain_tilt_sigmas = 4;
constexpr double cheap_tilt_px = 0.3;
constexpr double sharp_px = 0.5;

// Shares of the detector's longer side.
constexpr double largest_uncertainty = 0.0075;
constexpr double roughly = 0.03;

/// The same image in ever larger cells.
std::vector<Grid> pyramid_of(Grid finest) {
    std::vector<Grid> grids;
    grids.push_back(std::move(finest));
    while (grids.back().longer_side() > coarsest_side) grids.push_back(grids.back().coarser(2));
    return grids;
}

double share_of(const Grid& grid, const Flags& shadow) {
    const auto exposed = std::ranges::count_if(grid.cells, [](const Cell& cell) { return cell.exposure > 0; });
    return static_cast<double>(std::ranges::count(shadow, 1)) / static_cast<double>(exposed);
}

struct Capture {
    PixelPosition symmetric_about;
    RingFit fit;
};

/// Of the centres of symmetry, the one from which rings explain the whole image best.
std::optional<Capture> capture(const std::vector<Grid>& grids, const Geometry& geometry, FftBackend backend,
                               gpu::Fallbacks& fallbacks) {
    const Grid& finest = grids.front();
    Rings rings{geometry, finest, {0.5 * finest.width * finest.bin, 0.5 * finest.height * finest.bin}};
    std::optional<Capture> best;
    for (const PixelPosition start : centers_of_symmetry(finest, rings, backend, fallbacks)) {
        rings.center = start;
        const auto fit = fit_rings(grids.back(), rings, Tilt::fixed);
        // With gain enough, rings can be bent to fit anything smooth.
        if (!fit || fit->gain_spread > largest_gain_spread) continue;
        // Several starts may end at one centre, and the first has the highest peak.
        if (!best || 1 - fit->explained < 0.9 * (1 - best->fit.explained)) best = {start, *fit};
    }
    return best;
}

/// Broad rings are best seen in large cells and sharp ones in small cells, so each size has its turn.
Center refine(const std::vector<Grid>& grids, Capture& found) {
    RingFit& best = found.fit;
    const Grid* best_grid = &grids.back();
    for (auto grid = grids.rbegin() + 1; grid != grids.rend(); ++grid) {
        // Smaller cells with no sharper rings to show only follow spots and noise, and hide what is lopsided.
        const double wanted_px = std::min(worthwhile_share * best.precision_px, precision_by_chance * grid->bin);
        const auto fit = fit_rings(*grid, best.rings, Tilt::fixed, 1.5 * wanted_px);
        if (!fit || fit->precision_px > wanted_px) continue;
        best = *fit;
        best_grid = &*grid;
    }
    // A tilt that the geometry does not know moves outer rings more than inner ones. It is fitted where that costs
    // little, or where it is plain to see.
    const auto tilted = fit_rings(*best_grid, best.rings, Tilt::free);
    const bool with_tilt =
        tilted && (tilted->uncertainty_px < cheap_tilt_px || tilted->tilt_sigmas > plain_tilt_sigmas);
    if (with_tilt) best = *tilted;
    return {best.rings.center, best.uncertainty_px, found.symmetric_about,
            with_tilt ? "rings, with the detector's tilt" : "rings"};
}

/// Whether the two methods back each other up. Near an edge only arcs are left, and broad arcs fit many centres.
bool well_supported(const Center& center, double width, double height) {
    const auto [x, y] = center.position;
    const auto turned_onto_itself = [](double share) { return std::max(0.0, 2 * std::min(share, 1 - share)); };
    const double apart = std::hypot(x - center.unrefined.x, y - center.unrefined.y);
    return turned_onto_itself(x / width) * turned_onto_itself(y / height) >= least_overlap &&
           apart <= roughly * std::max(width, height);
}

/// Sets the centre, or the reason why there is none. Gives the rings if they are good enough to find a shadow by.
std::optional<Rings> find_center(Grid grid, const Geometry& geometry, FftBackend backend, gpu::Fallbacks& fallbacks,
                                 Proposal& proposal) {
    std::vector<Grid> grids = pyramid_of(grid);
    std::optional<Capture> found = capture(grids, geometry, backend, fallbacks);
    if (found) {
        const Flags shadow = find_shadow(grid, found->fit.rings);
        if (const double share = share_of(grid, shadow); share > 0 && share <= largest_shadow) {
            leave_out_shadow(grid, found->fit.rings, shadow);
            grids = pyramid_of(std::move(grid));
            found = capture(grids, geometry, backend, fallbacks);
        }
    }
    if (!found || !(found->fit.explained >= least_explained)) {
        proposal.why_no_center = "the frames show no rings, and no background that is symmetric about a point";
        return std::nullopt;
    }

    const Center center = refine(grids, *found);
    const double side = std::max(proposal.width, proposal.height);
    if (!(center.uncertainty_px <= sharp_px) && !well_supported(center, proposal.width, proposal.height)) {
        proposal.why_no_center = "too little of the pattern lies on both sides of the beam, and it has no sharp rings";
        return std::nullopt;
    }
    if (geometry.unplaced_swing_deg != 0 && found->fit.tilt_sigmas <= plain_tilt_sigmas) {
        proposal.why_no_center = geometry.defect().value();
    } else if (center.uncertainty_px <= std::max(sharp_px, largest_uncertainty * side)) {
        proposal.center = center;
    } else {
        proposal.why_no_center =
            fmt::format("the background is too faint or too lopsided: the centre would be uncertain by {:.1f} pixels",
                        center.uncertainty_px);
    }
    return center.uncertainty_px <= roughly * side ? std::optional{found->fit.rings} : std::nullopt;
}

void mark_shadow(const Sums& sums, const Grid& grid, const Flags& shadow, Proposal& proposal) {
    if (share_of(grid, shadow) > largest_shadow) {
        proposal.why_no_shadow = "too much of the detector is darker than its rings for that to be a beam stop";
        return;
    }
    for (size_t cell = 0; cell < shadow.size(); ++cell) {
        if (shadow[cell] == 0) continue;
        const size_t left = cell % grid.width * grid.bin;
        const size_t top = cell / grid.width * grid.bin;
        for (size_t y = top; y < top + grid.bin && y < sums.height; ++y) {
            for (size_t x = left; x < left + grid.bin && x < sums.width; ++x) {
                const size_t index = y * sums.width + x;
                const bool measured = sums.pixels[index].valid > 0 || sums.pixels[index].stood_out > 0;
                if (!measured || proposal.mask[index] != 0) continue;
                proposal.mask[index] = shadow_pixel;
                ++proposal.shadow_pixels;
            }
        }
    }
    if (proposal.shadow_pixels == 0) proposal.why_no_shadow = "no region is clearly darker than its rings";
}

void find_center_and_shadow(const Sums& sums, const Geometry& geometry, FftBackend backend, gpu::Fallbacks& fallbacks,
                            Proposal& proposal) {
    const Grid grid = Grid::of(sums, most_cells);
    if (const auto rings = find_center(grid, geometry, backend, fallbacks, proposal)) {
        mark_shadow(sums, grid, find_shadow(grid, *rings), proposal);
    } else {
        proposal.why_no_shadow = "without a beam centre there are no rings to compare with";
    }
}

void find_in_flat_view(const Sums& sums, const Geometry& geometry, FftBackend backend, gpu::Fallbacks& fallbacks,
                       Proposal& proposal) {
    const FlatView view{geometry, sums.width, sums.height};
    const Sums flat = view.of(sums);
    Proposal seen{.width = flat.width, .height = flat.height, .mask = Flags(flat.pixels.size())};
    find_center_and_shadow(flat, view.screen(), backend, fallbacks, seen);
    proposal.why_no_center = seen.why_no_center;
    proposal.why_no_shadow = seen.why_no_shadow;
    proposal.center = seen.center;
    if (proposal.center) {
        for (PixelPosition* place : {&proposal.center->position, &proposal.center->unrefined})
            *place = view.beam_center(*place);
    }
    for (uint32_t y = 0; y < sums.height && seen.shadow_pixels > 0; ++y) {
        for (uint32_t x = 0; x < sums.width; ++x) {
            const size_t index = size_t{y} * sums.width + x;
            const std::optional<size_t> pixel = sums.pixels[index].valid > 0 ? view.pixel_for(x, y) : std::nullopt;
            if (!pixel || seen.mask[*pixel] == 0 || proposal.mask[index] != 0) continue;
            proposal.mask[index] = shadow_pixel;
            ++proposal.shadow_pixels;
        }
    }
}

}  // namespace

Proposal propose(const Sums& sums, const Geometry& geometry, FftBackend backend, gpu::Fallbacks& fallbacks) {
    Proposal proposal{.frames = sums.frames, .width = sums.width, .height = sums.height};
    proposal.mask.resize(size_t{sums.width} * sums.height);
    if (sums.frames == 0 || proposal.mask.empty()) {
        proposal.why_no_center = proposal.why_no_shadow = proposal.why_no_hot_pixels = "no frames have been added up";
        return proposal;
    }
    if (sums.pixels.size() != proposal.mask.size()) {
        fail("sums of {} x {} pixels hold {} values", sums.width, sums.height, sums.pixels.size());
    }

    find_hot_pixels(sums, proposal);
    if (const auto defect = geometry.layout_defect()) {
        proposal.why_no_center = proposal.why_no_shadow = *defect;
        return proposal;
    }
    if (geometry.is_plain()) {
        find_center_and_shadow(sums, geometry, backend, fallbacks, proposal);
    } else if (geometry.distance_m() > 1e-9) {
        find_in_flat_view(sums, geometry, backend, fallbacks, proposal);
    } else {
        proposal.why_no_center = proposal.why_no_shadow =
            "panels are put together by their angles, which need geometry.distance_mm";
    }
    return proposal;
}

}  // namespace beambroker::beam

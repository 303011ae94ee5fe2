#pragma once

#include "config/group.hpp"
#include "core/lattice.hpp"

namespace beambroker {

struct IndexSettings : SettingsGroup {
    using Cell = std::array<double, 6>;
    static constexpr size_t most_lattices = 8;

    bool enabled = flag(
        "enabled", false,
        "Whether frames are indexed. A file, command or request that gives unit_cell and leaves this out turns it on.");
    std::optional<UnitCell> unit_cell = UnitCell::of(
        optional<Cell>("unit_cell", {.above = 0, .enables = "enabled"},
                       "[a, b, c, alpha, beta, gamma] in Å and degrees. With null, the cell is searched for."));
    std::optional<std::string> space_group =
        optional<std::string>("space_group", {.max_length = 40},
                              "A symbol such as \"P 43 21 2\", for the centring of unit_cell and for the MTZ file. "
                              "With null, the spots tell the centring.");
    double length_tolerance = get<double>("length_tolerance", 0.05, {.min = 0.001, .max = 0.2},
                                          "The share by which an axis may differ from that of unit_cell.");
    double angle_tolerance_deg = get<double>("angle_tolerance_deg", 2, {.min = 0.1, .max = 10},
                                             "How far an angle may differ from that of unit_cell.");
    double index_tolerance = get<double>("index_tolerance", 0.15, {.min = 0.02, .max = 0.25},
                                         "A spot is indexed if each of its three indices is this near a whole number.");
    uint32_t min_spots =
        get<uint32_t>("min_spots", 10, {.min = 8, .max = 1e6}, "The fewest spots that a lattice must index.");
    double min_share = get<double>(
        "min_share", 0.15, {.min = 0, .max = 1},
        "The least share of the spots that a lattice must index, of those that earlier lattices have left.");
    uint32_t max_lattices =
        get<uint32_t>("max_lattices", 3, {.min = 1, .max = most_lattices}, "The most lattices on one still.");
    double max_cell_A = get<double>("max_cell_A", 300, {.min = 10, .max = 2000},
                                    "The longest axis that is searched for without unit_cell.");
    double wedge_deg =
        get<double>("wedge_deg", 5, {.min = 0.1, .max = 3600},
                    "A rotation series is indexed, and then refined again, each time it has turned this far.");
    bool refine_panels =
        flag("refine_panels", false,
             "Whether the panels' positions are refined from a series' first 2000 indexed stills, into a "
             "new geometry file.");
    std::optional<char> centering;  ///< of that space group

    /// It also finds the centring.
    void check();
};

}  // namespace beambroker

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/files/axis_chain.hpp"
#include "input/files/cbf_header.hpp"
#include "input/files/cif_columns.hpp"
#include "input/goniometer.hpp"

namespace beambroker {
namespace {

struct Axis {
    ChainLink link;
    std::string equipment;
    std::string depends_on;
    double increment_deg = 0;
};

using Axes = std::map<std::string, Axis>;

using CifRow = std::vector<std::string>;

/// None, unless the category has all these tags.
std::vector<CifRow> rows_of(const CifColumns& block, const std::string& category,
                            const std::vector<std::string>& tags) {
    std::vector<CifRow> rows;
    for (const std::string& tag : tags) {
        const auto column = block.find(category + tag);
        if (column == block.end() || (!rows.empty() && rows.size() != column->second.size())) return {};
        rows.resize(column->second.size());
        for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(column->second[i]);
    }
    return rows;
}

double number(const std::string& value) {
    if (value.empty()) return 0;
    const auto parsed = parse_number(value);
    if (!parsed) fail("\"{}\" is not a number", printable(value));
    return *parsed;
}

/// imgCIF has z towards the source; NeXus has it along the beam.
Vec3 to_nexus(const CifRow& row, size_t first) {
    return {0 - number(row.at(first)), number(row.at(first + 1)), 0 - number(row.at(first + 2))};
}

Axis& axis_named(Axes& axes, const std::string& name) {
    const auto found = axes.find(name);
    if (found == axes.end()) fail("the axis {} is not defined", printable(name));
    return found->second;
}

Axes read_axes(const CifColumns& block) {
    Axes axes;
    for (const CifRow& row : rows_of(block, "_axis.",
                                     {"id", "type", "equipment", "depends_on", "vector[1]", "vector[2]", "vector[3]",
                                      "offset[1]", "offset[2]", "offset[3]"})) {
        const ChainLink link{row[1] == "rotation", to_nexus(row, 4), 1e-3 * to_nexus(row, 7)};
        axes[row[0]] = {link, row[2], row[3]};
    }
    for (const CifRow& row : rows_of(block, "_diffrn_scan_frame_axis.", {"axis_id", "angle", "displacement"})) {
        ChainLink& link = axis_named(axes, row[0]).link;
        link.value = link.rotates ? number(row[1]) : 1e-3 * number(row[2]);
    }
    for (const CifRow& row : rows_of(block, "_diffrn_scan_axis.", {"axis_id", "angle_increment"})) {
        axis_named(axes, row[0]).increment_deg = number(row[1]);
    }
    // The conversion to NeXus holds for the usual layout, with the beam along -z and gravity along -y.
    for (const auto& [name, axis] : axes) {
        if (axis.equipment == "source" && length(axis.link.direction - Vec3{0, 0, -1}) > 1e-3) {
            fail("the source does not lie along z");
        }
    }
    return axes;
}

/// The names from `name` out to the floor.
std::vector<std::string> chain_from(Axes& axes, std::string name) {
    std::vector<std::string> chain;
    for (; !name.empty(); name = axis_named(axes, name).depends_on) {
        if (chain.size() > axes.size()) fail("the axes depend on each other in a circle");
        chain.push_back(name);
    }
    return chain;
}

void read_pose(const CifColumns& block, Axes& axes, Geometry& geometry) {
    std::map<std::string, std::string> axis_of_set;
    for (const CifRow& row : rows_of(block, "_array_structure_list_axis.", {"axis_set_id", "axis_id"}))
        axis_of_set[row[0]] = row[1];
    std::map<std::string, std::string> by_precedence;
    for (const CifRow& row : rows_of(block, "_array_structure_list.", {"precedence", "axis_set_id", "direction"})) {
        if (row[2] != "increasing") fail("pixels are stored in decreasing order");
        by_precedence[row[0]] = axis_of_set[row[1]];
    }
    const std::string fast = by_precedence["1"];
    const std::string slow = by_precedence["2"];
    const auto fast_chain = chain_from(axes, fast);
    const auto slow_chain = chain_from(axes, slow);
    std::vector<ChainLink> links;
    for (const std::string& name : fast_chain.size() > slow_chain.size() ? fast_chain : slow_chain) {
        links.push_back(axis_named(axes, name).link);
    }
    set_pose(geometry, links, axis_named(axes, fast).link.direction, axis_named(axes, slow).link.direction);
}

PixelLayout layout_in(const CifColumns& block, const Axes& axes) {
    // One panel has two directions, and each has one axis.
    const std::vector<CifRow> pixel_axes = rows_of(block, "_array_structure_list_axis.", {"axis_id"});
    const std::vector<CifRow> directions = rows_of(block, "_array_structure_list.", {"precedence"});
    for (const CifRow& row : pixel_axes) {
        if (axes.contains(row[0]) && axes.at(row[0]).link.rotates) return PixelLayout::curved;
    }
    const bool several = pixel_axes.size() > 2 || std::ranges::count(directions, CifRow{"1"}) > 1;
    return several ? PixelLayout::separate_modules : PixelLayout::flat;
}

std::vector<GoniometerAxis> read_goniometer(Axes& axes) {
    std::vector<std::string> longest;
    for (const auto& [name, axis] : axes) {
        if (axis.equipment != "goniometer") continue;
        if (auto chain = chain_from(axes, name); chain.size() > longest.size()) longest = std::move(chain);
    }
    std::vector<GoniometerAxis> goniometer;
    for (auto name = longest.rbegin(); name != longest.rend(); ++name) {
        const Axis& axis = axis_named(axes, *name);
        if (!axis.link.rotates) continue;
        add_axis(goniometer, {lower_case(name->substr(name->rfind('_') + 1)), checked_unit(axis.link.direction),
                              axis.link.value, axis.increment_deg});
    }
    return goniometer;
}

}  // namespace

void read_imgcif_axes(std::string_view text, SeriesHeader& header) {
    if (text.find("_axis.vector") == std::string_view::npos) return;
    try {
        const CifColumns block = read_cif_columns(std::string{text.substr(0, text.rfind("_array_data.data"))});
        Axes axes = read_axes(block);
        if (header.geometry.layout == PixelLayout::flat) header.geometry.layout = layout_in(block, axes);
        Geometry geometry = header.geometry;
        if (geometry.layout == PixelLayout::flat) read_pose(block, axes, geometry);
        if (auto goniometer = read_goniometer(axes); !goniometer.empty()) header.goniometer = std::move(goniometer);
        header.geometry = geometry;
    } catch (const std::exception& error) {
        header.warnings.push_back(fmt::format("the imgCIF axes are ignored: {}", printable(error.what(), 200)));
    }
}

}  // namespace beambroker

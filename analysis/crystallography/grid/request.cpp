#include "analysis/crystallography/grid/request.hpp"

#include <algorithm>
#include <span>

#include <nlohmann/json.hpp>

#include "config/request_fields.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

using nlohmann::json;

constexpr double longest_um = 1e6;

std::optional<GridPoint> pair_in(const json* given, double least, double greatest) {
    const auto fits = [&](const json& part) {
        return part.is_number() && part.get<double>() >= least && part.get<double>() <= greatest;
    };
    if (given == nullptr || !given->is_array() || given->size() != 2) return std::nullopt;
    if (!std::all_of(given->begin(), given->end(), fits)) return std::nullopt;
    return given->get<GridPoint>();
}

GridCell read_size(const Fields& fields) {
    const std::optional<GridPoint> size = pair_in(fields.find("size"), 1, 1e18);
    if (!size || std::ranges::any_of(*size, [](double cells) { return cells != std::floor(cells); })) {
        fields.refuse("size", "[cells along x, cells along y], both whole and at least 1");
    }
    const auto [x, y] = *size;
    if (x * y > Grid::most_cells) {
        fail("grid: size is {} x {}, but a grid has at most {} cells; split it, or take larger steps", x, y,
             Grid::most_cells);
    }
    return {static_cast<uint32_t>(x), static_cast<uint32_t>(y)};
}

GridPoint read_step(const Fields& fields) {
    const json* given = fields.find("step_um");
    const json both = given != nullptr && given->is_number() ? json::array({*given, *given}) : json{};
    const std::optional<GridPoint> step = pair_in(both.is_null() ? given : &both, 1e-6, longest_um);
    if (!step) fields.refuse("step_um", "a number or [x, y], from 1e-6 to 1e6 (start gives the direction)");
    return *step;
}

/// The first is the default.
size_t read_choice(const Fields& fields, const char* key, std::span<const char* const> names) {
    const json* given = fields.find(key);
    if (given == nullptr) return 0;
    for (size_t i = 0; i < names.size(); ++i) {
        if (*given == names[i]) return i;
    }
    fields.refuse(key, "one of " + join(std::vector<std::string>(names.begin(), names.end()), ", "));
}

}  // namespace

Grid read_grid(const json& given) {
    const Fields fields{
        given,
        "grid",
        {"size", "step_um", "origin_um", "fast_axis", "start", "snake", "angle_deg", "rotation_axis", "pair_with"}};
    Grid grid{.size = read_size(fields), .step_um = read_step(fields)};
    if (const json* origin = fields.find("origin_um")) {
        const std::optional<GridPoint> point = pair_in(origin, -longest_um, longest_um);
        if (!point) fields.refuse("origin_um", "[x, y], from -1e6 to 1e6");
        grid.origin_um = *point;
    }
    grid.fast_axis = read_choice(fields, "fast_axis", grid_axis_names);
    const size_t corner = read_choice(fields, "start", grid_corner_names);
    grid.backwards = {corner % 2 == 1, corner >= 2};
    if (const json* snake = fields.find("snake")) {
        if (!snake->is_boolean()) fields.refuse("snake", "true or false");
        grid.snake = snake->get<bool>();
    }
    grid.angle_deg = fields.number("angle_deg", -1e9, 1e9);
    constexpr std::array directions{Vec3{1, 0, 0}, Vec3{-1, 0, 0}, Vec3{0, 1, 0}, Vec3{0, -1, 0}};
    grid.rotation_axis = directions.at(read_choice(fields, "rotation_axis", grid_rotation_names));
    grid.pair_with = fields.text("pair_with").value_or("");
    return grid;
}

}  // namespace beambroker

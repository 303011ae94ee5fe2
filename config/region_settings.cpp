#include <nlohmann/json.hpp>

#include "config/region.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

constexpr const char* shape_keys = R"json(
    "box_px": {
        "description": "[x_from, y_from, x_to, y_to] from the outer corner of the first pixel; whole numbers act as a NumPy slice.",
        "type": "array", "items": {"type": "number", "minimum": -10000000, "maximum": 10000000}, "minItems": 4,
        "maxItems": 4},
    "circle_px": {
        "description": "[x, y, radius].",
        "type": "array", "items": {"type": "number", "minimum": -10000000, "maximum": 10000000}, "minItems": 3,
        "maxItems": 3},
    "polygon_px": {
        "description": "The corners, each [x, y].",
        "type": "array", "items": {"type": "array", "items": {"type": "number", "minimum": -10000000, "maximum":
        10000000}, "minItems": 2, "maxItems": 2}, "minItems": 3, "maxItems": 1000})json";

constexpr const char* angle_keys = R"json(,
    "q_inv_A": {
        "description": "[from, to].",
        "type": "array", "items": {"type": "number", "minimum": 0, "maximum": 1000000}, "minItems": 2, "maxItems": 2},
    "azimuth_deg": {
        "description": "[from, to], turning from the image's +x towards its +y.",
        "type": "array", "items": {"type": "number", "minimum": -360, "maximum": 360}, "minItems": 2, "maxItems": 2})json";

std::string schema_of_regions(bool by_angles) {
    return fmt::format(R"({{"type": ["object", "null"], "default": {{}}, "additionalProperties": {{
        "type": ["object", "null"], "additionalProperties": false, "description": "{}", "properties": {{{}{}}}}}}})",
                       by_angles ? "The pixels whose centres lie in all the shapes and ranges given."
                                 : "The pixels whose centres lie in all the shapes given.",
                       shape_keys, by_angles ? angle_keys : "");
}

}  // namespace

std::map<std::string, Region> read_regions(const SettingsGroup& group, bool by_angles, const char* key,
                                           const char* description) {
    constexpr size_t most_regions = 256;
    constexpr size_t longest_name = 64;
    const nlohmann::json named = group.raw(key, schema_of_regions(by_angles), description);
    if (named.size() > most_regions)
        fail("{}: there may be at most {}, not {}", group.path_of(key), most_regions, named.size());
    std::map<std::string, Region> regions;
    for (const auto& item : named.items()) {
        const std::string& name = item.key();
        if (name != safe_name(name) || name.size() > longest_name) {
            fail("{}: \"{}\" is not a name of 1 to {} letters, digits, '-' and '_'", group.path_of(key),
                 printable(name), longest_name);
        }
        const auto take = [&](const char* part, auto& value) {
            if (item.value().contains(part)) item.value()[part].get_to(value.emplace());
        };
        Region& region = regions[name];
        take("box_px", region.box_px);
        take("circle_px", region.circle_px);
        take("polygon_px", region.polygon_px);
        take("q_inv_A", region.q_inv_A);
        take("azimuth_deg", region.azimuth_deg);
        with_context(fmt::format("{}.{}", group.path_of(key), name), [&] { region.check(); });
    }
    return regions;
}

}  // namespace beambroker

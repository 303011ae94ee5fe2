#include <algorithm>
#include <map>

#include "config/geometry_file.hpp"
#include "core/error.hpp"
#include "core/series.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

using Keys = std::map<std::string, std::string>;
using Named = std::vector<std::pair<std::string, Keys>>;

constexpr size_t most_bad_regions = 1000;
/// Stands in for a camera length that each frame's file has, until the frames or a setting give the distance.
constexpr double any_camera_length_m = 0.1;

const std::vector<std::string>& panel_keys() {
    static const std::vector<std::string> keys{
        "min_fs", "max_fs", "min_ss", "max_ss", "corner_x", "corner_y", "fs", "ss", "res", "clen", "coffset",
        "no_index", "mask_edge_pixels", "rail_direction", "clen_for_centering", "wavelength", "photon_energy",
        "electron_voltage",
        // These say how CrystFEL reads and judges the frames.
        "data", "adu_per_eV", "adu_per_photon", "max_adu", "badrow_direction", "saturation_map", "saturation_map_file",
        "flag_lessthan", "flag_morethan", "flag_equal", "peak_list", "peak_list_type", "peak_info_location",
        "bandwidth", "photon_energy_bandwidth", "photon_energy_scale", "detector_shift_x", "detector_shift_y", "mask",
        "mask_file", "mask_good", "mask_bad"};
    return keys;
}

bool is_numbered(std::string_view key, std::string_view stem) {
    return key.starts_with(stem) && key.size() > stem.size() && key[stem.size()] >= '0' && key[stem.size()] <= '9';
}

void check_key(const std::string& key, const std::vector<std::string>& known) {
    if (std::ranges::count(known, key) > 0) return;
    fail(R"("{}" is an unknown key (did you mean "{}"?); a remark begins with ;)", printable(key), nearest(key, known));
}

/// The keys of each panel and bad region, in the order in which they first appear.
struct GeometryLines {
    Keys defaults;  ///< a panel starts with those that come before it
    Named panels;
    Named bad_regions;

    void add(std::string_view line) {
        const size_t equals = line.find('=');
        if (equals == std::string_view::npos)
            fail(R"("{}" is not like "key = value"; a remark begins with ;)", printable(line));
        const std::string path{trim(line.substr(0, equals))};
        const std::string value{trim(line.substr(equals + 1))};
        const size_t slash = path.rfind('/');
        const std::string key = path.substr(slash + 1);
        if (key.starts_with("group") || key.starts_with("rigid_group")) return;
        if (slash != std::string::npos && path.starts_with("bad")) {
            check_key(key, {"min_fs", "max_fs", "min_ss", "max_ss", "min_x", "max_x", "min_y", "max_y", "panel"});
            keys_of(bad_regions, path.substr(0, slash), {}, most_bad_regions)[key] = value;
            return;
        }
        if (!is_numbered(key, "dim") && !is_numbered(key, "mask")) check_key(key, panel_keys());
        Keys& keys = slash == std::string::npos
                         ? defaults
                         : keys_of(panels, path.substr(0, slash), defaults, Detector::most_panels);
        keys[key] = value;
    }

    static Keys& keys_of(Named& all, const std::string& name, const Keys& at_first, size_t most) {
        const auto found = std::ranges::find(all, name, &Named::value_type::first);
        if (found != all.end()) return found->second;
        if (all.size() == most) fail("{} is one too many: {} is the most", printable(name), most);
        return all.emplace_back(name, at_first).second;
    }
};

const std::string& text_at(const Keys& keys, const std::string& key) {
    if (!keys.contains(key)) fail("it has no {}", key);
    return keys.at(key);
}

/// The unit may be left out if one of `units` has no name.
double number_at(const Keys& keys, const std::string& key, const std::map<std::string, double>& units = {{"", 1}}) {
    const std::string_view text = text_at(keys, key);
    for (const auto& [name, scale] : units) {
        const auto value =
            text.ends_with(name) ? parse_number(trim(text.substr(0, text.size() - name.size()))) : std::nullopt;
        if (value) return *value * scale;
    }
    std::vector<std::string> names;
    for (const auto& [name, scale] : units) {
        if (!name.empty()) names.push_back(name);
    }
    fail(R"({}: "{}" is not a number{})", key, printable(text), names.empty() ? "" : " in " + join(names, " or "));
}

double length_at(const Keys& keys, const std::string& key) {
    return number_at(keys, key, {{"", 1}, {"m", 1}, {"mm", 1e-3}});
}

uint32_t index_at(const Keys& keys, const std::string& key) {
    const double value = number_at(keys, key);
    if (value < 0 || value >= max_image_side || value != std::floor(value))
        fail("{}: {} is not a pixel's index", key, value);
    return static_cast<uint32_t>(value);
}

/// Such as "/LCLS/photon_energy_eV".
bool is_in_each_file(const Keys& keys, const std::string& key) {
    return keys.contains(key) && keys.at(key).find('/') != std::string::npos;
}

/// "-0.001x +0.999y", "x" or "-y".
Vec3 direction_at(const Keys& keys, const std::string& key) {
    const std::string text = replace_all(replace_all(text_at(keys, key), " ", ""), "\t", "");
    std::map<char, double> parts;
    for (size_t at = 0; at < text.size();) {
        const size_t letter = text.find_first_of("xyz", at);
        const std::string factor = text.substr(at, letter - at);
        const auto value = factor.empty() || factor == "+" ? 1.0 : factor == "-" ? -1.0 : parse_number(factor);
        if (letter == std::string::npos || !value || !parts.emplace(text[letter], *value).second)
            fail(R"({}: "{}" is not a direction like "-0.001x +0.999y")", key, printable(keys.at(key)));
        at = letter + 1;
    }
    return {parts['x'], parts['y'], parts['z']};
}

PixelWindow window_in(const Keys& keys) {
    const auto span = [&](const std::string& axis) {
        const uint32_t first = index_at(keys, "min_" + axis);
        const uint32_t last = index_at(keys, "max_" + axis);
        if (last < first) fail("max_{0} is below min_{0}", axis);
        return std::pair{first, last - first + 1};
    };
    const auto [x, width] = span("fs");
    const auto [y, height] = span("ss");
    return {x, y, width, height};
}

/// Where a panel's fs and ss are in the array. Modules that a further dimension numbers lie one below the other.
struct ArrayPlace {
    bool transposed = false;
    uint32_t module = 0;

    static ArrayPlace of(const Keys& keys) {
        ArrayPlace place;
        std::string order;
        for (const auto& [key, value] : keys) {
            if (!is_numbered(key, "dim") || value == "%") continue;
            if (value != "fs" && value != "ss") place.module = index_at(keys, key);
            order += value == "fs" ? 'f' : value == "ss" ? 's' : 'm';
        }
        if (std::ranges::count(order, 'm') > 1)
            fail("its dim keys number its module in more than one way, which is not supported");
        place.transposed = order.find('f') < order.find('s') && order.find('s') != std::string::npos;
        return place;
    }

    PixelWindow operator()(PixelWindow window, uint32_t module_rows) const {
        if (transposed) window = {window.y, window.x, window.height, window.width};
        check_image_size(window.right(), uint64_t{module} * module_rows + window.bottom());
        window.y += module * module_rows;
        return window;
    }
};

Panel panel_from(const Keys& keys, uint32_t module_rows) {
    const double pixels_per_m = number_at(keys, "res");
    if (!(pixels_per_m > 100)) fail("res: {} is not a number of pixels in a metre", pixels_per_m);
    const double camera_m = is_in_each_file(keys, "clen") ? any_camera_length_m : length_at(keys, "clen");
    if (std::abs(camera_m) > 50)
        fail("clen: {} m is not a detector's distance; write the unit, as in \"95 mm\"", camera_m);
    Vec3 origin_m{number_at(keys, "corner_x") / pixels_per_m, number_at(keys, "corner_y") / pixels_per_m,
                  camera_m + (keys.contains("coffset") ? length_at(keys, "coffset") : 0)};
    if (keys.contains("rail_direction")) {
        if (is_in_each_file(keys, "clen")) fail("rail_direction is supported only with a number for clen");
        origin_m = origin_m + (camera_m - length_at(keys, "clen_for_centering")) *
                                  (direction_at(keys, "rail_direction") - Vec3{0, 0, 1});
    }
    const ArrayPlace place = ArrayPlace::of(keys);
    return {place(window_in(keys), module_rows), origin_m,
            (1 / pixels_per_m) * direction_at(keys, place.transposed ? "ss" : "fs"),
            (1 / pixels_per_m) * direction_at(keys, place.transposed ? "fs" : "ss")};
}

double wavelength_in(const Keys& keys) {
    if (keys.contains("electron_voltage")) fail("electron_voltage: only X-rays are supported");
    double wavelength_A = 0;
    if (keys.contains("wavelength") && !is_in_each_file(keys, "wavelength")) {
        wavelength_A = number_at(keys, "wavelength", {{"", 1e10}, {"m", 1e10}, {"A", 1}, {"Å", 1}});
    } else if (keys.contains("photon_energy") && !is_in_each_file(keys, "photon_energy")) {
        wavelength_A = hc_eV_A / number_at(keys, "photon_energy", {{"", 1}, {"eV", 1}, {"keV", 1e3}});
    } else {
        return 0;
    }
    if (!(wavelength_A > 1e-3 && wavelength_A < 400))
        fail("the wavelength would be {:g} A; write the unit, as in \"12.4 keV\" or \"1.0 A\"", wavelength_A);
    return wavelength_A;
}

void add_overlap(const PixelWindow& a, const PixelWindow& b, std::vector<PixelWindow>& windows) {
    const uint32_t x = std::max(a.x, b.x);
    const uint32_t y = std::max(a.y, b.y);
    const uint32_t right = std::min(a.right(), b.right());
    const uint32_t bottom = std::min(a.bottom(), b.bottom());
    if (x < right && y < bottom) windows.push_back({x, y, right - x, bottom - y});
}

/// The pixels of a panel whose middles lie in a rectangle across the beam, which is given in pixels.
void add_across_the_beam(const Keys& region, const Panel& panel, double pixels_per_m,
                         std::vector<PixelWindow>& windows) {
    const Vec3 least = (1 / pixels_per_m) * Vec3{number_at(region, "min_x"), number_at(region, "min_y")};
    const Vec3 most = (1 / pixels_per_m) * Vec3{number_at(region, "max_x"), number_at(region, "max_y")};
    for (uint32_t y = panel.window.y; y < panel.window.bottom(); ++y) {
        double from = panel.window.x;
        double to = panel.window.right() - 1;
        const Vec3 start = panel.position_m(0.5, y + 0.5);
        for (const auto axis : {&Vec3::x, &Vec3::y}) {
            const double step = std::abs(panel.fast_m.*axis) > 1e-30 ? panel.fast_m.*axis : 1e-30;
            const double one = (least.*axis - start.*axis) / step;
            const double other = (most.*axis - start.*axis) / step;
            from = std::max(from, std::ceil(std::min(one, other)));
            to = std::min(to, std::floor(std::max(one, other)));
        }
        if (from <= to) windows.push_back({static_cast<uint32_t>(from), y, static_cast<uint32_t>(to - from) + 1, 1});
    }
}

void add_bad_region(const Keys& region, const Named& named, std::span<const Panel> panels, uint32_t module_rows,
                    std::vector<PixelWindow>& windows) {
    const bool has_panel = region.contains("panel");
    if (has_panel && std::ranges::count(named, region.at("panel"), &Named::value_type::first) == 0)
        fail("there is no panel {}", printable(region.at("panel")));
    for (size_t i = 0; i < panels.size(); ++i) {
        const auto& [name, keys] = named[i];
        if (has_panel && name != region.at("panel")) continue;
        if (region.contains("min_x")) {
            add_across_the_beam(region, panels[i], number_at(keys, "res"), windows);
        } else {
            add_overlap(ArrayPlace::of(keys)(window_in(region), module_rows), panels[i].window, windows);
        }
    }
    if (windows.size() > 1'000'000) fail("the bad regions have more than a million rows");
}

void add_bad_edges(const Keys& keys, const PixelWindow& window, std::vector<PixelWindow>& windows) {
    if (keys.contains("no_index") && keys.at("no_index") != "0" && lower_case(keys.at("no_index")) != "false")
        windows.push_back(window);
    const uint32_t edge = keys.contains("mask_edge_pixels") ? index_at(keys, "mask_edge_pixels") : 0;
    const uint32_t columns = std::min(edge, window.width);
    const uint32_t rows = std::min(edge, window.height);
    if (edge == 0) return;
    windows.insert(windows.end(), {{window.x, window.y, columns, window.height},
                                   {window.right() - columns, window.y, columns, window.height},
                                   {window.x, window.y, window.width, rows},
                                   {window.x, window.bottom() - rows, window.width, rows}});
}

/// What the file asks for, and does not get.
std::vector<std::string> warnings_about(const GeometryLines& lines) {
    std::vector<std::string> warnings;
    const Keys& last = lines.panels.back().second;
    for (const auto& [key, value] : last) {
        if (key.starts_with("mask") && key.ends_with("_file"))
            warnings.push_back(fmt::format("its mask {} is not applied; name it in mask.files", printable(value)));
        if (key.starts_with("detector_shift")) warnings.push_back(fmt::format("its {} is not applied", key));
    }
    for (const char* key : {"coffset", "mask_edge_pixels"}) {
        if (lines.defaults.contains(key) && !last.contains(key))
            warnings.push_back(
                fmt::format("its {} comes after the panels, and so applies to none, as in CrystFEL", key));
    }
    return warnings;
}

}  // namespace

GeometryFile parse_crystfel_geometry(std::string_view text) {
    GeometryLines lines;
    for (size_t number = 1; std::string_view line : split_lines(text)) {
        line = trim(line.substr(0, line.find(';')));
        if (!line.empty() && !line.starts_with('#'))
            with_context(fmt::format("line {}", number), [&] { lines.add(line); });
        ++number;
    }
    if (lines.panels.empty()) fail(R"(it has no panels, whose lines are like "p0/min_fs = 0")");

    GeometryFile file{.warnings = warnings_about(lines)};
    uint32_t module_rows = 0;
    for (auto& named : lines.panels) {
        Keys& keys = named.second;
        for (const char* key : {"clen", "res"}) {
            if (lines.defaults.contains(key)) keys.emplace(key, lines.defaults.at(key));
        }
        with_context("the panel " + printable(named.first),
                     [&] { module_rows = std::max(module_rows, ArrayPlace::of(keys)(window_in(keys), 0).bottom()); });
    }
    std::vector<Panel> panels;
    std::vector<std::string> names;
    const Keys& first = lines.panels.front().second;
    file.has_distance = !is_in_each_file(first, "clen");
    for (const auto& named : lines.panels) {
        const Keys& keys = named.second;
        names.push_back(named.first);
        with_context("the panel " + printable(named.first), [&] {
            panels.push_back(panel_from(keys, module_rows));
            add_bad_edges(keys, panels.back().window, file.bad_regions);
            if ((is_in_each_file(keys, "clen") || !file.has_distance) && keys.at("clen") != first.at("clen"))
                fail("its clen is read from elsewhere than the first panel's, which is not supported");
        });
    }
    file.placed.set_panels(panels, std::move(names));
    file.placed.wavelength_A = wavelength_in(lines.defaults);
    for (const auto& named : lines.bad_regions) {
        with_context(printable(named.first),
                     [&] { add_bad_region(named.second, lines.panels, panels, module_rows, file.bad_regions); });
    }
    return file;
}

}  // namespace beambroker

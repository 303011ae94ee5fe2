#include <algorithm>
#include <map>

#include "broker/sources/curve_file.hpp"
#include "broker/sources/number_table.hpp"
#include "broker/sources/q_unit.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

/// In 1/Å, a q beyond this is no small angle, and may well be in 1/nm.
constexpr double greatest_unstated_q = 1.2;

enum class Role { q, qx, qy, intensity, error };
using Places = std::map<Role, size_t>;

std::optional<Role> role_of(const std::string& name) {
    static const std::map<std::string, Role> roles{{"q", Role::q},
                                                   {"s", Role::q},
                                                   {"qx", Role::qx},
                                                   {"qy", Role::qy},
                                                   {"i", Role::intensity},
                                                   {"iq", Role::intensity},
                                                   {"int", Role::intensity},
                                                   {"intensity", Role::intensity},
                                                   {"counts", Role::intensity},
                                                   {"e", Role::error},
                                                   {"err", Role::error},
                                                   {"error", Role::error},
                                                   {"errors", Role::error},
                                                   {"sig", Role::error},
                                                   {"sigma", Role::error},
                                                   {"sigi", Role::error},
                                                   {"sd", Role::error},
                                                   {"std", Role::error},
                                                   {"di", Role::error},
                                                   {"idev", Role::error},
                                                   {"ierr", Role::error},
                                                   {"uncertainty", Role::error}};
    std::vector<std::string> words(1);
    for (const char letter : lower_case(name)) {
        if (letter >= 'a' && letter <= 'z') {
            words.back() += letter;
        } else if (!words.back().empty()) {
            words.emplace_back();
        }
    }
    const auto role_at = [&](const std::string& word) {
        return roles.contains(word) ? std::optional{roles.at(word)} : std::nullopt;
    };
    const std::optional<Role> first = role_at(words.front());
    const std::string second = words.size() > 1 ? words[1] : "";
    if (first == Role::q && (second == "x" || second == "y")) return role_at('q' + second);
    if (role_at(second) == Role::error) return first == Role::intensity ? std::optional{Role::error} : std::nullopt;
    return first == Role::error && role_at(second) == Role::q ? std::nullopt : first;
}

/// The two lines with words that stand nearest above the rows, the nearest first: names, and perhaps their units.
std::vector<std::string_view> captions_of(const NumberTable& table) {
    const auto is_letter = [](unsigned char letter) { return std::isalpha(letter) != 0; };
    std::vector<std::string_view> captions;
    for (size_t i = table.heading.size(); i > 0 && captions.size() < 2; --i) {
        const std::string_view line = table.heading[i - 1];
        if (std::ranges::any_of(line, is_letter)) captions.push_back(line.substr(line.find_first_not_of("#%!/ \t")));
    }
    return captions;
}

/// Empty unless the line has a name for each column.
Places places_named_in(std::string_view caption, size_t columns) {
    std::string bare;
    int depth = 0;
    for (const char letter : caption) {
        if (letter == '(' || letter == '[') ++depth;
        if (depth == 0) bare += letter;
        if ((letter == ')' || letter == ']') && depth > 0) --depth;
    }
    std::vector<std::string> names = fields_of(bare);
    if (names.size() != columns && (names.size() < columns || bare.find_first_of(",;|") == std::string::npos))
        return {};
    names.resize(columns);
    const std::string first = replace_all(replace_all(lower_case(names.front()), "_", ""), " ", "");
    for (const char* angle : {"2th", "tth", "twoth", "2\u03B8", "angle"}) {
        if (first.starts_with(angle))
            fail("its first column is an angle, {}, but a curve needs q", printable(names.front()));
    }
    Places places;
    for (size_t i = 0; i < names.size(); ++i) {
        if (const std::optional<Role> role = role_of(names[i])) places.emplace(*role, i);
    }
    const bool has_axes = places.contains(Role::q) || (places.contains(Role::qx) && places.contains(Role::qy));
    if (!has_axes || !places.contains(Role::intensity)) return {};
    // An error by a name that is not known here stands after its intensity. So may the resolution.
    const size_t next = places.at(Role::intensity) + 1;
    if (next < names.size() && !role_of(names[next]) && lower_case(names[next]).find('q') == std::string::npos)
        places.emplace(Role::error, next);
    return places;
}

/// A curve's q runs one way, or does within each part that was merged into it. A pattern's qx or qy keeps turning back.
bool looks_oriented(const NumberTable& table) {
    if (table.columns.size() < 3) return false;
    const std::vector<double>& first = table.columns[0];
    size_t rises = 0, falls = 0, repeats = 0;
    for (size_t i = 1; i < first.size(); ++i) {
        rises += first[i] > first[i - 1] ? 1 : 0;
        falls += first[i] < first[i - 1] ? 1 : 0;
        repeats += first[i] == first[i - 1] || table.columns[1][i] == table.columns[1][i - 1] ? 1 : 0;
    }
    if (std::min(rises, falls) == 0 && 10 * (rises + falls) > 8 * (first.size() - 1)) return false;
    const auto mentions_qy = [](std::string_view line) { return lower_case(line).find("qy") != std::string::npos; };
    const auto negatives = std::ranges::count_if(first, [](double q) { return q < 0; });
    return 10 * negatives > std::ssize(first) || 2 * repeats > first.size() ||
           std::ranges::any_of(table.heading, mentions_qy);
}

Places places_in(const NumberTable& table, const CurveHints& hints) {
    Places places;
    for (const std::string_view caption : captions_of(table)) {
        if (places.empty()) places = places_named_in(caption, table.columns.size());
    }
    if (!places.empty()) {
        if (hints.oriented == false || !places.contains(Role::qx) || !places.contains(Role::qy)) {
            places.erase(Role::qy);
            if (!places.contains(Role::q)) fail("it is a pattern, not a curve");
            places[Role::qx] = places.at(Role::q);
        }
        return places;
    }
    const bool oriented = hints.oriented.value_or(looks_oriented(table));
    if (oriented && table.columns.size() < 3) fail("a pattern needs the columns qx, qy and I, but there are only two");
    const auto has_numbers = [&](size_t i) {
        return std::ranges::any_of(table.columns[i], [](double value) { return !std::isnan(value); });
    };
    size_t next = 0;
    for (const Role role : {Role::qx, Role::qy, Role::intensity, Role::error}) {
        while (role == Role::qx && next + 2 < table.columns.size() && !has_numbers(next)) ++next;
        if ((role != Role::qy || oriented) && next < table.columns.size()) places[role] = next++;
    }
    if (!places.contains(Role::intensity)) fail("it has no column of intensities");
    return places;
}

double q_unit_of(const NumberTable& table, const Curve& curve) {
    const std::vector<std::string_view> captions = captions_of(table);
    if (!captions.empty() && !places_named_in(captions.front(), table.columns.size()).empty()) {
        if (const std::optional<double> unit = q_unit_in(captions.front())) return *unit;
    }
    std::optional<double> named;
    for (const auto* lines : {&table.heading, &table.footing}) {
        for (const std::string_view line : *lines) {
            with_context(fmt::format("\"{}\"", printable(trim(line))), [&] {
                const std::optional<double> unit = q_unit_in(line);
                if (unit && named && unit != named)
                    fail("an earlier line names another unit of q; give it with --q-unit");
                if (unit) named = unit;
            });
        }
    }
    if (named) return *named;
    for (size_t i = 0; i < curve.size(); ++i) {
        if (curve.q(i) > greatest_unstated_q) {
            fail("it has a q of {:.4g}, which may be in 1/nm, and names no unit; give --q-unit 1/nm or 1/A",
                 curve.q(i));
        }
    }
    return 1;
}

}  // namespace

CurveFile parse_curve_table(std::string_view text, const CurveHints& hints) {
    const NumberTable table = NumberTable::parse(text);
    const Places places = places_in(table, hints);
    const auto column = [&](Role role) {
        return places.contains(role) ? table.columns[places.at(role)] : std::vector<double>{};
    };
    Curve curve{column(Role::qx), column(Role::qy), column(Role::intensity), column(Role::error)};
    const double unit = hints.q_unit_inv_A ? *hints.q_unit_inv_A : q_unit_of(table, curve);
    for (double& q : curve.qx) q *= unit;
    for (double& q : curve.qy) q *= unit;

    CurveFile file{.q_unit_inv_A = unit};
    constexpr std::string_view mark = "# normalisation: ";
    for (const std::string_view line : table.heading) {
        if (line.starts_with(mark)) file.recipe = line.substr(mark.size());
    }
    (curve.oriented() ? file.pattern : file.curve) = curve.only([&](size_t i) { return std::isfinite(curve.q(i)); });
    return file;
}

}  // namespace beambroker::saxs

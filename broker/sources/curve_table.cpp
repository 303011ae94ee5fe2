#include <algorithm>
#include <map>

#include "broker/sources/curve_file.hpp"
#include "broker/sources/number_table.hpp"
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

/// From the line above the rows, if that has a name for each column.
Places places_named_in(const NumberTable& table) {
    const auto has_words = [](std::string_view line) {
        return std::ranges::any_of(line, [](unsigned char letter) { return std::isalpha(letter) != 0; });
    };
    const auto last = std::find_if(table.heading.rbegin(), table.heading.rend(), has_words);
    if (last == table.heading.rend()) return {};
    std::string bare;
    int depth = 0;
    for (const char letter : last->substr(last->find_first_not_of("#%!/ \t"))) {
        if (letter == '(' || letter == '[') ++depth;
        if (depth == 0) bare += letter;
        if ((letter == ')' || letter == ']') && depth > 0) --depth;
    }
    const std::vector<std::string> names = fields_of(bare);
    Places places;
    for (size_t i = 0; i < names.size() && names.size() == table.columns.size(); ++i) {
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

/// A curve's q runs one way. A pattern's qx turns back with every row, or its qy does.
bool looks_oriented(const NumberTable& table) {
    if (table.columns.size() < 3) return false;
    const auto mentions_qy = [](std::string_view line) { return lower_case(line).find("qy") != std::string::npos; };
    const auto negatives = std::ranges::count_if(table.columns[0], [](double q) { return q < 0; });
    size_t repeats = 0;
    for (size_t i = 1; i < table.columns[0].size(); ++i) {
        repeats +=
            table.columns[0][i] == table.columns[0][i - 1] || table.columns[1][i] == table.columns[1][i - 1] ? 1 : 0;
    }
    const bool on_a_grid = table.columns.size() > 3 && 2 * repeats > table.columns[0].size();
    return negatives > 2 || on_a_grid || std::ranges::any_of(table.heading, mentions_qy);
}

Places places_in(const NumberTable& table, const CurveHints& hints) {
    Places places = places_named_in(table);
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
    for (size_t i = table.heading.size(); i > 0; --i) {
        if (const auto unit = with_context(fmt::format("line {}", i), [&] { return q_unit_in(table.heading[i - 1]); }))
            return *unit;
    }
    for (size_t i = 0; i < curve.size(); ++i) {
        if (curve.q(i) > greatest_unstated_q) {
            fail("it has a q of {:.4g}, which may be in 1/nm, and names no unit; give --q-unit 1/nm or 1/A",
                 curve.q(i));
        }
    }
    return 1;
}

}  // namespace

std::optional<double> q_unit_in(std::string_view words) {
    // What is left is such as "q(1/nm)" or "nm-1".
    std::string text = lower_case(words);
    for (const auto& [part, by] : {std::pair{"angstroms", "a"},
                                   {"angstroem", "a"},
                                   {"angstrom", "a"},
                                   {"ang", "a"},
                                   {"\\aa", "a"},
                                   {"\u00C5", "a"},
                                   {"\u00E5", "a"},
                                   {"\u212B", "a"},
                                   {"\xC5", "a"},
                                   {"\u207B\u00B9", "-1"},
                                   {"\u2212", "-"},
                                   {"**", ""},
                                   {"^", ""},
                                   {"{", ""},
                                   {"}", ""},
                                   {"$", ""},
                                   {"1 / ", "1/"},
                                   {"inverse ", "1/"},
                                   {"inv_", "1/"},
                                   {"inv ", "1/"},
                                   {"inv", "1/"},
                                   {"per_", "1/"}}) {
        for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at))
            text.replace(at, std::string_view{part}.size(), by);
    }
    const auto names = [&](const std::string& length) {
        const auto is_word = [&](size_t at) {
            return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
        };
        for (const std::string& form : {"1/" + length, length + "-1"}) {
            for (size_t at = text.find(form); at != std::string::npos; at = text.find(form, at + 1)) {
                if (!is_word(at - 1) && !is_word(at + form.size())) return true;
            }
        }
        return false;
    };
    if (names("nm") && names("a")) fail("it names both 1/nm and 1/A; give the unit of q with --q-unit");
    if (names("nm")) return 0.1;
    return names("a") ? std::optional{1.0} : std::nullopt;
}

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

    CurveFile file;
    constexpr std::string_view mark = "# normalisation: ";
    for (const std::string_view line : table.heading) {
        if (line.starts_with(mark)) file.recipe = line.substr(mark.size());
    }
    (curve.oriented() ? file.pattern : file.curve) = curve.only([&](size_t i) { return std::isfinite(curve.q(i)); });
    return file;
}

}  // namespace beambroker::saxs

#include "broker/sources/q_unit.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

void replace_each(std::string& text, std::initializer_list<std::string_view> parts, std::string_view by) {
    for (const std::string_view part : parts) text = replace_all(text, part, by);
}

/// With "aa" for an ångström that is spelt out, "~" for a power of −1, and "1/" for any other inverse.
std::string normalised(std::string_view words) {
    std::string text = lower_case(words);
    replace_each(text,
                 {"\u00C5ngstr\u00F6m", "\u00E5ngstr\u00F6m", "angstroms", "angstroem", "angstrom", "ang", "\\aa",
                  "\u00C5", "\u00E5", "\u212B", "\xC5"},
                 "aa");
    replace_each(text, {"nanometers", "nanometres", "nanometer", "nanometre"}, "nm");
    replace_each(text, {"\u2212"}, "-");
    replace_each(text, {"{", "}", "$"}, "");
    replace_each(text, {"\u207B\u00B9", "**-1", "^-1", "^(-1)"}, "~");
    replace_each(text, {"1 / ", "inverse ", "reciprocal ", "inv_", "inv ", "inv", "per_"}, "1/");
    return text;
}

bool has_word(const std::string& text, const std::string& word) {
    const auto is_letter = [&](size_t at) {
        return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
    };
    for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
        if ((!is_letter(at) || !is_letter(at - 1)) && !is_letter(at + word.size())) return true;
    }
    return false;
}

bool names(const std::string& text, const std::string& length) {
    // A bare "A-1" is as likely a well of a plate.
    const bool bare = has_word(text, length + "-1") && (length != "a" || trim(text).starts_with("a-1"));
    constexpr std::array after_q{"q_", "q/", "q*", "q(", "q (", "q[", "q [", "q in "};
    return bare || has_word(text, "q " + length + "-1") || has_word(text, "1/" + length) ||
           has_word(text, length + '~') || has_word(text, '(' + length + "-1") || has_word(text, '[' + length + "-1") ||
           std::ranges::any_of(after_q, [&](const char* start) { return has_word(text, start + length); });
}

}  // namespace

std::optional<double> q_unit_in(std::string_view words) {
    const std::string text = normalised(words);
    const bool angstroms = names(text, "a") || names(text, "aa");
    if (names(text, "nm") && angstroms) fail("it names both 1/nm and 1/A; give the unit of q with --q-unit");
    if (names(text, "nm")) return 0.1;
    return angstroms ? std::optional{1.0} : std::nullopt;
}

}  // namespace beambroker::saxs

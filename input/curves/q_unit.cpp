#include "input/curves/q_unit.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

void replace_each(std::string& text, std::initializer_list<std::string_view> parts, std::string_view by) {
    for (const std::string_view part : parts) text = replace_all(text, part, by);
}

struct InverseLength {
    std::string_view length;
    const char* name;
    double inv_A;
};

constexpr std::array<InverseLength, 8> inverse_lengths{{{"a", "1/A", 1},
                                                        {"aa", "1/A", 1},
                                                        {"pm", "1/pm", 100},
                                                        {"nm", "1/nm", 0.1},
                                                        {"um", "1/um", 1e-4},
                                                        {"mm", "1/mm", 1e-7},
                                                        {"cm", "1/cm", 1e-8},
                                                        {"m", "1/m", 1e-10}}};

/// With "aa" for an ångström that is spelt out, "~" for a power of −1, and "1/" for any other inverse.
std::string normalised(std::string_view words) {
    std::string text = lower_case(words);
    replace_each(text,
                 {"\u00C5ngstr\u00F6m", "\u00C5ngstrom", "angstr\u00F6m", "\u00E5ngstr\u00F6m", "angstroms",
                  "angstroem", "angstrom", "ang", "\\aa", "\u00C5", "\u00E5", "\u212B", "\xC5"},
                 "aa");
    replace_each(text, {"nanometers", "nanometres", "nanometer", "nanometre"}, "nm");
    replace_each(
        text,
        {"\u00B5m", "\u03BCm", "\xB5m", "microns", "micron", "micrometers", "micrometres", "micrometer", "micrometre"},
        "um");
    replace_each(text, {"meters", "metres", "meter", "metre"}, "m");
    replace_each(text, {"\u2212", "\u2013"}, "-");
    replace_each(text, {"{", "}", "$"}, "");
    replace_each(text, {"\u207B\u00B9", "**-1", "^-1", "^(-1)", "-\u00B9", "-\xB9", "\\+(-1)"}, "~");
    replace_each(text, {"1 / ", "inverse ", "reciprocal ", "inv_", "inv ", "inv. ", "inv", "per_", "per "}, "1/");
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
           has_word(text, "(/" + length) || has_word(text, "[/" + length) || has_word(text, "q /" + length) ||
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

std::optional<double> q_unit_named(std::string_view unit) {
    std::string text = normalised(unit);
    std::erase_if(text,
                  [](char letter) { return std::string_view{" \t_,*()[]"}.find(letter) != std::string_view::npos; });
    // "q/nm^-1" divides by the unit, and "q_nm" leaves the inverse to be understood.
    for (const auto& [length, name, inv_A] : inverse_lengths) {
        for (const char* before : {"", "/", "1/", "/1/"}) {
            for (const char* after : {"", "~", "-1"}) {
                const bool twice = std::string_view{before}.ends_with("1/") && *after != '\0';
                const bool bare = *before == '\0' && *after == '\0' && inv_A < 0.1;
                if (!twice && !bare && text == fmt::format("{}{}{}", before, length, after)) return inv_A;
            }
        }
    }
    return std::nullopt;
}

const char* name_of_q_unit(double unit_inv_A) {
    const auto* found = std::ranges::find(inverse_lengths, unit_inv_A, &InverseLength::inv_A);
    return found == inverse_lengths.end() ? "another unit" : found->name;
}

double intensity_scale(std::string_view unit) {
    constexpr double inv_cm_in_inv_A = 1e-8;
    return q_unit_named(unit).value_or(inv_cm_in_inv_A) / inv_cm_in_inv_A;
}

}  // namespace beambroker::saxs

#include "input/curves/column_titles.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/curves/q_unit.hpp"

namespace beambroker::saxs {
namespace {

using Titles = std::vector<ColumnTitle>;
using Words = std::vector<std::string>;

// Each list has a blank before and after every word.
constexpr std::string_view q_words = " q s x qs qexp sexp qvec qval qvalue qvalues qvector vector wavevector momentum ";
constexpr std::string_view intensity_words =
    " i y iq is int intens intensity intensities counts count cts cps iexp iobs imeas isub iabs signal ";
constexpr std::string_view error_words =
    " e err error errors errorbar sig sigma sigmas sigi sigmai sigiq sd std stdev stddev stderr dev deviation esd di "
    "dy "
    "idev ierr ierror isig isigma erri yerr unc uncert uncertainty uncertainties delta deltai \u03C3 \u03C3i \u03B4i "
    "\u0394i ";
constexpr std::string_view variance_words = " var variance ";
constexpr std::string_view unused_words =
    " fit fitted ifit yfit model imodel calc icalc ycalc calculated theory theor sim simulated reg ireg smoothed "
    "residual residuals resid res resolution dq dx dqx dqy dql dqw qdev qerr sigq sigmaq dsigq qmean meanq qbar qz "
    "shadow shadowfactor buffer ibuffer background bkg bg remark remarks comment comments note notes index idx no nr "
    "n npix point mask flag ";
constexpr std::string_view other_axis_words =
    " th tth theta twotheta ttheta \u03B8 angle deg degree degrees rad mrad chi phi azimuth r radius radial distance d "
    "spacing pixel pixels px channel time t energy wavelength lambda ";
/// They say nothing of the quantity.
constexpr std::string_view filler_words =
    " of in two scattering scattered scatt transfer exp expt experiment experimental obs observed meas measured mean "
    "avg average abs absolute norm normalised normalized corr corrected sub subtracted standard value values bar "
    "sample data total net raw smr dsm smeared desmeared mod poisson ";
/// By these, a line without titles is known for a sentence.
constexpr std::string_view prose_words =
    " a an at by for from in of on the to and with after before sample data curve run file saxs sans waxs buffer "
    "export exported report results table measurement vs versus against ";

bool is_among(std::string_view word, std::string_view list) {
    return list.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

bool any_among(const Words& words, std::string_view list) {
    return std::ranges::any_of(words, [&](const std::string& word) { return is_among(word, list); });
}

bool all_among(const Words& words, std::string_view list) {
    return std::ranges::all_of(words, [&](const std::string& word) { return is_among(word, list); });
}

bool is_title_letter(char letter) {
    return (letter >= 'a' && letter <= 'z') || static_cast<unsigned char>(letter) >= 0x80;
}

bool has_digit(std::string_view text) {
    return text.find_first_of("0123456789") != std::string_view::npos;
}

Words words_in(std::string_view text) {
    Words words(1);
    for (const char letter : lower_case(text)) {
        if (is_title_letter(letter)) {
            words.back() += letter;
        } else if (!words.back().empty()) {
            words.emplace_back();
        }
    }
    if (words.back().empty()) words.pop_back();
    return words;
}

bool is_title_word(std::string_view word) {
    return std::ranges::any_of(std::array{q_words, intensity_words, error_words, variance_words, unused_words,
                                          other_axis_words, filler_words, std::string_view{" qx qy "}},
                               [&](std::string_view list) { return is_among(word, list); });
}

Quantity quantity_named(const Words& words) {
    const auto has = [&](std::string_view list) { return any_among(words, list); };
    if (words == Words{"d", "i"}) return Quantity::error;
    const bool is_width_of_q = has(" dq dx qdev qerr sigq sigmaq dsigq resolution ") ||
                               (has(error_words) && has(" q ") && !has(intensity_words) && !has(" x y "));
    if (words == Words{"d", "q"} || (is_width_of_q && !has(" fwhm l w "))) return Quantity::resolution;
    if (has(unused_words) && !has(" sub subtracted corrected ")) return Quantity::unused;
    if (has(" qx qy ") || (has(" q ") && has(" x y "))) {
        if (has(error_words)) return Quantity::unused;
        return has(" qx x ") ? Quantity::qx : Quantity::qy;
    }
    if (has(error_words) || has(variance_words)) {
        if (has(" q x ") && !has(intensity_words)) return Quantity::unused;
        return has(variance_words) ? Quantity::variance : Quantity::error;
    }
    if (has(intensity_words)) return Quantity::intensity;
    if (has(other_axis_words)) return Quantity::other_axis;
    if (has(q_words)) return Quantity::q;
    return has(" exp expt experiment obs observed measured data sample mean average ") ? Quantity::intensity
                                                                                       : Quantity::unknown;
}

/// Whether it is a unit that an intensity or its error may have, or nothing.
bool is_intensity_unit(std::string_view unit) {
    constexpr std::string_view words =
        " a u au arb arbitrary unit units rel cm mm m um nm sr s sec per inv inverse counts count cts cps photons ph "
        "pixel px adu abs absolute e barn none g mg ml ";
    if (unit.find_first_of("%*") != std::string_view::npos && unit.find("**") == std::string_view::npos) return false;
    std::string plain{unit};
    std::erase_if(plain, [](unsigned char letter) { return letter >= 0x80; });  // powers, and the Greek for micro
    return all_among(words_in(plain), words);
}

/// Whether what follows the name of an intensity or an error only tells whose it is, as in "I_lysozyme".
bool is_label(std::string_view rest) {
    const std::string_view label = rest.substr(0, rest.find_first_of("(["));
    const auto changes_meaning = [](const std::string& word) {
        return is_among(word, " log ln lg sqrt squared q percent pct kratky porod guinier ") ||
               is_among(word, unused_words) || is_among(word, error_words) || is_among(word, variance_words);
    };
    return label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-. ") == std::string_view::npos &&
           std::ranges::none_of(words_in(label), changes_meaning) && is_intensity_unit(rest.substr(label.size()));
}

/// Between single blanks, a unit or a further word of the same title begins no new one.
bool continues_title(const std::string& title, const std::string& part) {
    const Words words = words_in(part);
    const Words before = words_in(title);
    if (words.empty() || part.find_first_of("([{/") == 0 || part.starts_with("1/")) return true;
    const bool closed = title.find_first_of("([") != std::string::npos;
    if (!is_title_word(words.front())) return q_unit_named(part) || is_intensity_unit(part);
    if (closed || before.empty()) return false;
    const std::string pair = before.back() + '-' + words.front();
    return is_among(before.back(), " of in two scattering standard ") || is_among(words.front(), " of in ") ||
           is_among(pair, " std-dev std-err std-error momentum-transfer theta-angle error-bar q-value q-vector ");
}

/// The ways in which a line may be meant, the plainest first.
std::vector<Words> partings_of(std::string_view line) {
    std::vector<Words> partings;
    for (const char* separator : {";", "|", "\t", ","}) {
        Words parts = parted_at(line, separator);
        while (!parts.empty() && parts.back().empty()) parts.pop_back();
        if (parts.size() < 2) continue;
        partings.push_back(parts);
        if (std::erase(parts, "") > 0) partings.push_back(parts);
    }
    Words wide = parted_at(replace_all(line, "  ", "\t"), "\t");
    std::erase(wide, "");
    Words joined;
    for (const std::string& part : parted_at(line, " \t")) {
        if (part.empty()) continue;
        if (joined.empty() || !continues_title(joined.back(), part)) {
            joined.push_back(part);
        } else {
            joined.back() += ' ' + part;
        }
    }
    if (partings.empty() || line.find_first_of(";|,") == std::string_view::npos)
        partings.insert(partings.end(), {wide, joined});
    return partings;
}

Titles titles_in(const Words& parts) {
    Titles titles(parts.size());
    std::ranges::transform(parts, titles.begin(), ColumnTitle::parse);
    return titles;
}

bool has_quantity(const Titles& titles, std::initializer_list<Quantity> any) {
    return std::ranges::find_first_of(titles, any, {}, &ColumnTitle::quantity) != titles.end();
}

/// The lines with words that stand nearest above the rows, the nearest first, without what only introduces them.
Words captions_of(const NumberTable& table) {
    constexpr size_t most = 4;
    Words captions;
    for (size_t i = table.heading.size(); i > 0 && captions.size() < most; --i) {
        std::string line = replace_all(table.heading[i - 1], "\u00A0", " ");
        line = replace_all(replace_all(line, "\uFF08", "("), "\uFF09", ")");  // of East Asian keyboards
        line = replace_all(replace_all(line, "|q|", "q"), "|Q|", "Q");
        if (line.starts_with("#L ")) line.erase(0, 3);  // SPEC's
        const size_t mark = line.find_first_of("#%!/");
        if (mark != std::string::npos && trim(line.substr(0, mark)).empty())
            line.erase(0, line.find_first_not_of("#%!/ \t"));
        const size_t lead = line.find_first_of(":|");
        if (lead != std::string::npos && lower_case(line.substr(0, lead)).find("columns") != std::string::npos)
            line.erase(0, lead + 1);
        constexpr std::string_view as_nist_has_it = "columns are ";
        if (const size_t at = lower_case(line).find(as_nist_has_it); at != std::string::npos)
            line = replace_all(line.substr(at + as_nist_has_it.size()), " - ", ";");
        if (!words_in(line).empty()) captions.push_back(std::move(line));
    }
    return captions;
}

/// R and pandas number the rows, in a column that has no title.
bool numbers_its_rows(const NumberTable& table) {
    const std::vector<double>& first = table.columns.front();
    return (first.front() == 0 || first.front() == 1) &&
           std::ranges::adjacent_find(first, [](double one, double next) { return next != one + 1; }) == first.end();
}

/// Whether it gives a value, as "Sample: x" and "Exposure time 1 s" do.
bool is_statement(const std::string& caption) {
    const auto is_number = [](const std::string& part) { return parse_number(part).has_value(); };
    return parted_at(caption, ":=").size() > 1 || std::ranges::any_of(parted_at(caption, " \t,;|"), is_number);
}

/// As "Intensity versus q" does, whatever the order of the columns.
bool compares_axes(const std::string& caption) {
    return any_among(words_in(caption), " vs versus against ");
}

/// As "Silver behenate calibration" is, and titles are not.
bool is_in_sentence_case(std::string_view caption) {
    const std::string_view line = trim(caption);
    const std::string_view rest = line.substr(std::min(line.find(' '), line.size()));
    return lower_case(line) != line && lower_case(rest) == rest &&
           line.find_first_of("\t,;|") == std::string_view::npos && line.find("  ") == std::string_view::npos;
}

/// Empty unless the line names an axis and an intensity.
Titles understood_in(const std::string& caption, const NumberTable& table) {
    using enum Quantity;
    const size_t columns = table.columns.size();
    if (parted_at(caption, ":=").size() > 1 || compares_axes(caption)) return {};
    Titles best;
    for (const Words& parts : partings_of(caption)) {
        Titles titles = titles_in(parts);
        if (!has_quantity(titles, {q, qx, other_axis}) || !has_quantity(titles, {intensity})) continue;
        if (titles.size() == columns) return titles;
        // Columns of text have titles too, and a title may be left out.
        const bool delimited = caption.find_first_of(",;|\t") != std::string::npos;
        if (!best.empty() || (has_quantity(titles, {unknown}) && !delimited)) continue;
        if (is_statement(caption) || (titles.size() < columns && titles.front().quantity == intensity)) continue;
        if (titles.size() < columns && numbers_its_rows(table)) titles.insert(titles.begin(), {"", unused});
        titles.resize(std::min(titles.size(), columns));
        best = std::move(titles);
    }
    return best;
}

/// Spreadsheets have the units in a row of their own.
void add_units(Titles& titles, const std::string& caption) {
    for (const Words& units : partings_of(caption)) {
        if (units.size() > titles.size() || (units.size() < 2 && titles.size() > 1)) continue;
        const bool are_units = std::ranges::any_of(units, [](const std::string& unit) {
            return q_unit_named(unit) || (!unit.empty() && !words_in(unit).empty() && is_intensity_unit(unit)) ||
                   is_among(lower_case(unit), " deg degree degrees rad mrad \u00B0 ");
        });
        if (!are_units) continue;
        for (size_t i = 0; i < units.size(); ++i) {
            if (!units[i].empty()) titles[i] = ColumnTitle::parse(fmt::format("{} [{}]", titles[i].text, units[i]));
        }
        return;
    }
}

/// Titles that name no axis and intensity, for a refusal to quote. Empty if the line is something else.
Titles misunderstood_in(const std::string& caption, size_t columns, bool is_nearest) {
    using enum Quantity;
    if (is_statement(caption)) return {};
    const bool prose = has_digit(caption) || is_in_sentence_case(caption) || any_among(words_in(caption), prose_words);
    for (const Words& parts : partings_of(caption)) {
        const Titles titles = titles_in(parts);
        if (titles.size() == 1 && titles.front().quantity == other_axis && is_nearest &&
            std::ranges::all_of(words_in(caption), is_title_word))
            return titles;
        if (titles.size() != columns) continue;
        if (std::ranges::all_of(parts,
                                [](const std::string& part) { return q_unit_named(part) || is_intensity_unit(part); }))
            continue;
        // Unknown words between single blanks are a sample's name sooner than titles.
        const bool set_apart =
            caption.find_first_of(",;|\t([") != std::string::npos || trim(caption).find("  ") != std::string_view::npos;
        const bool like_titles = set_apart || has_quantity(titles, {q, intensity, other_axis});
        if (has_quantity({titles.front()}, {q, qx}) || has_quantity(titles, {error}) ||
            (is_nearest && !prose && like_titles))
            return titles;
        if (std::ranges::all_of(words_in(parts.front()), is_title_word) && titles.front().quantity == other_axis)
            return titles;
    }
    return {};
}

/// As "X-axis: 2Theta (deg)" and "s = 2 sin(theta)/lambda" do.
bool defines_another_axis(const std::string& caption) {
    const Words sides = parted_at(caption, ":=");
    if (sides.size() != 2) return false;
    const Words key = words_in(sides[0]);
    const bool of_the_axis = !key.empty() && all_among(key, " x s axis xaxis abscissa unit units radial ");
    const bool has_pi =
        lower_case(sides[1]).find("pi") != std::string::npos || sides[1].find("\u03C0") != std::string::npos;
    return of_the_axis && !has_pi && any_among(words_in(sides[1]), " th tth theta twotheta \u03B8 angle deg degrees ");
}

/// From a line that has nothing else, or that introduces them as "Format: q I fit" does.
Titles plain_titles_in(const Words& captions, const NumberTable& table) {
    for (size_t i = 0; i < captions.size(); ++i) {
        Titles titles = understood_in(captions[i], table);
        if (titles.empty()) continue;
        if (i > 0) add_units(titles, captions[i - 1]);
        return titles;
    }
    for (const std::string& caption : captions) {
        const Words sides = parted_at(caption, ":=");
        const Titles titles = sides.size() == 2 ? understood_in(sides[1], table) : Titles{};
        if (titles.size() == table.columns.size() && !has_quantity(titles, {Quantity::unknown})) return titles;
    }
    return {};
}

}  // namespace

ColumnTitle ColumnTitle::parse(std::string_view text) {
    ColumnTitle title{std::string{trim(text)}};
    std::string rest = replace_all(lower_case(title.text), "s(q)", "i");
    for (const char* argument : {"(q)", "(s)", "(qx,qy)", "(qx, qy)", "|", "'", "<", ">"})
        rest = replace_all(rest, argument, " ");
    for (const char* intensity : {"(i)", "(i )", "dsigma/domega", "d\u03A3/d\u03A9", "d\u03C3/d\u03A9"})
        rest = replace_all(rest, intensity, " i ");
    // The name is the words that are known, and the unit is all after them.
    Words words;
    size_t end = 0;
    while (true) {
        const size_t from = rest.find_first_not_of(words.empty() ? " _-.2" : " _-.", end);
        if (from == std::string::npos) break;
        size_t to = from;
        while (to < rest.size() && is_title_letter(rest[to])) ++to;
        const std::string word = rest.substr(from, to - from);
        if (word.empty() || !is_title_word(word)) break;
        words.push_back(word);
        end = to;
    }
    title.unit = trim(rest.substr(end));
    title.quantity = trim(text) == "-" || title.text.empty() ? Quantity::unused : quantity_named(words);
    const bool is_axis =
        title.quantity == Quantity::q || title.quantity == Quantity::qx || title.quantity == Quantity::qy;
    if (is_axis && (title.unit.starts_with('^') || title.unit.starts_with('2') || title.unit.starts_with("**") ||
                    title.unit.starts_with("\u00B2")))
        title.quantity = Quantity::other_axis;
    if (title.quantity == Quantity::intensity || title.quantity == Quantity::error) {
        const bool relative = title.quantity == Quantity::error && title.unit.find("rel") != std::string::npos &&
                              title.unit.find("unit") == std::string::npos;
        const Words further = words_in(title.unit);
        if (relative || title.unit.starts_with('^') || !(is_intensity_unit(title.unit) || is_label(title.unit)))
            title.quantity = Quantity::unknown;
        if (!further.empty() && is_among(further.front(), unused_words)) title.quantity = Quantity::unused;
    }
    return title;
}

std::vector<ColumnTitle> titles_of(const NumberTable& table) {
    const Words captions = captions_of(table);
    Titles plain = plain_titles_in(captions, table);
    const bool names_q =
        std::ranges::any_of(plain, [](const ColumnTitle& title) { return lower_case(title.text).starts_with('q'); });
    if (const auto other = std::ranges::find_if(captions, defines_another_axis); other != captions.end() && !names_q)
        return {{std::string{trim(*other)}, Quantity::other_axis}};
    if (!plain.empty()) return plain;
    // Fit2D gives each axis a line.
    if (captions.size() > 1 && ColumnTitle::parse(captions[0]).quantity == Quantity::intensity &&
        partings_of(captions[0]).back().size() == 1 && table.columns.size() == 2) {
        return {ColumnTitle::parse(captions[1]), ColumnTitle::parse(captions[0])};
    }
    for (size_t i = 0; i < std::min<size_t>(captions.size(), 2); ++i) {
        if (Titles titles = misunderstood_in(captions[i], table.columns.size(), i == 0); !titles.empty()) return titles;
    }
    // Titles that cannot be parted still must not be overruled.
    for (const std::string& caption : captions) {
        if (compares_axes(caption) && any_among(words_in(caption), " th tth theta twotheta angle "))
            return {{caption, Quantity::other_axis}};
        const Titles titles = titles_in(partings_of(caption).back());
        if (titles.size() < 2 || is_statement(caption) || compares_axes(caption)) continue;
        if (has_quantity({titles.front()}, {Quantity::q, Quantity::other_axis}) &&
            has_quantity(titles, {Quantity::intensity}))
            fail("the titles \"{}\" cannot be matched to its {} columns; name those with --columns, such as q,I,error",
                 printable(trim(caption)), table.columns.size());
    }
    return {};
}

}  // namespace beambroker::saxs

#include <algorithm>

#include <pugixml.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/curves/curve_file.hpp"
#include "input/curves/number_table.hpp"
#include "input/curves/q_unit.hpp"

namespace beambroker::saxs {
namespace {

/// A title, keywords, eight whole numbers of which the first counts the points, and twice five real ones.
constexpr size_t pdh_heading_lines = 5;

/// Empty unless the line has just so many numbers.
std::vector<double> pdh_constants(std::string_view line, size_t count) {
    std::vector<double> numbers;
    for (const std::string& field : fields_of(line)) {
        const std::optional<double> number = parse_number(field);
        if (!number) return {};
        numbers.push_back(*number);
    }
    return numbers.size() == count ? numbers : std::vector<double>{};
}

/// It is 1/nm, unless the XML that follows the rows names another.
double pdh_q_unit(std::string_view xml) {
    pugi::xml_document document;
    document.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8);
    const pugi::xml_node column = document.child("fileinfo").find_child_by_attribute("column", "key", "X");
    const std::string written = column.find_child_by_attribute("value", "key", "unit").text().get();
    if (written.empty()) return 0.1;
    const std::optional<double> unit = q_unit_named(replace_all(written, "_", ""));  // as in n_m^-1
    if (!unit) fail(R"(the unit "{}" of its first column is not one of q)", printable(written));
    return *unit;
}

}  // namespace

std::optional<CurveFile> parse_pdh(std::string_view text, const CurveHints& hints) {
    const std::vector<std::string_view> lines = split_lines(text);
    if (lines.size() <= pdh_heading_lines) return std::nullopt;
    const std::vector<double> counts = pdh_constants(lines[2], 8);
    if (counts.empty() || pdh_constants(lines[3], 5).empty() || pdh_constants(lines[4], 5).empty()) return std::nullopt;

    const auto body = static_cast<size_t>(lines[pdh_heading_lines].data() - text.data());
    const size_t xml = std::min(text.find('<', body), text.size());
    // The empty lines keep the numbers of the others.
    const std::string rows = std::string(pdh_heading_lines, '\n').append(text.substr(body, xml - body));
    CurveFile file = parse_curve_table(
        rows, {hints.q_unit_inv_A ? *hints.q_unit_inv_A : pdh_q_unit(text.substr(xml)), false, hints.columns});
    if (static_cast<double>(file.curve.size()) < counts.front())
        fail("it is a PDH file that announces {} points, but has {}", counts.front(), file.curve.size());
    return file;
}

}  // namespace beambroker::saxs

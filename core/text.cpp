#include "core/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

#include <fmt/ranges.h>
#include <unicode/errorcode.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include "core/error.hpp"

namespace beambroker {
namespace {

/// `text` with a '?' for each character that `is_unwanted`, and for each byte that is not part of valid UTF-8.
std::string replace_characters(std::string_view text, const auto& is_unwanted) {
    std::string kept;
    kept.reserve(text.size());
    for (size_t start = 0, end = 0; start < text.size(); start = end) {
        UChar32 code = 0;
        U8_NEXT(text, end, text.size(), code);  // NOLINT(bugprone-inc-dec-in-conditions)
        if (code < 0 || is_unwanted(code))
            kept.append(code < 0 ? end - start : 1, '?');
        else
            kept += text.substr(start, end - start);
    }
    return kept;
}

/// Whether the character moves a cursor, breaks a line or turns its direction.
bool is_control_character(UChar32 code) {
    return u_isISOControl(code) || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.size(); ++j) {
            const size_t replace = diagonal + static_cast<size_t>(letter != b[j - 1]);
            diagonal = row[j];
            row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

std::string to_utf8(std::string_view bytes, const char* encoding) {
    icu::ErrorCode status;
    const icu::LocalUConverterPointer converter{ucnv_open(encoding, status)};
    ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, status);
    const icu::UnicodeString decoded{bytes.data(), static_cast<int32_t>(bytes.size()), converter.getAlias(), status};
    if (status.isFailure() || bytes.size() > INT32_MAX) fail("the file is not valid {}; save it as UTF-8", encoding);
    std::string text;
    return decoded.toUTF8String(text);
}

}  // namespace

std::string_view trim(std::string_view text) {
    const size_t first = text.find_first_not_of(" \t\r\n");
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::string lower_case(std::string_view text) {
    std::string lower{text};
    for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return lower;
}

std::string replace_all(std::string_view text, std::string_view part, std::string_view by) {
    std::string result;
    for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part)) {
        result.append(text.substr(0, at)).append(by);
        text.remove_prefix(at + part.size());
    }
    return result.append(text);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    return fmt::to_string(fmt::join(parts, separator));
}

std::vector<std::string_view> split_lines(std::string_view text) {
    std::vector<std::string_view> lines;
    while (!text.empty()) {
        const size_t end = std::min(text.find_first_of("\r\n"), text.size());
        lines.push_back(text.substr(0, end));
        text.remove_prefix(end);
        text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
    }
    return lines;
}

std::optional<double> parse_number(std::string_view text) {
    text = trim(text);
    if (text.starts_with('+')) text.remove_prefix(1);
    double value = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);  // NOLINT(*-stringview-data-usage)
    if (error != std::errc{} || stop != end || !std::isfinite(value)) return std::nullopt;
    return value;
}

std::string valid_utf8(std::string_view text) {
    return replace_characters(text, [](UChar32 code) { return code == 0; });
}

std::string printable(std::string_view text, size_t max_bytes) {
    const std::string shown = replace_characters(text.substr(0, max_bytes), is_control_character);
    return text.size() > max_bytes ? shown + "..." : shown;
}

std::string safe_name(std::string_view text) {
    std::string name{text.substr(0, 120)};
    std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
    return name.empty() ? "unnamed" : name;
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
    const std::string lower = lower_case(word.substr(0, 100));
    const auto distance = [&](const std::string& candidate) {
        // A key typed without its unit is nearest to the key with it, however long the unit.
        const std::string other = lower_case(candidate);
        return other.starts_with(lower + '_') ? 1 : edit_distance(lower, other);
    };
    const auto best = std::ranges::min_element(candidates, {}, distance);
    return best == candidates.end() ? std::string{} : *best;
}

std::string format_bytes(double bytes) {
    constexpr std::array units{"B", "kB", "MB", "GB", "TB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < units.size(); ++unit) bytes /= 1000;
    return fmt::format("{:.3g} {}", bytes, units.at(unit));
}

std::string decode_text(std::string_view bytes) {
    // Only three bytes are looked at, because UTF-7's mark is four of plain ASCII, with which a token may begin.
    const auto start_bytes = [&] { return static_cast<int32_t>(bytes.substr(0, 3).size()); };
    icu::ErrorCode status;
    int32_t mark_bytes = 0;
    // NOLINTNEXTLINE(*-stringview-data-usage)
    while (const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), start_bytes(), &mark_bytes, status)) {
        bytes.remove_prefix(mark_bytes);
        if (encoding != std::string_view{"UTF-8"}) return to_utf8(bytes, encoding);
    }
    return std::string{bytes};  // unchecked: some readers take stray bytes as Latin-1, and others refuse them
}

}  // namespace beambroker

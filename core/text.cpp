#include "core/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

#include <fmt/core.h>
#include <iconv.h>

#include "core/error.hpp"

namespace beambroker {
namespace {

/// The length of the UTF-8 character that starts `text`, or 0 if there is none.
size_t character_length(std::string_view text) {
    const auto lead = static_cast<uint8_t>(text[0]);
    if (lead < 0x80) return lead == 0 ? 0 : 1;
    if (lead < 0xC2 || lead > 0xF4) return 0;
    const size_t length = 2 + static_cast<size_t>(lead >= 0xE0) + static_cast<size_t>(lead >= 0xF0);
    if (text.size() < length) return 0;
    uint32_t code = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; ++i) {
        const auto next = static_cast<uint8_t>(text[i]);
        if ((next & 0xC0) != 0x80) return 0;
        code = code << 6 | (next & 0x3FU);
    }
    constexpr std::array<uint32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least.at(length) || code > 0x10FFFF || surrogate ? 0 : length;
}

/// The length of the first character of valid UTF-8 if it moves a cursor, breaks a line or turns its direction, or 0.
size_t control_length(std::string_view text) {
    const auto starts_within = [&](std::string_view first, std::string_view last) {
        const std::string_view start = text.substr(0, first.size());
        return start >= first && start <= last;
    };
    if (static_cast<uint8_t>(text[0]) < 0x20 || text[0] == 0x7F) return 1;
    if (starts_within("\xC2\x80", "\xC2\x9F")) return 2;
    // NOLINTNEXTLINE(misc-misleading-bidirectional): U+2028 to U+202E, and U+2066 to U+2069
    return starts_within("\xE2\x80\xA8", "\xE2\x80\xAE") || starts_within("\xE2\x81\xA6", "\xE2\x81\xA9") ? 3 : 0;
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

std::string from_utf16(std::string bytes) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<intptr_t>(converter) == -1) fail("the file is in UTF-16; save it as UTF-8");
    std::string text(2 * bytes.size(), '\0');
    char* in = bytes.data();
    char* out = text.data();
    size_t in_left = bytes.size();
    size_t out_left = text.size();
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    if (in_left != 0) fail("the file is not valid UTF-16; save it as UTF-8");
    text.resize(text.size() - out_left);
    return text;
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
    std::string joined;
    for (size_t i = 0; i < parts.size(); ++i) joined.append(i == 0 ? "" : separator).append(parts[i]);
    return joined;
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
    std::string valid;
    valid.reserve(text.size());
    while (!text.empty()) {
        const size_t length = character_length(text);
        valid += length == 0 ? "?" : text.substr(0, length);
        text.remove_prefix(std::max<size_t>(length, 1));
    }
    return valid;
}

std::string printable(std::string_view text, size_t max_bytes) {
    const std::string valid = valid_utf8(text.substr(0, max_bytes));
    std::string shown;
    for (std::string_view rest = valid; !rest.empty();) {
        const size_t control = control_length(rest);
        shown += control > 0 ? '?' : rest[0];
        rest.remove_prefix(std::max<size_t>(control, 1));
    }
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
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return from_utf16(std::string{bytes});
    while (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
    return std::string{bytes};
}

}  // namespace beambroker

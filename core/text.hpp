#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace beambroker {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string replace_all(std::string_view text, std::string_view part, std::string_view by);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// Lines ended by LF, CRLF or CR.
std::vector<std::string_view> split_lines(std::string_view text);

/// The finite number that all of `text` spells, in any locale.
std::optional<double> parse_number(std::string_view text);

/// `text` with each NUL, and each byte that is not part of valid UTF-8, replaced by '?'.
std::string valid_utf8(std::string_view text);

/// Valid UTF-8 without control characters, cut to about `max_bytes`.
std::string printable(std::string_view text, size_t max_bytes = 80);

/// Only letters, digits, '-' and '_', and never empty: safe as a file name and as an HDF5 name.
std::string safe_name(std::string_view text);

/// The candidate that the fewest edits turn `word` into.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

/// "4.97 MB"
std::string format_bytes(double bytes);

/// The UTF-8 text of a file as editors save it: with or without a byte-order mark, or in UTF-16.
std::string decode_text(std::string_view bytes);

}  // namespace beambroker

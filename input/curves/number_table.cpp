#include "input/curves/number_table.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

/// "1483.5" for "1,483.5", if `mark` stands between each three digits of the whole part.
std::optional<std::string> without_grouping(std::string_view field, std::string_view mark) {
    const size_t first = field.starts_with('-') || field.starts_with('+') ? 1 : 0;
    const auto digits_at = [&](size_t at) {
        return std::min(field.find_first_not_of("0123456789", at), field.size()) - at;
    };
    size_t end = first + digits_at(first);
    if (end == first || end > first + 3 || field[first] == '0' || !field.substr(end).starts_with(mark))
        return std::nullopt;
    while (field.substr(end).starts_with(mark)) {
        if (digits_at(end + mark.size()) != 3) return std::nullopt;
        end += mark.size() + 3;
    }
    if (field.find_first_of("eEdD", end) != std::string_view::npos) return std::nullopt;
    return replace_all(field, mark, "");
}

/// The comma or point of a field such as "1,483", which may be decimal or part the thousands; or else 0.
char doubtful_mark(std::string_view field) {
    if (field.size() < 5 || field.find_first_of(".,") != field.size() - 4) return 0;
    const std::string_view mark = field.substr(field.size() - 4, 1);
    return without_grouping(field, mark) ? mark.front() : '\0';
}

/// A doubtful mark is taken as decimal.
std::optional<double> number_of(std::string_view field) {
    constexpr std::array absent{"",        "nan",      "-nan",      "+nan",   "inf",     "-inf",
                                "+inf",    "infinity", "-infinity", "na",     "n/a",     "#n/a",
                                "null",    "none",     "-",         "--",     "#num!",   "#div/0!",
                                "#value!", "-1.#ind",  "1.#qnan",   "1.#inf", "-1.#inf", "-nan(ind)"};
    if (const std::optional<double> number = parse_number(field)) return number;
    std::string text = lower_case(field);
    if (std::ranges::count(absent, text) > 0) return std::nan("");
    for (const char* mark : {",", ".", "'", "\u2019", " ", "\u202F", "\u2009"}) {
        if (doubtful_mark(text) == 0) text = without_grouping(text, mark).value_or(text);
    }
    std::ranges::replace(text, ',', '.');
    std::ranges::replace(text, 'd', 'e');  // Fortran's
    return parse_number(text);
}

/// What a number shows of how its file writes them.
enum class Mark { none, decimal_point, decimal_comma, doubtful_point, doubtful_comma };

Mark mark_of(std::string_view field) {
    if (const char mark = doubtful_mark(field); mark != 0)
        return mark == '.' ? Mark::doubtful_point : Mark::doubtful_comma;
    const size_t last = field.find_last_of(".,");
    if (last == std::string_view::npos || field.find(field[last]) != last) return Mark::none;
    return field[last] == '.' ? Mark::decimal_point : Mark::decimal_comma;
}

struct Row {
    size_t line;
    std::vector<double> numbers;
    size_t fields;  // with the texts and empty ones that follow those
    std::vector<Mark> marks;
};

bool is_remark(std::string_view line) {
    return line.find_first_not_of(" \t,;|\"") == std::string_view::npos || line.starts_with('#') ||
           line.starts_with('%') || line.starts_with('!') || line.starts_with("//");
}

/// After three numbers, a text ends it.
std::optional<Row> row_in(std::span<const std::string_view> lines, size_t line) {
    constexpr size_t least_before_a_text = 3;
    const std::string_view text = lines[line];
    std::vector<std::string> fields = fields_of(text.substr(0, std::min(text.find(" # "), text.find("\t# "))));
    Row row{line, {}, fields.size()};
    while (fields.size() > least_before_a_text && fields.back().empty()) fields.pop_back();
    for (const std::string& field : fields) {
        const std::optional<double> number = number_of(field);
        if (!number) return row.numbers.size() >= least_before_a_text ? std::optional{row} : std::nullopt;
        row.numbers.push_back(*number);
        row.marks.push_back(mark_of(field));
    }
    return row;
}

/// Rows with only remarks between them.
std::vector<std::vector<Row>> runs_in(std::span<const std::string_view> lines) {
    std::vector<std::vector<Row>> runs(1);
    for (size_t i = 0; i < lines.size(); ++i) {
        if (is_remark(trim(lines[i]))) continue;
        if (std::optional<Row> row = row_in(lines, i)) {
            runs.back().push_back(std::move(*row));
        } else if (!runs.back().empty()) {
            runs.emplace_back();
        }
    }
    return runs;
}

[[noreturn]] void refuse_line(std::span<const std::string_view> lines, size_t line, const std::string& reason) {
    fail("line {}: \"{}\" {}", line + 1, printable(trim(lines[line])), reason);
}

/// A row that is spoilt must not pass for a title, and take the rows beyond it along.
void check_surroundings(std::span<const std::string_view> lines, const std::vector<std::vector<Row>>& runs,
                        std::span<const Row> rows, size_t width) {
    for (size_t i = 0; i < lines.size(); ++i) {
        if (i >= rows.front().line && i <= rows.back().line) continue;
        const bool beside = i + 1 == rows.front().line || i == rows.back().line + 1;
        if (!beside || is_remark(trim(lines[i])) || row_in(lines, i)) continue;
        const std::vector<std::string> fields = fields_of(lines[i]);
        const auto is_measured = [](const std::string& field) {
            return field.find_first_of(".,") != std::string::npos && number_of(field);
        };
        const auto measured = static_cast<size_t>(std::ranges::count_if(fields, is_measured));
        const bool begins_as_a_row = is_measured(fields.front()) && (fields.size() == width || i > rows.back().line);
        if (begins_as_a_row || (measured >= std::max<size_t>(width - 1, 2) && fields.size() <= width + 1)) {
            refuse_line(lines, i, "has something that is not a number");
        }
    }
    constexpr size_t most_rows_in_a_heading = 4;
    for (const std::vector<Row>& run : runs) {
        const auto alike = std::ranges::count_if(run, [&](const Row& row) { return row.numbers.size() == width; });
        if (run.empty() || run.back().line == rows.back().line) continue;
        const bool after = run.front().line > rows.back().line;
        if (static_cast<size_t>(alike) <= (after ? 1 : most_rows_in_a_heading)) continue;
        size_t line = (after ? rows.back() : run.back()).line + 1;
        while (is_remark(trim(lines[line]))) ++line;
        refuse_line(lines, line, "is not a row of numbers, but has rows on both sides; a file must hold one table");
    }
}

/// Among decimal points "1,483" is 1483, and so is "1.483" among decimal commas, if the rest of its column agrees.
void read_thousands(std::span<const std::string_view> lines, std::span<const Row> rows, NumberTable& table) {
    const auto has = [&](Mark mark) {
        return std::ranges::any_of(rows, [&](const Row& row) { return std::ranges::count(row.marks, mark) > 0; });
    };
    const bool points = has(Mark::decimal_point);
    const bool commas = has(Mark::decimal_comma);
    for (size_t column = 0; column < table.columns.size(); ++column) {
        std::vector<double>& values = table.columns[column];
        const auto is_foreign = [&](size_t i) {
            const Mark mark = column < rows[i].marks.size() ? rows[i].marks[column] : Mark::none;
            return (points && mark == Mark::doubtful_comma) || (commas && mark == Mark::doubtful_point);
        };
        for (size_t first = 0, end = 0; first < rows.size(); first = end + 1) {
            for (end = first; end < rows.size() && is_foreign(end);) ++end;
            if (end == first) continue;
            // A neighbour of the run must be nearer to the one reading than to the other.
            const auto speaks_against = [&](size_t neighbour, size_t own) {
                return neighbour < rows.size() && std::abs(values[neighbour]) < std::sqrt(1000) * std::abs(values[own]);
            };
            if ((points && commas) || speaks_against(first - 1, first) || speaks_against(end, end - 1)) {
                refuse_line(
                    lines, rows[first].line,
                    "has a number whose comma or point may be decimal or part the thousands; write all numbers alike");
            }
            for (size_t i = first; i < end; ++i) values[i] = std::round(1000 * values[i]);
        }
    }
}

}  // namespace

std::vector<std::string> parted_at(std::string_view line, std::string_view separators, Brackets brackets) {
    std::vector<std::string> parts(1);
    int depth = 0;
    bool quoted = false;
    for (const char letter : line) {
        if (brackets == Brackets::hold && (letter == '(' || letter == '[' || letter == '{')) ++depth;
        if ((letter == ')' || letter == ']' || letter == '}') && depth > 0) --depth;
        if (letter == '"') {
            quoted = !quoted;
        } else if (depth == 0 && !quoted && separators.find(letter) != std::string_view::npos) {
            parts.emplace_back();
        } else {
            parts.back() += letter;
        }
    }
    for (std::string& part : parts) part = std::string{trim(part)};
    return parts;
}

std::vector<std::string> fields_of(std::string_view line) {
    const std::string text = replace_all(replace_all(line, "\u2212", "-"), "\u00A0", " ");
    if (text.find_first_of(";|") != std::string::npos) return parted_at(text, ";|", Brackets::ignore);
    std::vector<std::string> words = parted_at(text, " \t", Brackets::ignore);
    std::erase(words, "");
    const auto is_one_field = [](const std::string& word) {
        const auto commas = std::ranges::count(word, ',');
        return commas == 0 || without_grouping(word, ",") || without_grouping(word, ".") ||
               (commas == 1 && !word.ends_with(',') && !word.starts_with(',') && word.find('.') == std::string::npos);
    };
    if (words.size() > 1 && std::ranges::all_of(words, is_one_field)) {
        // Between two tabs a spreadsheet has an empty cell.
        const std::vector<std::string> cells = parted_at(text, "\t", Brackets::ignore);
        const bool only_tabs =
            cells.size() > words.size() && text.find(' ') == std::string::npos && !cells.front().empty();
        return only_tabs ? cells : words;
    }
    return parted_at(text, ",", Brackets::ignore);
}

NumberTable NumberTable::parse(std::string_view text) {
    const std::vector<std::string_view> lines = split_lines(text);
    const std::vector<std::vector<Row>> runs = runs_in(lines);
    std::span<const Row> rows = std::ranges::max_element(runs, {}, &std::vector<Row>::size)[0];
    std::map<size_t, size_t> widths;
    for (const Row& row : rows) ++widths[row.numbers.size()];
    const size_t width =
        rows.empty() ? 0 : std::ranges::max_element(widths, {}, [](const auto& entry) { return entry.second; })->first;
    if (width < 2) fail("it has no rows of two or more numbers");
    // Some formats give the number of rows, or other whole numbers, just above them.
    const auto is_whole = [](double number) { return number == std::floor(number); };
    while (rows.front().numbers.size() != width &&
           (rows.front().numbers.size() == 1 || std::ranges::all_of(rows.front().numbers, is_whole))) {
        rows = rows.subspan(1);
    }
    check_surroundings(lines, runs, rows, width);

    const std::span above = std::span{lines}.first(rows.front().line);
    const std::span below = std::span{lines}.subspan(rows.back().line + 1);
    NumberTable table{
        std::vector<std::vector<double>>(width), {above.begin(), above.end()}, {below.begin(), below.end()}};
    for (const Row& row : rows) {
        if (row.numbers.size() > width || row.fields < width) {
            refuse_line(lines, row.line,
                        fmt::format("has {} fields, but the other rows {}", row.numbers.size(), width));
        }
        for (size_t i = 0; i < width; ++i)
            table.columns[i].push_back(i < row.numbers.size() ? row.numbers[i] : std::nan(""));
    }
    read_thousands(lines, rows, table);
    return table;
}

}  // namespace beambroker

#include "config/spline_file.hpp"

#include <algorithm>
#include <span>

#include "core/error.hpp"
#include "core/series.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

/// The numbers under a title, up to the next empty line. Fortran wrote them, so only a sign may part two of them.
std::vector<double> numbers_under(const std::vector<std::string_view>& lines, std::string_view title) {
    auto line =
        std::ranges::find(lines, lower_case(title), [](std::string_view text) { return lower_case(trim(text)); });
    if (line == lines.end()) fail("it has no line \"{}\"", title);
    std::vector<double> numbers;
    for (++line; line != lines.end() && !trim(*line).empty(); ++line) {
        for (std::string_view rest = trim(*line); !rest.empty();) {
            size_t end = rest.find_first_of(" \t-", 1);
            if (end != std::string_view::npos && rest[end] == '-' && (rest[end - 1] == 'E' || rest[end - 1] == 'e'))
                end = rest.find_first_of(" \t-", end + 1);
            const std::string_view word = rest.substr(0, end);
            const std::optional<double> number = parse_number(word);
            if (!number) fail("under {}, \"{}\" is not a number", title, printable(word));
            numbers.push_back(*number);
            rest = trim(rest.substr(word.size()));
        }
    }
    if (numbers.size() < 3) fail("there are too few numbers under {}", title);
    return numbers;
}

Spline spline_under(const std::vector<std::string_view>& lines, const char* title) {
    const std::vector<double> numbers = numbers_under(lines, title);
    const auto rest = std::span{numbers}.subspan(2);
    if (numbers[0] < 0 || numbers[1] < 0 || numbers[0] + numbers[1] > static_cast<double>(rest.size()))
        fail("{} is cut off", title);
    const auto knots_y = rest.begin() + static_cast<std::ptrdiff_t>(numbers[0]);
    const auto coefficients = knots_y + static_cast<std::ptrdiff_t>(numbers[1]);
    Spline spline{{rest.begin(), knots_y}, {knots_y, coefficients}, {coefficients, rest.end()}};
    with_context(title, [&] { spline.check(); });
    return spline;
}

}  // namespace

SplineFile parse_spline_file(std::string_view text) {
    const std::vector<std::string_view> lines = split_lines(text);
    const std::vector<double> region = numbers_under(lines, "VALID REGION");
    const std::vector<double> sizes_um = numbers_under(lines, "GRID SPACING, X-PIXEL SIZE, Y-PIXEL SIZE");
    const auto side = [&](size_t axis) {
        const double pixels = region.size() == 4 ? region[axis + 2] - region[axis] : 0;
        if (!(pixels >= 1 && pixels <= max_image_side)) fail("its VALID REGION is not a detector's");
        return static_cast<uint32_t>(pixels);
    };
    return {{spline_under(lines, "X-DISTORTION"), spline_under(lines, "Y-DISTORTION")},
            side(0),
            side(1),
            1e-6 * sizes_um[1],
            1e-6 * sizes_um[2]};
}

}  // namespace beambroker

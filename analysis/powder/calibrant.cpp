#include "analysis/powder/calibrant.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace beambroker::powder {
namespace {

constexpr size_t most_rings = 300;

std::vector<double> distinct(std::vector<double> spacings_A) {
    std::ranges::sort(spacings_A, std::greater{});
    spacings_A.erase(
        std::ranges::unique(spacings_A, [](double one, double next) { return next > one * (1 - 1e-7); }).begin(),
        spacings_A.end());
    spacings_A.resize(std::min(spacings_A.size(), most_rings));
    return spacings_A;
}

/// `spacing_A(h, k, l)` is 0 for an absent reflection.
template <class Spacing>
std::vector<double> spacings_of(int most_index, const Spacing& spacing_A) {
    std::vector<double> all;
    for (int h = 0; h <= most_index; ++h) {
        for (int k = 0; k <= h; ++k) {
            for (int l = -3 * most_index; l <= 3 * most_index; ++l) {
                if (const double d_A = h == 0 && l == 0 ? 0 : spacing_A(h, k, l); d_A > 0) all.push_back(d_A);
            }
        }
    }
    return distinct(std::move(all));
}

enum class Cubic { primitive, face_centred, diamond };

std::vector<double> cubic(double a_A, Cubic kind) {
    return spacings_of(kind == Cubic::primitive ? 19 : 32, [&](int h, int k, int l) {
        const bool unmixed = (h + k) % 2 == 0 && (h + l) % 2 == 0;
        const bool allowed = kind == Cubic::primitive ||
                             (unmixed && (kind == Cubic::face_centred || h % 2 != 0 || (h + k + l) % 4 == 0));
        return allowed ? a_A / std::sqrt(h * h + k * k + l * l) : 0;
    });
}

/// R-3c, on hexagonal axes.
std::vector<double> corundum(double a_A, double c_A) {
    return spacings_of(14, [&](int h, int k, int l) {
        const bool allowed = (k - h + l) % 3 == 0 && (k != 0 || l % 2 == 0);
        return allowed ? 1 / std::sqrt(4 * (h * h + h * k + k * k) / (3 * a_A * a_A) + l * l / (c_A * c_A)) : 0;
    });
}

std::vector<double> layers(double period_A) {
    std::vector<double> orders(50);
    for (double order = 0; double& d_A : orders) d_A = period_A / ++order;
    return orders;
}

}  // namespace

Calibrant Calibrant::parse(std::string_view text) {
    std::vector<double> spacings_A;
    for (size_t number = 0; const std::string_view whole : split_lines(text)) {
        ++number;
        const std::string_view line = trim(whole.substr(0, whole.find('#')));
        if (line.empty()) continue;
        const std::string_view first = line.substr(0, line.find_first_of(" \t;"));
        const std::optional<double> d_A = parse_number(first);
        if (!(d_A >= 0.01 && d_A <= 1e5))
            fail("line {}: \"{}\" is not a spacing in A, such as 3.1356; a remark begins with #", number,
                 printable(first));
        spacings_A.push_back(d_A.value());
    }
    Calibrant calibrant{"", distinct(std::move(spacings_A))};
    if (calibrant.spacings_A.size() < 3) fail("it has fewer than three spacings, with one on each line");
    return calibrant;
}

// The cells are those of NIST's standards 660c, 674b, 640e and 676a.
Calibrant Calibrant::named(const std::string& name) {
    std::string plain = lower_case(name);
    for (const auto& [part, by] : {std::pair{"₂", "2"}, {"₃", "3"}, {"₆", "6"}, {" ", ""}, {"_", ""}, {"-", ""}})
        plain = replace_all(plain, part, by);
    const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
        return std::ranges::count(names, plain) > 0;
    };
    if (is_one_of({"lab6"})) return {"LaB6", cubic(4.156826, Cubic::primitive), false};
    if (is_one_of({"ceo2", "ceria"})) return {"CeO2", cubic(5.411651, Cubic::face_centred), false};
    if (is_one_of({"si", "silicon"})) return {"Si", cubic(5.431179, Cubic::diamond), false};
    if (is_one_of({"al2o3", "alphaal2o3", "alumina", "corundum"})) return {"Al2O3", corundum(4.759355, 12.99231), true};
    if (is_one_of({"agbh", "agbe", "agbeh", "silverbehenate"})) return {"AgBh", layers(58.38), false};
    if (!name_taken(name))
        fail("the calibrant \"{}\" is not a file, nor one of LaB6, CeO2, Si, Al2O3 and AgBh", printable(name, 200));
    const std::string text = read_text_file(name);
    Calibrant own = with_context(name, [&] { return parse(text); });
    own.name = printable(Path{name}.filename().string());
    return own;
}

}  // namespace beambroker::powder

#include "app/scattering/fit_plot.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include <fmt/core.h>

#include "core/text.hpp"

namespace beambroker::saxs {
namespace {

constexpr int width = 900;

std::string escaped(const std::string& text) {
    return replace_all(replace_all(printable(text, 200), "&", "&amp;"), "<", "&lt;");
}

std::string label(double x, double y, const char* anchor, const std::string& text) {
    return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)"
                       "\n",
                       x, y, anchor, escaped(text));
}

/// Takes values to places on the page.
struct Scale {
    double least;
    double greatest;
    double from;
    double to;
    bool logarithmic;

    /// On a logarithmic one, only values above 0 count.
    static Scale over(std::span<const double> values, double from, double to, bool logarithmic) {
        Scale scale{1e300, -1e300, from, to, logarithmic};
        for (const double value : values) {
            if (logarithmic && value <= 0) continue;
            scale.least = std::min(scale.least, value);
            scale.greatest = std::max(scale.greatest, value);
        }
        if (!(scale.least < scale.greatest)) return {0.1, 10, from, to, logarithmic};
        if (logarithmic) scale.least = std::max(scale.least, 1e-12 * scale.greatest);
        return scale;
    }

    double operator()(double value) const {
        value = std::clamp(value, least, greatest);
        const double share =
            logarithmic ? std::log(value / least) / std::log(greatest / least) : (value - least) / (greatest - least);
        return std::lerp(from, to, share);
    }

    std::vector<double> ticks() const {
        std::vector<double> all;
        if (logarithmic) {
            const bool few = greatest / least < 200;
            for (auto power = std::lround(std::log10(least)) - 1; std::pow(10, power) <= greatest; ++power) {
                for (const double factor : {1, 2, 5}) {
                    if (few || factor == 1) all.push_back(factor * std::pow(10, power));
                }
            }
        } else {
            double step = std::pow(10, std::floor(std::log10((greatest - least) / 2)));
            step *= greatest - least > 12 * step ? 5 : greatest - least > 5 * step ? 2 : 1;
            for (int i = 0; i < 20; ++i) all.push_back((std::floor(least / step) + i) * step + 0.0);
        }
        std::erase_if(all, [&](double tick) { return tick < least || tick > greatest; });
        return all;
    }
};

std::string frame_of(const Scale& x, const Scale& y, const std::string& x_title, const std::string& y_title) {
    std::string text = fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="none" stroke="#444"/>)"
                                   "\n",
                                   x.from, y.to, x.to - x.from, y.from - y.to);
    for (const double tick : x.ticks()) {
        text += fmt::format(R"(<path d="M{:.1f} {}v5" stroke="#444"/>)", x(tick), y.from);
        if (!x_title.empty()) text += label(x(tick), y.from + 19, "middle", fmt::format("{:.3g}", tick));
    }
    if (!x_title.empty()) text += label((x.from + x.to) / 2, y.from + 40, "middle", x_title);
    if (y_title.empty()) return text;
    for (const double tick : y.ticks()) {
        text += fmt::format(R"(<path d="M{} {:.1f}h-5" stroke="#444"/>)", x.from, y(tick)) +
                label(x.from - 8, y(tick) + 4, "end", fmt::format("{:.3g}", tick));
    }
    return text + fmt::format(R"svg(<g transform="rotate(-90)">{}</g>)svg"
                              "\n",
                              label(-(y.from + y.to) / 2, x.from - 58, "middle", y_title));
}

std::vector<double> residuals_of(const Curve& data, std::span<const double> fitted) {
    std::vector<double> residuals(fitted.size());
    for (size_t i = 0; i < fitted.size(); ++i) residuals[i] = (data.intensity[i] - fitted[i]) / data.error[i];
    return residuals;
}

std::string plot_curve(const Curve& data, std::span<const double> fitted) {
    const Scale x = Scale::over(data.qx, 85, width - 25, true);
    std::vector<double> shown{fitted.begin(), fitted.end()};
    std::erase_if(shown, [&](double value) { return value < 1e-7 * std::ranges::max(fitted); });
    for (size_t i = 0; i < data.size(); ++i)
        shown.insert(shown.end(), {std::max(data.intensity[i], data.error[i] / 3), 1.2 * data.intensity[i]});
    const Scale y = Scale::over(shown, 420, 60, true);
    const std::vector<double> residuals = residuals_of(data, fitted);
    double reach = 3;
    for (const double residual : residuals) reach = std::max(reach, 1.05 * std::abs(residual));
    const Scale below{-reach, reach, 580, 440, false};

    std::vector<size_t> order(data.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return data.qx[i]; });
    std::string bars, dots, line, misses;
    for (const size_t i : order) {
        const double at = x(data.qx[i]);
        bars += fmt::format("M{:.1f} {:.1f}V{:.1f}", at, y(data.intensity[i] - data.error[i]),
                            y(data.intensity[i] + data.error[i]));
        if (data.intensity[i] > 0) dots += fmt::format("M{:.1f} {:.1f}h0", at, y(data.intensity[i]));
        if (fitted.empty()) continue;
        line += fmt::format("{:.1f},{:.1f} ", at, y(fitted[i]));
        misses += fmt::format("M{:.1f} {:.1f}h0", at, below(residuals[i]));
    }
    constexpr const char* as_dots = R"(stroke="#1f6fb4" stroke-width="3.5" stroke-linecap="round")";
    return fmt::format(R"(<path d="{}" stroke="#b5d0e8"/>
<path id="data" d="{}" {}/>
<polyline id="fit" points="{}" fill="none" stroke="#d1420a" stroke-width="2"/>
<path d="M{} {}H{}" stroke="#d1420a"/>
<path id="residuals" d="{}" {}/>
)",
                       bars, dots, as_dots, line, x.from, below(0), x.to, misses, as_dots) +
           frame_of(x, y, "", "intensity") + frame_of(x, below, "q (1/Å)", "(data − fit) / error");
}

/// Between colours that are evenly spaced from 0 to 1.
std::string colour_at(double share, const std::array<std::array<double, 3>, 3>& stops) {
    const size_t first = share < 0.5 ? 0 : 1;
    std::string text = "#";
    for (size_t i = 0; i < 3; ++i) {
        text += fmt::format("{:02x}", std::lround(std::lerp(stops.at(first)[i], stops.at(first + 1)[i],
                                                            2 * share - static_cast<double>(first))));
    }
    return text;
}

/// The points are averaged in squares, which bounds the file's size and suits any layout of them.
std::string plot_pattern(const Curve& data, std::span<const double> fitted) {
    constexpr double side = 250;
    const double cells = std::clamp(std::round(0.7 * std::sqrt(data.size())), 4.0, 100.0);
    const std::vector<double> residuals = residuals_of(data, fitted);
    const std::array<std::span<const double>, 3> panels{data.intensity, fitted, residuals};
    Scale levels = Scale::over(data.intensity, 0, 1, true);
    levels.least = std::max(levels.least, 1e-4 * levels.greatest);
    const Scale misses{-4, 4, 0, 1, false};
    std::vector<double> places = data.qx;
    places.insert(places.end(), data.qy.begin(), data.qy.end());

    std::string text;
    for (size_t panel = 0; panel < (fitted.empty() ? 1 : panels.size()); ++panel) {
        const double left = 85 + 272.0 * static_cast<double>(panel);
        const Scale x = Scale::over(places, left, left + side, false);
        const Scale y = Scale::over(places, 85 + side, 85, false);
        const auto cell_of = [&](double offset) { return std::min(std::floor(offset / side * cells), cells - 1); };
        std::map<std::pair<double, double>, std::pair<double, double>> sums;
        for (size_t i = 0; i < data.size(); ++i) {
            auto& [sum, count] = sums[{cell_of(x(data.qx[i]) - left), cell_of(y(data.qy[i]) - y.to)}];
            sum += panels.at(panel)[i];
            count += 1;
        }
        text += fmt::format(R"(<g id="{}" shape-rendering="crispEdges">)",
                            std::array{"data", "fit", "residuals"}.at(panel));
        for (const auto& [cell, total] : sums) {
            const std::string colour = panel < 2 ? colour_at(levels(total.first / total.second),
                                                             {{{40, 10, 85}, {35, 145, 140}, {250, 230, 40}}})
                                                 : colour_at(misses(total.first / std::sqrt(total.second)),
                                                             {{{30, 100, 175}, {245, 245, 245}, {180, 25, 40}}});
            text +=
                fmt::format(R"(<rect x="{0:.2f}" y="{1:.2f}" width="{2:.2f}" height="{2:.2f}" fill="{3}"/>)",
                            left + cell.first * side / cells, y.to + cell.second * side / cells, side / cells, colour);
        }
        const std::array<std::string, 3> titles{
            fmt::format("data, log from {:.2g} to {:.2g}", levels.least, levels.greatest), "fit",
            "residuals, −4σ (blue) to 4σ (red)"};
        text += "</g>\n" + frame_of(x, y, "qx (1/Å)", panel == 0 ? "qy (1/Å)" : "") +
                label(left + side / 2, 76, "middle", titles.at(panel));
    }
    return text;
}

}  // namespace

std::string plot_of(const Curve& data, std::span<const double> fitted, const Fit& fit, const std::string& name) {
    std::string outcome = fmt::format("no fit: {}", explain(fit.status));
    if (const std::optional<Solution>& best = fit.best) {
        const auto [polar, equatorial] = best->model.outline();
        const std::string sizes = best->model.kind->is_ellipsoid()
                                      ? fmt::format("polar radius {:.4g} Å, equatorial {:.4g} Å", polar, equatorial)
                                      : best->sizes_in_words();
        outcome = fmt::format("{}: {}, reduced χ² {:.4g}", best->model.kind->name, sizes, best->reduced_chi2);
    }
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
{2}{3}{4}</svg>
)",
        width, data.oriented() ? 390 : 635, label(85, 24, "start", name), label(85, 44, "start", outcome),
        data.oriented() ? plot_pattern(data, fitted) : plot_curve(data, fitted));
}

}  // namespace beambroker::saxs

#include "core/detector.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/series.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

void check_panel(const Panel& panel) {
    const PixelWindow& window = panel.window;
    if (window.width == 0 || window.height == 0) fail("it has no pixels");
    check_image_size(uint64_t{window.x} + window.width, uint64_t{window.y} + window.height);
    const double fast_m = length(panel.fast_m);
    const double slow_m = length(panel.slow_m);
    if (!(std::min(fast_m, slow_m) > 1e-9 && std::max(fast_m, slow_m) < 0.01))
        fail("its pixels measure {:g} x {:g} m, which must be in another unit", fast_m, slow_m);
    if (!(length(cross(panel.fast_m, panel.slow_m)) > 0.1 * fast_m * slow_m))
        fail("its rows and its columns run in nearly the same direction");
    if (!(length(panel.origin_m) < 1e4)) fail("it lies {:g} m from the sample", length(panel.origin_m));
}

/// Adds each column's or row's strip to the table, and gives how many strips there are.
uint32_t add_strips(const std::set<uint32_t>& edges, std::vector<uint16_t>& table) {
    const size_t first = table.size();
    uint16_t strip = 0;
    for (const uint32_t edge : edges) {
        if (edge > 0) table.resize(first + edge, strip++);
    }
    return strip;
}

}  // namespace

Detector::Detector(std::vector<Panel> panels, std::vector<std::string> names) {
    if (panels.empty()) return;
    if (panels.size() > most_panels) fail("there are {} panels, and {} is the most", panels.size(), most_panels);
    if (names.size() != panels.size()) fail("{} panels have {} names", panels.size(), names.size());
    std::set<uint32_t> across;
    std::set<uint32_t> down;
    for (size_t i = 0; const Panel& panel : panels) {
        with_context("the panel " + printable(names[i++]), [&] { check_panel(panel); });
        across.insert({panel.window.x, panel.window.right()});
        down.insert({panel.window.y, panel.window.bottom()});
    }
    const uint32_t width = *across.rbegin();
    const uint32_t height = *down.rbegin();
    check_image_size(width, height);
    std::vector<uint16_t> table;
    const uint32_t columns = add_strips(across, table);
    const uint32_t rows = add_strips(down, table);
    table.resize(table.size() + size_t{columns} * rows, PanelMap::no_panel);
    for (size_t i = 0; i < panels.size(); ++i) {
        const PixelWindow& window = panels[i].window;
        for (size_t row = table[width + window.y]; row <= table[width + window.bottom() - 1]; ++row) {
            for (size_t column = table[window.x]; column <= table[window.right() - 1]; ++column) {
                uint16_t& owner = table[width + height + row * columns + column];
                if (owner != PanelMap::no_panel) {
                    fail("the windows of the panels {} and {} overlap", printable(names[owner]), printable(names[i]));
                }
                owner = static_cast<uint16_t>(i);
            }
        }
    }
    const auto parts = std::make_shared<Parts>(Parts{std::move(panels), std::move(names), std::move(table)});
    parts->map = {parts->panels.data(), parts->table.data(), width, height, columns};
    parts_ = parts;
}

const Panel* Detector::at(double x_px, double y_px) const {
    if (!parts_) return nullptr;
    const PanelMap& all = parts_->map;
    if (!(x_px >= 0 && y_px >= 0 && x_px <= all.width && y_px <= all.height)) return nullptr;
    const Panel* const own = all.at(static_cast<uint32_t>(x_px), static_cast<uint32_t>(y_px));
    if (own != nullptr) return own;
    const auto before = [](double at_px) { return static_cast<uint32_t>(std::max(std::ceil(at_px) - 1, 0.0)); };
    return all.at(before(x_px), before(y_px));
}

bool Detector::operator==(const Detector& other) const {
    return parts_ == other.parts_ ||
           (parts_ && other.parts_ && parts_->panels == other.parts_->panels && parts_->names == other.parts_->names);
}

}  // namespace beambroker

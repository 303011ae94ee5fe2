#include "input/goniometer.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker {
namespace {

bool is_tilt(const std::string& name) {
    return name == "chi" || name == "kappa";
}

int place_in_stack(const GoniometerAxis& axis) {
    if (axis.name == "omega") return 0;
    return axis.name == "phi" ? 2 : 1;
}

}  // namespace

GoniometerAxis usual_axis(const std::string& name) {
    GoniometerAxis axis{name};
    if (is_tilt(name)) axis.direction = {0, 0, 1};
    return axis;
}

void mount_as_usual(std::vector<GoniometerAxis>& axes, std::vector<std::string>& warnings) {
    std::ranges::stable_sort(axes, {}, place_in_stack);
    // An axis that stands still between the scanned one and the sample only turns the crystal, which indexing finds.
    bool scanned_further_in = false;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
        const bool matters = axis->increment_deg != 0 || (scanned_further_in && axis->start_deg != 0);
        if (matters && is_tilt(axis->name)) {
            warnings.push_back(
                fmt::format("the direction of {} is not stated; it is recorded along the beam", axis->name));
        }
        scanned_further_in = scanned_further_in || axis->increment_deg != 0;
    }
}

void add_axis(std::vector<GoniometerAxis>& axes, GoniometerAxis axis) {
    constexpr size_t most = 16;
    if (axes.size() == most) fail("there are more than {} axes", most);
    // The file has NAME, NAME_end and NAME_increment_set for an axis.
    const auto stem = [](const GoniometerAxis& of) {
        const std::string name = safe_name(of.name);
        return name.substr(0, std::min(name.find("_end"), name.find("_increment_set")));
    };
    if (std::ranges::any_of(axes, [&](const GoniometerAxis& other) { return stem(other) == stem(axis); })) {
        fail("two axes are named {}", printable(axis.name));
    }
    axes.push_back(std::move(axis));
}

}  // namespace beambroker

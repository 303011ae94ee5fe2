#include "input/files/stated_angles.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/median.hpp"

namespace beambroker {
namespace {

constexpr double unknown_deg = std::numeric_limits<double>::quiet_NaN();
/// Headers have four decimals, and 32-bit floats about as many.
constexpr double rounding_deg = 1.01e-4;

/// NaN if none is known.
double median_angle(std::vector<double> angles_deg) {
    std::erase_if(angles_deg, [](double angle_deg) { return !std::isfinite(angle_deg); });
    if (angles_deg.empty()) return unknown_deg;
    return median(angles_deg);
}

/// 0 unless most steps agree.
double usual_step_deg(const std::vector<double>& starts_deg) {
    std::vector<double> steps;
    for (size_t i = 1; i < starts_deg.size(); ++i) {
        steps.push_back(std::remainder(starts_deg[i] - starts_deg[i - 1], 360));
    }
    const double usual = median_angle(steps);
    const auto agrees = [&](double step) { return std::abs(step - usual) <= 0.25 * std::abs(usual); };
    return 2 * std::ranges::count_if(steps, agrees) > std::ssize(steps) ? usual : 0;
}

/// 0 if the frames are stills.
double usual_width_deg(const std::vector<double>& starts_deg, const std::vector<double>& ends_deg) {
    std::vector<double> widths;
    for (size_t i = 0; i < starts_deg.size(); ++i) {
        if (const double width = ends_deg[i] - starts_deg[i]; std::abs(width) > rounding_deg) widths.push_back(width);
    }
    return widths.empty() ? 0 : median_angle(widths);
}

/// As in a grid scan, whose frames are stills even if each rocks a little. An encoder at rest is not quite steady.
bool stays_in_place(const std::vector<double>& starts_deg) {
    constexpr double jitter_deg = 0.002;
    const auto is_near = [&](double start_deg) { return std::abs(start_deg - starts_deg.front()) <= jitter_deg; };
    return starts_deg.size() > 1 && std::ranges::all_of(starts_deg, is_near);
}

/// The same angles, each moved by whole turns to where the one before it leads.
GoniometerAxis unwrapped(GoniometerAxis axis) {
    for (size_t i = 1; i < axis.starts_deg.size(); ++i) {
        const double turns = std::round((axis.starts_deg[i - 1] + axis.increment_deg - axis.starts_deg[i]) / 360);
        axis.starts_deg[i] += 360 * turns;
        axis.ends_deg[i] += 360 * turns;
    }
    return axis;
}

bool lies_on_line(const GoniometerAxis& axis, double step_deg) {
    for (size_t i = 0; i < axis.starts_deg.size(); ++i) {
        const double off_deg = axis.starts_deg[i] - axis.start_deg - step_deg * static_cast<double>(i);
        if (!(std::abs(off_deg) <= rounding_deg)) return false;
    }
    return true;
}

const GoniometerAxis* axis_called(const FileSurvey& file, const std::string& name) {
    if (!file.axes) return nullptr;
    const auto found = std::ranges::find(*file.axes, name, &GoniometerAxis::name);
    return found == file.axes->end() ? nullptr : &*found;
}

/// Whether `later` begins this many frames after `earlier` on every axis, of which one turns.
bool follows_after(const FileSurvey& earlier, const FileSurvey& later, uint64_t frames) {
    bool turns = false;
    for (const GoniometerAxis& axis : *earlier.axes) {
        const GoniometerAxis* other = axis_called(later, axis.name);
        if (other == nullptr) return false;
        const double off_deg = std::remainder(other->start_deg - axis.angle_deg(frames), 360);
        if (!(std::abs(off_deg) <= (axis.increment_deg == 0 ? 0.02 : 0.1 * std::abs(axis.increment_deg)))) return false;
        turns = turns || axis.increment_deg != 0;
    }
    return turns;
}

}  // namespace

void set_angles(GoniometerAxis& axis, std::vector<double> starts_deg, std::vector<double> ends_deg) {
    const bool has_ends = !ends_deg.empty();
    axis.start_deg = std::isfinite(starts_deg.front()) ? starts_deg.front() : 0;
    axis.increment_deg = has_ends ? usual_width_deg(starts_deg, ends_deg) : usual_step_deg(starts_deg);
    if (!std::isfinite(axis.increment_deg) || stays_in_place(starts_deg)) axis.increment_deg = 0;
    if (!has_ends) {
        for (const double start_deg : starts_deg) ends_deg.push_back(start_deg + axis.increment_deg);
    }
    axis.starts_deg = std::move(starts_deg);
    axis.ends_deg = std::move(ends_deg);

    // The stated width is rounded, and would drift over a long sweep.
    GoniometerAxis sweep = unwrapped(axis);
    if (const size_t steps = sweep.starts_deg.size() - 1;
        steps > 0 && sweep.increment_deg != 0 && !(has_ends && lies_on_line(sweep, sweep.increment_deg))) {
        sweep.increment_deg = (sweep.starts_deg.back() - sweep.start_deg) / static_cast<double>(steps);
    }
    if (!sweep.is_even()) return;
    axis = std::move(sweep);
    if (axis.increment_deg != 0 && !lies_on_line(axis, axis.increment_deg)) return;
    axis.starts_deg.clear();
    axis.ends_deg.clear();
}

std::vector<uint64_t> frames_left_out(const std::vector<FileSurvey>& files) {
    std::vector<uint64_t> left_out(files.size());
    uint64_t total = 0;
    const auto is_numbered = [](const FileSurvey& file) { return file.number && file.announced == 1; };
    const size_t none = files.size();
    size_t last_read = none;
    for (size_t i = 0; i < files.size(); ++i) {
        if (!is_numbered(files[i]) || (i > 0 && files[i].number <= files[i - 1].number)) last_read = none;
        if (!is_numbered(files[i]) || !files[i].axes) continue;
        if (last_read != none &&
            follows_after(files[last_read], files[i], *files[i].number - *files[last_read].number)) {
            for (size_t k = last_read + 1; k <= i; ++k) {
                left_out[k] = *files[k].number - *files[k - 1].number - 1;
                total += left_out[k];
            }
        }
        last_read = i;
    }
    return total <= files.size() ? left_out : std::vector<uint64_t>(files.size());
}

std::vector<GoniometerAxis> join_angles(std::vector<GoniometerAxis> model, const std::vector<FileSurvey>& files) {
    for (GoniometerAxis& axis : model) {
        std::vector<double> starts_deg;
        std::vector<double> ends_deg;
        // Frames that cannot be read have no pixels, so they take the angles that the sweep had for them.
        uint64_t unread = 0;
        const auto add_unread = [&](double first_deg) {
            for (uint64_t i = 0; i < unread; ++i) {
                starts_deg.push_back(first_deg + axis.increment_deg * static_cast<double>(i));
                ends_deg.push_back(starts_deg.back() + axis.increment_deg);
            }
            unread = 0;
        };
        for (const FileSurvey& file : files) {
            if (!file.axes) {
                unread += file.announced;
                if (!ends_deg.empty()) add_unread(ends_deg.back());
                continue;
            }
            const GoniometerAxis* own = axis_called(file, axis.name);
            add_unread(own == nullptr ? unknown_deg
                                      : own->start_deg - axis.increment_deg * static_cast<double>(unread));
            for (uint64_t frame = 0; frame < file.announced; ++frame) {
                starts_deg.push_back(own == nullptr ? unknown_deg : own->angle_deg(frame));
                ends_deg.push_back(own == nullptr ? unknown_deg : own->end_deg(frame));
            }
        }
        if (!starts_deg.empty()) set_angles(axis, std::move(starts_deg), std::move(ends_deg));
    }
    return model;
}

}  // namespace beambroker

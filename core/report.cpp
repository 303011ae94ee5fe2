#include "core/report.hpp"

#include <array>

#include <fmt/core.h>

namespace beambroker {

const char* name_of(Verdict verdict) {
    constexpr std::array names{"complete", "incomplete", "failed"};
    return names.at(static_cast<size_t>(verdict));
}

std::string summarise(const SeriesReport& report) {
    std::string text =
        fmt::format("{}: {}{} frames received, {} written, {} analysed",
                    report.verdict ? name_of(*report.verdict) : "running", report.received,
                    report.expected ? fmt::format(" of {}", *report.expected) : "", report.written, report.analysed);
    if (report.veto && report.veto->dropped > 0) text += fmt::format(", {} vetoed", report.veto->dropped);
    if (!report.missing.empty()) text += "; missing " + format_ranges(report.missing);
    if (!report.unusable.empty()) text += " (arrived but unusable: " + format_ranges(report.unusable) + ")";
    if (!report.partial.empty()) text += "; partial " + format_ranges(report.partial);
    if (!report.error.empty()) text += "; " + report.error;
    return text;
}

}  // namespace beambroker

#pragma once

#include "analysis/scattering/frames.hpp"

/// What the results file holds of small-angle scattering.
namespace beambroker::saxs {

/// Makes the rows that are added to the frames' own.
class Rows {
public:
    Rows(const Axes& axes, const char* unit, const ModelKind& kind);

    ResultPtr without_curve(uint64_t frame, FrameStatus status) const;
    ResultPtr of_skipped(uint64_t frame, double divisor) const;
    ResultPtr of_frame(uint64_t frame, Average::Verdict verdict, double divisor, const Curve& curve,
                       const std::optional<Guinier>& guinier) const;
    /// For each of the frames that were fitted together.
    ResultPtr of_fit(uint64_t frame, const Fit& fit) const;

private:
    const ModelKind& kind_;  // whose parameters the columns are for
    LayoutPtr frames_;
    LayoutPtr fits_;
};

/// In the group of that name.
std::vector<SeriesResult> results_of(const Reduced& average, const std::string& name);
std::vector<SeriesResult> results_of(const Report& report);

}  // namespace beambroker::saxs

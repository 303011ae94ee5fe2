#pragma once

#include "analysis/crystallography/merge/merge.hpp"
#include "core/report.hpp"

namespace beambroker::merging {

/// The status' `merge`. `labels` has the names of the labels from 1 on.
Json report_on(const Merged& merged, std::span<const std::string> labels);
/// The same keys, with the reason why they have no values.
Json report_of_absence(const std::string& reason);

/// That report, under /entry/merge. What is null has no dataset, and a list of shells is a dataset for each key.
std::vector<SeriesResult> results_of(const Json& report);
/// The merged reflections, in the order of their indices, under /entry/merge/reflections and under each label.
std::vector<SeriesResult> reflection_results(const Merged& merged, std::span<const std::string> labels,
                                             const Threads& threads);

/// With `at_length`, the table of shells too.
void put_into_words(const Json& report, bool at_length, std::vector<std::string>& lines);

}  // namespace beambroker::merging

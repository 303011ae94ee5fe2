#include "broker/series/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace beambroker {

void CrystalStatistics::Answers::add(bool yes) {
    latest_[all_.of++ % recent_frames] = yes;
    all_.yes += yes ? 1 : 0;
}

void CrystalStatistics::Distribution::add(double value) {
    const double from_mean = value - mean_;
    mean_ += from_mean / ++count_;
    squares_ += from_mean * (value - mean_);
    ++bins_[static_cast<int64_t>(value / width_)];
    for (; bins_.size() > most_bins; width_ *= 2) {
        for (const auto& [bin, count] : std::exchange(bins_, {})) bins_[bin / 2] += count;
    }
}

Histogram CrystalStatistics::Distribution::histogram() const {
    Histogram histogram{mean_, count_ > 1 ? std::sqrt(squares_ / (count_ - 1)) : 0, width_};
    for (const auto& [bin, count] : bins_) {
        histogram.centers.push_back((static_cast<double>(bin) + 0.5) * width_);
        histogram.counts.push_back(count);
    }
    return histogram;
}

void CrystalStatistics::count_indexing(const FrameResult& result) {
    const auto* indexed = result.find<int64_t>("indexed");
    // A frame that came before its series' lattice has not failed to index.
    if (indexed == nullptr || (rotation_ && result.crystals.empty())) return;
    indexed_.add(*indexed == 1);
    if (const auto* hit = result.find<int64_t>("hit"); hit == nullptr || *hit != 1) return;
    ++indexed_hits_.of;
    indexed_hits_.yes += *indexed == 1 ? 1 : 0;
}

void CrystalStatistics::add_again(const FrameResult& result) {
    const std::lock_guard lock{mutex_};
    count_indexing(result);
}

void CrystalStatistics::add(const FrameResult& result) {
    if (!rotation_) add(result.reflections);
    const std::lock_guard lock{mutex_};
    if (const auto* hit = result.find<int64_t>("hit")) hits_.add(*hit == 1);
    count_indexing(result);
    if (rotation_) return;
    for (const Crystal& crystal : result.crystals) {
        const std::array<double, 6> numbers = crystal.lattice.cell().numbers();
        if (!std::ranges::all_of(numbers, [](double number) { return number > 0 && number < 1e6; })) continue;
        ++crystals_;
        for (size_t i = 0; i < numbers.size(); ++i) cell_[i].add(numbers[i]);
    }
}

void CrystalStatistics::add(std::span<const Reflection> reflections) {
    if (reflections.empty()) return;
    // Summed apart, so that workers do not wait for each other.
    decltype(shells_) sums{};
    for (const Reflection& reflection : reflections) {
        const double shell = 1 / (reflection.d_A * shell_width_inv_A);
        const double ratio = reflection.intensity / std::sqrt(double{reflection.variance});
        const bool has_shell = shell >= 0 && shell < static_cast<double>(sums.size());
        if ((reflection.flags & Reflection::overloaded) != 0 || !has_shell || !std::isfinite(ratio)) continue;
        Shell& sum = sums[static_cast<size_t>(shell)];
        ++sum.reflections;
        sum.i_over_sigma += ratio;
    }
    const std::lock_guard lock{mutex_};
    for (size_t i = 0; i < sums.size(); ++i) {
        shells_[i].reflections += sums[i].reflections;
        shells_[i].i_over_sigma += sums[i].i_over_sigma;
    }
}

std::optional<StatisticsReport> CrystalStatistics::report() const {
    const std::lock_guard lock{mutex_};
    StatisticsReport report{hits_.all(), indexed_.all(), indexed_hits_, hits_.recent(), indexed_.recent(), crystals_};
    std::ranges::transform(cell_, report.cell.begin(), &Distribution::histogram);
    const auto edge_A = [](size_t shell) { return 1 / (static_cast<double>(shell) * shell_width_inv_A); };
    for (size_t i = 0; i < shells_.size(); ++i) {
        const auto [reflections, i_over_sigma] = shells_[i];
        if (reflections == 0) continue;
        report.shells.push_back({i > 0 ? std::optional{edge_A(i)} : std::nullopt, edge_A(i + 1), reflections,
                                 i_over_sigma / static_cast<double>(reflections)});
    }
    if (report.hits.of + report.indexed.of + report.crystals + report.shells.size() == 0) return std::nullopt;
    return report;
}

std::optional<StatisticsReport> CrystalStatistics::report_if_due(Clock::time_point now) {
    {
        const std::lock_guard lock{mutex_};
        if (now < due_) return std::nullopt;
        due_ = now + std::chrono::milliseconds{500};
    }
    return report();
}

}  // namespace beambroker

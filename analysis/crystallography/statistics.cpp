#include "analysis/crystallography/statistics.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

namespace beambroker {

void CrystalStatistics::Answers::add(bool answer) {
    latest[of++ % recent_frames] = answer;
    yes += answer ? 1 : 0;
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

Json CrystalStatistics::Distribution::json() const {
    std::vector<double> centers;
    std::vector<uint64_t> counts;
    for (const auto& [bin, count] : bins_) {
        centers.push_back((static_cast<double>(bin) + 0.5) * width_);
        counts.push_back(count);
    }
    return {{"mean", mean_},
            {"std", count_ > 1 ? std::sqrt(squares_ / (count_ - 1)) : 0},
            {"bin_width", width_},
            {"centers", centers},
            {"counts", counts}};
}

void CrystalStatistics::Clusters::add(const std::array<double, 6>& numbers) {
    constexpr size_t most_clusters = 32;
    auto found = std::ranges::find_if(list_, [&](const Cluster& cluster) {
        for (size_t i = 0; i < numbers.size(); ++i) {
            if (std::abs(numbers[i] - cluster.mean[i]) > (i < 3 ? 0.02 * cluster.mean[i] : 1.5)) return false;
        }
        return true;
    });
    if (found == list_.end()) {
        if (list_.size() == most_clusters) list_.pop_back();
        list_.push_back({numbers, 1});
        return;
    }
    const auto count = static_cast<double>(++found->crystals);
    for (size_t i = 0; i < numbers.size(); ++i) found->mean[i] += (numbers[i] - found->mean[i]) / count;
    for (; found != list_.begin() && found[-1].crystals < found->crystals; --found) std::iter_swap(found - 1, found);
}

Json CrystalStatistics::Clusters::json() const {
    constexpr size_t most_shown = 5;
    Json largest = Json::array();
    for (size_t i = 0; i < std::min(list_.size(), most_shown); ++i)
        largest.push_back({{"cell", list_[i].mean}, {"crystals", list_[i].crystals}});
    return largest;
}

Json CrystalStatistics::Totals::json() const {
    constexpr std::array names{"a_A", "b_A", "c_A", "alpha_deg", "beta_deg", "gamma_deg"};
    Json histograms;
    for (size_t i = 0; i < names.size(); ++i) histograms[names[i]] = cell[i].json();

    const auto edge_A = [](size_t shell) { return 1 / (static_cast<double>(shell) * shell_width_inv_A); };
    Json filled = Json::array();
    for (size_t i = 0; i < shells.size(); ++i) {
        const auto [reflections, i_over_sigma] = shells[i];
        if (reflections == 0) continue;
        filled.push_back({{"d_max_A", i > 0 ? Json(edge_A(i)) : Json{}},
                          {"d_min_A", edge_A(i + 1)},
                          {"reflections", reflections},
                          {"mean_i_over_sigma", i_over_sigma / static_cast<double>(reflections)}});
    }

    const auto rate = [](uint64_t yes, uint64_t of) {
        return of > 0 ? Json(static_cast<double>(yes) / static_cast<double>(of)) : Json{};
    };
    const auto recent_rate = [&](const Answers& answers) {
        return rate(answers.latest.count(), std::min<uint64_t>(answers.of, recent_frames));
    };
    return {{"frames", hits.of},
            {"hits", hits.yes},
            {"hit_rate", rate(hits.yes, hits.of)},
            {"recent_hit_rate", recent_rate(hits)},
            {"indexed", indexed.of > 0 ? Json(indexed.yes) : Json{}},
            {"indexing_rate", rate(indexed.yes, indexed.of)},
            {"recent_indexing_rate", recent_rate(indexed)},
            {"indexing_rate_of_hits", rate(indexed_hits.yes, indexed_hits.of)},
            {"crystals", crystals},
            {"cell", crystals > 0 ? histograms : Json{}},
            {"cell_clusters", clusters.json()},
            {"shells", std::move(filled)}};
}

void CrystalStatistics::count_indexing(const FrameResult& result) {
    const auto* indexed = result.find<int64_t>("indexed");
    // A frame that came before its series' lattice has not failed to index.
    if (indexed == nullptr || (rotation_ && result.crystals.empty())) return;
    totals_.indexed.add(*indexed == 1);
    if (const auto* hit = result.find<int64_t>("hit"); hit != nullptr && *hit == 1)
        totals_.indexed_hits.add(*indexed == 1);
}

void CrystalStatistics::add_again(const FrameResult& result) {
    const std::lock_guard lock{mutex_};
    count_indexing(result);
}

void CrystalStatistics::add(const FrameResult& result) {
    if (!rotation_) add(result.reflections);
    const std::lock_guard lock{mutex_};
    if (const auto* hit = result.find<int64_t>("hit")) totals_.hits.add(*hit == 1);
    count_indexing(result);
    if (rotation_) return;
    for (const Crystal& crystal : result.crystals) {
        const std::array<double, 6> numbers = crystal.lattice.cell().numbers();
        if (!std::ranges::all_of(numbers, [](double number) { return number > 0 && number < 1e6; })) continue;
        ++totals_.crystals;
        totals_.clusters.add(numbers);
        for (size_t i = 0; i < numbers.size(); ++i) totals_.cell[i].add(numbers[i]);
    }
}

void CrystalStatistics::add(std::span<const Reflection> reflections) {
    if (reflections.empty()) return;
    // Summed apart, so that workers do not wait for each other.
    decltype(totals_.shells) sums{};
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
        totals_.shells[i].reflections += sums[i].reflections;
        totals_.shells[i].i_over_sigma += sums[i].i_over_sigma;
    }
}

Summary CrystalStatistics::summary() const {
    const std::lock_guard lock{mutex_};
    const bool has_shells = std::ranges::any_of(totals_.shells, &Shell::reflections);
    if (totals_.hits.of + totals_.indexed.of + totals_.crystals == 0 && !has_shells) return nullptr;
    return [kept = totals_](Json& fields) { fields = kept.json(); };
}

Summary CrystalStatistics::summary_if_due(Clock::time_point now) {
    {
        const std::lock_guard lock{mutex_};
        if (now < due_) return nullptr;
        due_ = now + std::chrono::milliseconds{500};
    }
    return summary();
}

}  // namespace beambroker

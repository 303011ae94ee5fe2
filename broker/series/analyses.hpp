#pragma once

#include <list>

#include "analysis/technique.hpp"

namespace beambroker {

/// The analyses that the techniques have for one series. One that throws is left out from then on, with a warning, so
/// that it costs no frame and no verdict, and gives no result of only a part of the series.
class Analyses {
public:
    /// Once, before any other member.
    void begin(const SeriesContext& series, const PlanPtr& plan) {
        for (const TechniquePtr& technique : techniques_of(*plan->inputs.settings).all()) {
            try {
                for (auto& analysis : technique->begin(series, plan))
                    all_.emplace_back().analysis = std::move(analysis);
            } catch (const std::exception& error) {
                note(error);
            }
        }
    }

    template <class Call>
    void each(const Call& call) const {
        for (const Entry& entry : all_) {
            try {
                if (!entry.failed) call(*entry.analysis);
            } catch (const std::exception& error) {
                if (!entry.failed.exchange(true)) note(error);
            }
        }
    }

    void describe(SeriesReport& report) const {
        each([&](const SeriesAnalysis& analysis) { analysis.describe(report); });
        const std::lock_guard lock{mutex_};
        report.warnings.insert(report.warnings.end(), failures_.begin(), failures_.end());
    }

private:
    struct Entry {
        std::shared_ptr<SeriesAnalysis> analysis;
        mutable std::atomic<bool> failed = false;
    };

    void note(const std::exception& error) const {
        const std::lock_guard lock{mutex_};
        failures_.push_back(std::string{"some results of the whole series are absent: "} + error.what());
    }

    mutable std::mutex mutex_;
    mutable std::vector<std::string> failures_;
    std::list<Entry> all_;
};

}  // namespace beambroker

#pragma once

#include <list>
#include <thread>

#include "analysis/technique.hpp"

namespace beambroker::host {

/// The analyses that the techniques have for one series. One that throws is left out from then on, with a warning, so
/// that it costs no other its results, and gives no result of only a part of the series.
class Analyses {
public:
    /// Once, before any other member.
    void begin(const SeriesContext& series, const PlanPtr& plan) {
        for (const TechniquePtr& technique : techniques_of(*plan->inputs.settings).all()) {
            for (auto& analysis : begun_by(*technique, series, plan)) all_.push_back({technique, std::move(analysis)});
        }
    }

    /// Makes those anew that need their frames in order. A technique has at most one such. False if there are none.
    bool renew_the_ordered(const SeriesContext& series, const PlanPtr& plan) {
        bool any = false;
        for (Entry& entry : all_) {
            if (const auto old = held(entry); !old || !old->needs_order()) continue;
            end(entry);
            for (auto& analysis : begun_by(*entry.technique, series, plan)) {
                const std::lock_guard lock{mutex_};
                if (analysis->needs_order()) entry.analysis = std::move(analysis);
            }
            any = true;
        }
        return any;
    }

    /// Waits for their threads, which no other caller should be left to do.
    void end() {
        for (Entry& entry : all_) end(entry);
    }

    template <class Call>
    void each(const Call& call) const {
        for (const Entry& entry : all_) {
            try {
                if (const auto analysis = held(entry)) call(*analysis);
            } catch (const std::exception& error) {
                const std::lock_guard lock{mutex_};
                if (!std::exchange(entry.failed, true)) note(error);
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
        TechniquePtr technique;
        std::shared_ptr<SeriesAnalysis> analysis;
        mutable bool failed = false;
    };

    SeriesAnalyses begun_by(Technique& technique, const SeriesContext& series, const PlanPtr& plan) const try {
        return technique.begin(series, plan);
    } catch (const std::exception& error) {
        const std::lock_guard lock{mutex_};
        note(error);
        return {};
    }

    std::shared_ptr<SeriesAnalysis> held(const Entry& entry) const {
        const std::lock_guard lock{mutex_};
        return entry.failed ? nullptr : entry.analysis;
    }

    void end(Entry& entry) {
        std::unique_lock lock{mutex_};
        const std::shared_ptr<SeriesAnalysis> old = std::move(entry.analysis);
        lock.unlock();
        while (old.use_count() > 1) std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }

    void note(const std::exception& error) const {
        failures_.push_back(std::string{"some results of the whole series are absent: "} + error.what());
    }

    mutable std::mutex mutex_;
    mutable std::vector<std::string> failures_;
    std::list<Entry> all_;
};

}  // namespace beambroker::host

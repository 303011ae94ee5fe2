#pragma once

#include <csignal>
#include <cstdlib>
#include <thread>

#include "analysis/technique.hpp"
#include "core/error.hpp"

/// A technique that goes wrong on demand, for e2e/test_analysis_process.py. It does nothing without TRAPS in the
/// environment.
namespace beambroker::test {

class TrapStage {
public:
    static constexpr const char* name = "trap";
    static constexpr const char* title = "the trap";
    static bool wanted(const Settings& /*settings*/) { return std::getenv("TRAPS") != nullptr; }

    explicit TrapStage(const StageSetup& setup) {
        if (setup.inputs.height == 65) throw std::bad_alloc{};
        if (setup.inputs.height == 66 || setup.inputs.height == 2527) fail("this plan is a trap");
    }

    static std::unique_ptr<Engine> cpu_engine() { return std::make_unique<TrapEngine>(); }

private:
    /// A frame's second pixel says what happens.
    class TrapEngine final : public Engine {
        void run(FrameWork& work) override {
            const uint16_t order = work.image.as<uint16_t>()[1];
            if (order == 6666) std::abort();
            if (order == 9999) std::ignore = std::raise(SIGKILL);
            if (order > 1000 && order < 2000) std::this_thread::sleep_for(std::chrono::milliseconds{order - 1000});
        }
        void collect(FrameWork& /*work*/) override {}
    };
};

class Traps final : public Technique {
    class CrashesAtTheEnd final : public SeriesAnalysis {
        std::vector<SeriesResult> finish() override { std::abort(); }
        void describe(SeriesReport& /*report*/) const override {}
    };

    void read_settings(const SettingsGroup& /*analysis*/, TypeMap& /*into*/) const override {}
    std::vector<StageKind> stages() const override { return {StageKind::of<TrapStage>()}; }
    SeriesAnalyses begin(const SeriesContext& series, const PlanPtr& /*plan*/) override {
        if (series.prepared_name != "crashes_at_the_end") return {};
        return {std::make_shared<CrashesAtTheEnd>()};
    }
};

}  // namespace beambroker::test

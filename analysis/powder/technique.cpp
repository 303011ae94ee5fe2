#include "analysis/powder/technique.hpp"

#include "analysis/plan.hpp"
#include "analysis/powder/calibration.hpp"
#include "analysis/powder/settings.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/pending_work.hpp"
#include "core/task_thread.hpp"
#include "core/text.hpp"

namespace beambroker::powder {
namespace {

struct Proposed {
    std::string run_id;
    Calibration calibration;
};

/// Adds up a series' first frames, and finds the geometry from them.
class GeometrySearch final : public SeriesAnalysis {
public:
    GeometrySearch(const SeriesContext& series, const Settings& settings,
                   std::function<void(const Calibration&)> propose)
        : series_{series},
          calibrant_{settings.calibrant.value()},
          wanted_{settings.frames},
          propose_{std::move(propose)} {}

    void take(const FrameResult& result, const FrameRecord& record) override {
        const Frame& frame = record.frame;
        if (frame.id >= wanted_ || result.outcome == Outcome::corrupt) return;
        const auto adding = [this](std::optional<EncodedImage> image) {
            return [this, image = std::move(image), ticket = work_.add()] {
                attempt([&] {
                    if (image) sum_.add(*image);
                    if (++taken_ == wanted_) search();
                });
            };
        };
        // Another rank's frame has no pixels here.
        if (!frame.images.empty() && frame.images.front().chunk.size() > 0) {
            // The frame's own memory is used again as soon as its result is out.
            EncodedImage copy = frame.images.front();
            copy.chunk = SharedBytes::from({copy.chunk.view.begin(), copy.chunk.view.end()});
            if (thread_.try_post(adding(copy), copy.chunk.size())) return;
        }
        thread_.post(adding(std::nullopt));
    }

    Effort effort_to_finish() const override { return Effort::seconds; }

    std::vector<SeriesResult> finish() override {
        work_.wait();
        if (taken_ < wanted_) attempt([&] { search(); });
        const std::lock_guard lock{mutex_};
        if (!found_ || !found_->pose) return {};
        return {SeriesResult::text("/entry/powder/poni", found_->poni())};
    }

    void describe(SeriesReport& report) const override {
        const std::lock_guard lock{mutex_};
        if (!found_) return;
        report.summaries["calibration"] = summary_of(*found_);
        if (!found_->pose) report.warnings.push_back("the calibrant gives no geometry: " + found_->absent);
    }

private:
    void attempt(const std::function<void()>& work) try { work(); } catch (const std::exception& error) {
        keep({.calibrant = printable(calibrant_), .absent = error.what()});
    }

    void search() {
        const Geometry& geometry = series_.header->geometry;
        require_fit_to_calibrate(geometry);
        if (series_.header->values == PixelValues::raw_words)
            fail("its frames are raw words; convert them to photons first");
        if (sum_.frames() == 0) fail("none of the series' first {} frames could be used", wanted_);
        keep(calibrate(sum_.pattern(), Calibrant::named(calibrant_), geometry));
    }

    void keep(Calibration calibration) {
        propose_(calibration);
        const std::lock_guard lock{mutex_};
        found_ = std::move(calibration);
    }

    const SeriesContext& series_;
    const std::string calibrant_;
    const uint32_t wanted_;
    const std::function<void(const Calibration&)> propose_;
    PatternSum sum_{*series_.header};
    uint32_t taken_ = 0;

    mutable std::mutex mutex_;
    std::optional<Calibration> found_;

    PendingWork work_;
    TaskThread thread_{"calibration", 500 * bytes_per_MB};  // frames beyond that are left out of the sum
};

/// Asks the writer for the files that Rietveld programs read.
class XyeRequest final : public SeriesAnalysis {
public:
    explicit XyeRequest(XyeFiles files) : files_{files} {}

    std::vector<SeriesResult> finish() override {
        return {SeriesResult::number("/entry/powder/xye", files_ == XyeFiles::frames ? 2 : 1).only_exported()};
    }
    void describe(SeriesReport& /*report*/) const override {}

private:
    XyeFiles files_;
};

/// Proposes a geometry from a calibrant's rings, and has profiles exported.
class Powder final : public Technique {
    void read_settings(const SettingsGroup& analysis, TypeMap& into) const override {
        into.set(
            analysis.read<Settings>("powder", "The geometry from a calibrant, and profiles for Rietveld programs."));
    }

    SeriesAnalyses begin(const SeriesContext& series, const PlanPtr& plan) override {
        const auto& settings = plan->settings<Settings>();
        SeriesAnalyses analyses;
        if (settings.xye != XyeFiles::none) analyses.push_back(std::make_shared<XyeRequest>(settings.xye));
        if (!settings.calibrant) return analyses;
        analyses.push_back(
            std::make_shared<GeometrySearch>(series, settings, [this, &series](const Calibration& calibration) {
                const std::lock_guard lock{mutex_};
                latest_ = {series.run_id, calibration};
            }));
        return analyses;
    }

    void prepare(Preparation& /*preparation*/, const beambroker::Settings& settings,
                 const DaemonAccess& /*daemon*/) override {
        if (const auto& name = settings.analysis.get<Settings>().calibrant) Calibrant::named(*name);
    }

    void declare(Additions& additions) override {
        additions.summaries.emplace_back("calibration");
        additions.commands.push_back(
            {{.name = "apply_calibration",
              .summary = "Take the geometry that the latest calibrant gave.",
              .changes = true,
              .slow = true},
             [this](const CommandContext& context, const Fields&, Json& reply) { apply(context, reply); }});
    }

    void apply(const CommandContext& context, Json& reply) {
        std::unique_lock lock{mutex_};
        const std::optional<Proposed> latest = latest_;
        lock.unlock();
        if (!latest) fail("no series has given a geometry; set analysis.powder.calibrant, and record a frame of it");
        if (!latest->calibration.pose) fail("the latest calibrant gave no geometry: {}", latest->calibration.absent);
        const Path folder = std::filesystem::absolute(context.daemon.settings()->writer.directory);
        const Path file = folder / fmt::format("calibration_{}.poni", safe_name(latest->run_id));
        make_directory(folder);
        replace_file(file, bytes_of(latest->calibration.poni()));
        // Each of these would override a part of the file.
        Json geometry{{"file", file.string()}};
        for (const char* key : {"poni_file", "corner_mm", "fast_axis", "slow_axis", "distance_mm", "beam_center_px"})
            geometry[key] = nullptr;
        context.change_settings(dump({{"geometry", geometry}}), reply);
        reply["file"] = file.string();
        reply["calibration"] = to_json(latest->calibration);
    }

    void put_into_words(const Json& series, bool /*at_length*/, std::vector<std::string>& lines) const override {
        if (const Json found = series.value("calibration", Json{}); !found.is_null() && found.at("absent").is_null())
            lines.push_back("proposed geometry: " + in_words(found));
    }

    std::mutex mutex_;
    std::optional<Proposed> latest_;
};

}  // namespace
}  // namespace beambroker::powder

beambroker::TechniquePtr beambroker::powder_technique() {
    return std::make_shared<powder::Powder>();
}

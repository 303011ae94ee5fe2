#include <algorithm>

#include "app/cli/commands.hpp"
#include "app/cli/signals.hpp"
#include "app/cli/terminal.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/log.hpp"
#include "input/files/inputs.hpp"
#include "input/stream/sender.hpp"

namespace beambroker::cli {
namespace {

/// `transmit` gives how many of the `count` it has sent.
int act_as_detector(const SendOptions& options, const std::vector<std::string>& warnings, uint64_t count,
                    const std::function<uint64_t(Sender&, const Sender::Progress&)>& transmit) {
    const Signals signals;
    const log::Session session{"info"};
    for (const std::string& warning : warnings) log::warning("{}", warning);
    Sender sender{options.endpoint, options.dialect};
    std::optional<ProgressBar> progress;
    bool announced = false;
    const auto attend = [&](uint64_t done, bool waiting) {
        if (waiting && !progress && !std::exchange(announced, true)) {
            log::info("waiting for a consumer to connect to {}", sender.endpoint());
        }
        if (!waiting && !progress) progress.emplace("sent", count);
        if (progress) progress->update(done);
        return signals.wait({}) == Signals::Received::nothing;
    };
    const uint64_t sent = transmit(sender, attend);
    if (progress) progress->finish(sent);
    signals.release();  // so that the wait for the last messages to leave can be interrupted
    return sent == count ? exit_ok : exit_incomplete;
}

int send(FrameSource& source, const SendOptions& options, double rate_Hz) {
    return act_as_detector(
        options, source.header().warnings, source.announced_count(), [&](Sender& sender, const auto& attend) {
            return sender.send(source, options.series_id.value_or(source.header().key.id), rate_Hz, attend);
        });
}

int send(const Recording& recording, const SendOptions& options) {
    if (options.series_id || options.dialect != Dialect{}) {
        fail("raw messages are sent as they are, so --series-id, --protocol and --header-detail do not apply");
    }
    return act_as_detector(options, recording.warnings(), recording.size(), [&](Sender& sender, const auto& attend) {
        return sender.send(recording, options.rate_Hz.value_or(0), attend);
    });
}

void write_truth(const simulator::CrystalExperiment& experiment, const Path& path) {
    std::string table = "frame,h,k,l,x_px,y_px,counts\n";
    for (uint64_t id = 0; id < experiment.frame_count(); ++id) {
        for (const auto& [hkl, spot] : experiment.reflections(id)) {
            table += fmt::format("{},{},{},{},{:.3f},{:.3f},{:.2f}\n", id, hkl[0], hkl[1], hkl[2], spot.x_px, spot.y_px,
                                 spot.counts);
        }
    }
    replace_file(path, bytes_of(table));
}

}  // namespace

int replay(const std::vector<std::string>& inputs, const ScanPlanPtr& plan, const SendOptions& options) {
    if (std::ranges::none_of(inputs, Recording::recognises)) {
        return send(*open_inputs(inputs, plan), options, options.rate_Hz.value_or(0));
    }
    if (plan) fail("raw messages are sent as they are, so --scan-plan does not apply");
    return send(Recording{inputs}, options);
}

int simulate(simulator::Scene scene, const SendOptions& options, const std::optional<std::string>& truth_file) {
    const double rate_Hz = options.rate_Hz.value_or(1 / scene.crystal.frame_time_s);
    if (rate_Hz > 0) scene.crystal.frame_time_s = 1 / rate_Hz;
    if (scene.kind == simulator::Scene::Kind::saxs) {
        simulator::SolutionExperiment experiment{scene.crystal, scene.solution};
        return send(experiment, options, rate_Hz);
    }
    if (scene.kind == simulator::Scene::Kind::tomography) {
        simulator::PhantomExperiment experiment{scene.crystal, scene.phantom};
        return send(experiment, options, rate_Hz);
    }
    simulator::CrystalExperiment experiment{scene.crystal};
    if (truth_file) write_truth(experiment, *truth_file);
    return send(experiment, options, rate_Hz);
}

}  // namespace beambroker::cli

#include <algorithm>

#include "app/cli/commands.hpp"
#include "app/cli/options.hpp"
#include "app/cli/signals.hpp"
#include "app/simulator/raw_modules.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "input/files/inputs.hpp"
#include "input/stream/sls_sender.hpp"
#include "writer/master.hpp"

namespace beambroker::cli {
namespace {

struct SendOptions {
    std::string endpoint = "tcp://127.0.0.1:31001";
    std::optional<double> rate_Hz;
    std::optional<uint64_t> series_id;
    Dialect dialect;
    InputOptions files;
    std::optional<std::string> recording;
    uint64_t series_to_record = 1;
    std::string pixel_type = "uint16";
    std::string encoding = "bslz4";
    std::optional<std::string> geometry_file;
    std::optional<std::string> gain_directory;
    uint64_t dark_frames = 30;

    bool is_sls() const { return dialect.protocol == Dialect::Protocol::sls; }
};

/// The log, the progress bar and the signals of a command that sends. It is made before the sender.
class Transmission {
public:
    explicit Transmission(const std::vector<std::string>& warnings) {
        for (const std::string& warning : warnings) log::warning("{}", warning);
    }

    /// `transmit` gives how many of the `count` it has sent.
    int follow(const std::string& endpoints, uint64_t count,
               const std::function<uint64_t(const Sender::Progress&)>& transmit) {
        std::optional<ProgressBar> progress;
        const uint64_t sent = transmit([&](uint64_t done, bool waiting) {
            if (waiting && !progress && !std::exchange(announced_, true))
                log::info("waiting for a consumer to connect to {}", endpoints);
            if (!waiting && !progress) progress.emplace("sent", count);
            if (progress) progress->update(done);
            return signals_.wait({}) == Signals::Received::nothing;
        });
        if (progress) progress->finish(sent);
        return sent == count ? exit_ok : exit_incomplete;
    }

    /// So that the wait for the last messages to leave can be interrupted.
    int end(int code) const {
        signals_.release();
        return code;
    }

private:
    const Signals signals_;
    const log::Session session_{"info"};
    bool announced_ = false;
};

/// Each source is a run.
int send_modules(const std::vector<FrameSource*>& sources, const SendOptions& options, double rate_Hz) {
    const SeriesHeader& header = sources.back()->header();
    if (!jungfrau::is_stack_of_modules(header.width, header.height) || header.pixel_type != PixelType::uint16 ||
        header.values == PixelValues::photons)
        fail("--protocol sls needs a JUNGFRAU's raw words, with its modules one below the other");
    Transmission transmission{header.warnings};
    sls::ModuleSender sender{options.endpoint, header.height / jungfrau::module_height};
    int code = exit_ok;
    for (FrameSource* source : sources) {
        if (code != exit_ok) break;
        code = transmission.follow(join(sender.endpoints(), ", "), source->announced_count(),
                                   [&](const auto& attend) { return sender.send(*source, rate_Hz, attend); });
    }
    return transmission.end(code);
}

int send(FrameSource& source, const SendOptions& options, double rate_Hz) {
    if (options.is_sls()) return send_modules({&source}, options, rate_Hz);
    Transmission transmission{source.header().warnings};
    Sender sender{options.endpoint, options.dialect};
    return transmission.end(transmission.follow(sender.endpoint(), source.announced_count(), [&](const auto& attend) {
        return sender.send(source, options.series_id.value_or(source.header().key.id), rate_Hz, attend);
    }));
}

int send(const Recording& recording, const SendOptions& options) {
    if (options.series_id || options.dialect != Dialect{}) {
        fail("raw messages are sent as they are, so --series-id, --protocol and --header-detail do not apply");
    }
    Transmission transmission{recording.warnings()};
    Sender sender{options.endpoint, options.dialect};
    return transmission.end(transmission.follow(sender.endpoint(), recording.size(), [&](const auto& attend) {
        return sender.send(recording, options.rate_Hz.value_or(0), attend);
    }));
}

int simulate(const std::shared_ptr<FrameSource>& source, const SendOptions& options, double rate_Hz) {
    const SeriesHeader& header = source->header();
    if (options.geometry_file) {
        if (const auto defect = header.geometry.defect()) fail("--geometry: {}", *defect);
        replace_file(*options.geometry_file,
                     bytes_of(crystfel_geometry(header, header.pixel_type.value_or(PixelType::uint16))));
    }
    if (!options.is_sls()) {
        if (options.gain_directory) fail("--gains is only for --protocol sls");
        return send(*source, options, rate_Hz);
    }
    simulator::RawModules modules{source};
    if (options.gain_directory) modules.write_gain_files(*options.gain_directory);
    if (options.dark_frames == 0) return send_modules({&modules}, options, rate_Hz);
    return send_modules({modules.dark_run(options.dark_frames).get(), &modules}, options, rate_Hz);
}

int replay(const SendOptions& options) {
    if (options.recording) return record(options.endpoint, *options.recording, options.series_to_record);
    const std::vector<std::string>& inputs = options.files.inputs;
    const ScanPlanPtr plan = options.files.plan();
    if (std::ranges::none_of(inputs, Recording::recognises)) {
        return send(*open_inputs(inputs, plan), options, options.rate_Hz.value_or(0));
    }
    if (plan) fail("raw messages are sent as they are, so --scan-plan does not apply");
    return send(Recording{inputs}, options);
}

template <class Choice>
void add_choice(CLI::App& command, const char* name, Choice& chosen, const char* help,
                const std::vector<std::string>& words) {
    const auto choose = [&chosen, words](const std::string& word) {
        chosen = static_cast<Choice>(std::ranges::find(words, word) - words.begin());
    };
    command.add_option_function<std::string>(name, choose, help)->check(CLI::IsMember(words));
}

void add_sending(CLI::App& command, SendOptions& options, const char* rate) {
    command.add_option("--endpoint", options.endpoint, "Where to listen, as a detector does")->capture_default_str();
    add_number(command, "--rate", options.rate_Hz, rate, 0, 1e7);
    command.add_option("--series-id", options.series_id, "The series' number");
    add_choice(command, "--protocol", options.dialect.protocol,
               "DECTRIS Stream V2 or V1, Jungfraujoch's dialect, a JUNGFRAU's raw modules, or a camera's form [v2]",
               {"v2", "v1", "jungfraujoch", "sls", "array-1.0", "chunk-1.0", "adzmq", "maxiv"});
    add_choice(command, "--header-detail", options.dialect.detail, "As the detector's setting [all]",
               {"all", "basic", "none"});
}

}  // namespace

void add_senders(CommandLine& line) {
    auto& options = line.keep<SendOptions>();
    auto& player = line.command("replay", "Act as a detector that sends these files, or record what one sends",
                                [&] { return replay(options); });
    add_sending(player, options, "Frames a second [as fast as they are taken]");
    auto& source = *player.add_option_group("What to do")->require_option(1);
    options.files.add_to(player, source, "recorded messages, ");
    auto* recorder = source
                         .add_option("--record", options.recording,
                                     "Connect to --endpoint, and save its raw messages in this new file")
                         ->type_name("FILE");
    player.add_option("--series", options.series_to_record, "Series to record; 0 for all until it is interrupted")
        ->capture_default_str()
        ->needs(recorder);
    for (const char* other : {"--scan-plan", "--image-keys", "--angles"}) recorder->excludes(player.get_option(other));

    auto& scene = line.keep<SceneOptions>();
    auto& simulation = line.command("simulate", "Act as a detector that sees a crystal, a solution or a phantom", [&] {
        const double rate_Hz = options.rate_Hz.value_or(20);
        scene.series.pixel_type = pixel_type_named(options.pixel_type).value();
        scene.series.encoding = encoding_named(options.encoding).value();
        const simulator::Scene& chosen = scene.choose(*line.app.get_subcommand("simulate"), line.scenes, rate_Hz);
        return simulate(chosen.source(scene.series), options, rate_Hz);
    });
    add_sending(simulation, options, "Frames a second; 0 for as fast as possible [20]");
    scene.add_to(simulation, line.scenes, false);
    simulation.add_option("--pixel-type", options.pixel_type, "The pixels' type")
        ->check(CLI::IsMember({"uint8", "uint16", "uint32", "int8", "int16", "int32"}))
        ->capture_default_str();
    simulation.add_option("--compression", options.encoding, "How frames are compressed")
        ->check(CLI::IsMember({"bslz4", "bszstd", "lz4", "raw"}))
        ->capture_default_str();
    simulation
        .add_option("--geometry", options.geometry_file, "Write the geometry that is announced to this CrystFEL file")
        ->type_name("FILE");
    simulation
        .add_option("--gains", options.gain_directory, "With --protocol sls, write the modules' gain files there")
        ->type_name("DIRECTORY");
    simulation
        .add_option("--dark-frames", options.dark_frames,
                    "With --protocol sls, first send a dark run with so many frames in each gain")
        ->check(CLI::Range(0, 10'000))
        ->capture_default_str();
    simulation.add_option("--seed", scene.series.seed, "The same seed gives the same frames")->capture_default_str();
}

}  // namespace beambroker::cli

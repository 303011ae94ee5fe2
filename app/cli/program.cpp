#include "app/cli/program.hpp"

#include <cmath>
#include <csignal>
#include <cstdio>
#include <functional>

#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <sys/resource.h>

#include "app/cli/commands.hpp"
#include "app/cli/reference.hpp"
#include "app/cli/terminal.hpp"
#include "config/schema.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "hdf5/hdf5.hpp"
#include "input/files/named_plan.hpp"
#include "input/files/pixel_map_file.hpp"
#include "input/scan_json.hpp"

namespace beambroker::cli {
namespace {

/// An option that takes numbers within these bounds.
template <class Value>
CLI::Option* add_number(CLI::App& command, const char* name, Value& value, const char* help, double least,
                        double greatest) {
    // CLI::Range alone lets NaN through.
    const auto refuse_nan = [](const std::string& text) {
        return std::isnan(std::strtod(text.c_str(), nullptr)) ? text + " is not a number" : "";
    };
    return command.add_option(name, value, help)->check(CLI::Range(least, greatest) & CLI::Validator{refuse_nan, ""});
}

/// The command line: it declares the subcommands, holds their options, and runs the one chosen.
class Program {
public:
    explicit Program(DeclarationsPtr techniques)
        : sources_{.read_map = read_pixel_map, .declarations = std::move(techniques)} {
        app_.set_version_flag("--version", fmt::format("beambroker {}", program_version()));
        app_.require_subcommand(0, 1);
        declare_daemon();
        declare_files();
        declare_fit();
        declare_calibrate();
        declare_nufft();
        declare_senders();
        declare_clients();
        declare_bench();
        declare_demo();
        declare_reference();
    }

    int run(int count, char** words) {
        try {
            app_.parse(count, words);
        } catch (const CLI::ParseError& error) {
            return app_.exit(error) == 0 ? exit_ok : exit_usage;
        }
        if (chosen_) return chosen_();
        fmt::print(stderr, "{}", app_.help());
        return exit_usage;
    }

private:
    CLI::App& command(const char* name, const char* description, std::function<int()> action) {
        return *app_.add_subcommand(name, description)->callback([this, action = std::move(action)] {
            chosen_ = action;
        });
    }

    CLI::App& with_settings(CLI::App& command) {
        command.add_option("-c,--config", sources_.files, "A settings file; later ones override earlier ones")
            ->type_name("FILE")
            ->allow_extra_args(false);
        command
            .add_option("--set", sources_.assignments, "One setting, which overrides the files; a bare word is text")
            ->type_name("a.b=JSON")
            ->allow_extra_args(false);
        return command;
    }

    CLI::App& with_ranks(CLI::App& command) {
        command.add_flag("--no-mpi", without_mpi_, "Under mpirun or srun, run alone instead of as one of the ranks");
        return command;
    }

    CLI::Option* add_inputs(CLI::App& command, const std::string& others = "") {
        return command.add_option(
            "input", inputs_,
            "NXmx or DECTRIS masters, HDF5 stacks (FILE or FILE::/DATASET), miniCBF, TIFF or EDF files, " + others +
                "or their directory");
    }

    CLI::Option* add_scan_plan(CLI::App& command) {
        return command.add_option("--scan-plan", scan_plan_, "The frames' roles and angles, as prepare's tomography")
            ->type_name("JSON|FILE");
    }

    ScanPlanPtr scan_plan() const {
        if (!scan_plan_) return nullptr;
        return with_context("--scan-plan", [&] {
            if (trim(*scan_plan_).find_first_of("{[") == 0) return parse_scan_plan(*scan_plan_);
            const std::string text = read_text_file(*scan_plan_);
            return with_context(*scan_plan_, [&] { return parse_scan_plan(text); });
        });
    }

    void add_named_lists(CLI::App& command) {
        command
            .add_option("--image-keys", named_lists_.image_keys,
                        "The frames' image keys, in the first input or in FILE")
            ->type_name("[FILE::]/DATASET")
            ->excludes("--scan-plan");
        command.add_option("--angles", named_lists_.angles, "The frames' rotation angles, likewise")
            ->type_name("[FILE::]/DATASET")
            ->excludes("--scan-plan");
    }

    /// From whichever options give one.
    ScanPlanPtr given_plan() const {
        if (named_lists_.image_keys.empty() && named_lists_.angles.empty()) return scan_plan();
        std::vector<std::string> warnings;
        ScanPlanPtr plan = read_named_plan(inputs_, named_lists_, warnings);
        for (const std::string& warning : warnings) show(stderr, fmt::format("beambroker: warning: {}\n", warning));
        return plan;
    }

    template <class Choice>
    static void add_choice(CLI::App& command, const char* name, Choice& chosen, const char* help,
                           const std::vector<std::string>& words) {
        const auto choose = [&chosen, words](const std::string& word) {
            chosen = static_cast<Choice>(std::ranges::find(words, word) - words.begin());
        };
        command.add_option_function<std::string>(name, choose, help)->check(CLI::IsMember(words));
    }

    CLI::App& with_sender(CLI::App& command, const char* rate) {
        command.add_option("--endpoint", send_.endpoint, "Where to listen, as a detector does")->capture_default_str();
        add_number(command, "--rate", send_.rate_Hz, rate, 0, 1e7);
        command.add_option("--series-id", send_.series_id, "The series' number");
        add_choice(command, "--protocol", send_.dialect.protocol,
                   "DECTRIS Stream V2 or V1, Jungfraujoch's dialect, or a camera's form [v2]",
                   {"v2", "v1", "jungfraujoch", "array-1.0", "chunk-1.0", "adzmq", "maxiv"});
        add_choice(command, "--header-detail", send_.dialect.detail, "As the detector's setting [all]",
                   {"all", "basic", "none"});
        return command;
    }

    CLI::App& with_crystal(CLI::App& command) {
        command.add_option("--frames", scene_.crystal.frames, "Frames in the series [100], or projections [360]")
            ->check(CLI::Range(uint64_t{1}, max_frames_per_series));
        command.add_option("--detector", scene_.crystal.detector, "Its size")
            ->check(CLI::IsMember(simulator::detector_names()))
            ->capture_default_str();
        command.add_flag("--stills", scene_.crystal.stills, "A new orientation for every frame, instead of a rotation");
        add_number(command, "--ice", scene_.crystal.ice,
                   "Add ice rings; at 1 the strongest is as high as the water ring", 0, 1000);
        command.add_flag("--beam-stop", scene_.crystal.beam_stop, "Add the shadow of a beam stop and its arm");
        command.add_option("--hot-pixels", scene_.crystal.hot_pixels, "Add this many unmasked hot pixels");
        return command;
    }

    CLI::App& with_solution(CLI::App& command) {
        add_number(command, "--radii", scene_.solution.radii_A,
                   "For saxs: the polar and the equatorial radius in A [60,25]", 1, 2000)
            ->delimiter(',');
        add_number(command, "--axis-deg", scene_.solution.axis_deg,
                   "For saxs: align the particles across the beam, at this azimuth", -360, 360);
        add_number(command, "--transmission", scene_.solution.transmission, "For saxs: the sample's [1]", 0.001, 1);
        command.add_option("--damage-from", scene_.solution.damage_from, "For saxs: add aggregates from this frame on");
        return command;
    }

    CLI::App& with_scenes(CLI::App& command, const char* name) {
        with_solution(with_crystal(command));
        simulator::PhantomOptions& phantom = scene_.phantom;
        command.add_option("--camera", phantom.camera_px, "For tomography: the width and height in pixels [512,64]")
            ->delimiter(',')
            ->check(CLI::Range(1, 8192));
        add_number(command, "--axis-px", phantom.axis_px,
                   "For tomography: the rotation axis' column [52% of the width]", 0, 8192);
        add_number(command, "--range-deg", phantom.range_deg, "For tomography: how far the sample turns [180]", -3600,
                   3600);
        add_choice(command, name, scene_.kind, "What the detector sees [crystal]", scene_names());
        return command;
    }

    static std::vector<std::string> scene_names() { return {"crystal", "saxs", "tomography"}; }

    /// Throws if an option of another scene was given.
    simulator::Scene chosen_scene(const char* command) const {
        const auto given = [&](const std::string& key) {
            const CLI::Option* option = app_.get_subcommand(command)->get_option_no_throw(key);
            return option != nullptr && option->count() > 0;
        };
        const std::array<std::vector<std::string>, 3> own_options{
            {{"--detector", "--pixel-type", "--stills", "--ice", "--beam-stop", "--hot-pixels", "--increment",
              "--truth"},
             {"--detector", "--pixel-type", "--radii", "--axis-deg", "--transmission", "--damage-from", "--buffer"},
             {"--camera", "--axis-px", "--range-deg"}}};
        const auto kind = static_cast<size_t>(scene_.kind);
        for (const std::vector<std::string>& keys : own_options) {
            for (const std::string& key : keys) {
                if (given(key) && std::ranges::count(own_options.at(kind), key) == 0) {
                    fail("{} is not for the scene {}", key, scene_names()[kind]);
                }
            }
        }
        simulator::Scene scene = scene_;
        if (scene.kind == simulator::Scene::Kind::tomography && !given("--frames")) scene.crystal.frames = 360;
        return scene;
    }

    CLI::App& with_client(CLI::App& command) {
        with_settings(command).add_option("--endpoint", client_.endpoint,
                                          "The status socket, instead of the settings'");
        add_number(command, "--timeout", client_.timeout_s,
                   "Seconds to wait for the answer [3; 60 for a slow command; more for wait]", 0.001, 1e5);
        return command;
    }

    void declare_daemon() {
        with_ranks(with_settings(command("serve", "Run the daemon", [this] { return serve(sources_, without_mpi_); })));

        auto& check = with_settings(command("check-config", "Check settings without starting anything", [this] {
            sources_.files.insert(sources_.files.end(), inputs_.begin(), inputs_.end());
            if (schema_) {
                show(stdout, SettingsSchema{sources_.declarations}.text());
            } else {
                const SettingsPtr settings = load_settings(sources_);
                show(stdout, print_ ? settings->json + '\n' : "the settings are valid\n");
            }
            return exit_ok;
        }));
        check.add_option("file", inputs_, "Further settings files");
        check.add_flag("--print", print_, "Print all settings, defaults included");
        check.add_flag("--schema", schema_, "Print the JSON Schema of the settings");
    }

    void declare_files() {
        auto& offline = with_settings(command("process", "Send files through the pipeline, into a new master", [this] {
            return process(sources_, inputs_, given_plan(), directory_.value_or(""), without_mpi_,
                           without_stored_settings_);
        }));
        add_inputs(with_ranks(offline))->required();
        add_scan_plan(offline);
        add_named_lists(offline);
        offline.add_flag("--no-stored-settings", without_stored_settings_,
                         "Start from the defaults, not from the settings that a master of this program has stored");
        offline.add_option("-o,--output", directory_, "The directory for the new files")->required();

        auto& indexer = with_settings(command("index", "Find the lattices in lists of spots", [this] {
            return index_lists(sources_, inputs_, find_cell_, client_.json);
        }));
        indexer.add_option("list", inputs_, "Reciprocal vectors, or a SPOT.XDS with its XDS.INP beside it")->required();
        indexer.add_flag("--find-cell", find_cell_, "Search for the cell, though the settings or the list give one");
        indexer.add_flag("--json", client_.json, "Print a line of JSON for each list");

        auto& recovery =
            with_settings(command("recover", "Finish the files of series that a crash or a full disk left open",
                                  [this] { return recover(sources_, directory_, force_); }));
        recovery.add_option(
            "directory", directory_,
            "Where to look, instead of writer.directory; or a recovery or rejected file to make series of");
        recovery.add_flag("--force", force_,
                          "Where the file system has no locks: vouch that no daemon is writing there");
    }

    void declare_fit() {
        auto& fit = with_settings(command("fit", "Fit an ellipsoid to a small-angle scattering curve or pattern",
                                          [this] { return fit_curve(sources_, fit_); }));
        const auto add_list = [&](const char* name, std::vector<std::string>& list, const char* form,
                                  const char* help) {
            fit.add_option(name, list, help)->type_name(form)->allow_extra_args(false);
        };
        fit.add_option("curve", fit_.file,
                       "Columns of q, I and error or of qx, qy, I and error; or NXcanSAS, canSAS XML or PDH")
            ->required();
        add_list("--fix", fit_.fixed, "NAME=VALUE", "Hold a parameter, by its name in sasmodels");
        add_list("--free", fit_.free, "NAME[=START]",
                 "Fit a parameter [the radii, scale and background; in 2D also phi]");
        add_list("--limits", fit_.limits, "NAME=MIN:MAX", "Fit a parameter within these");
        fit.add_option("--columns", fit_.columns, "In place of the file's titles, such as q,I,error; - passes one over")
            ->type_name("NAME,...");
        fit.add_option("--q-unit", fit_.q_unit, "That of the file, if it names none")
            ->check(CLI::IsMember({"1/A", "1/nm"}));
        fit.add_option("--dimensions", fit_.dimensions, "Whether it is a curve or a pattern [as it looks]")
            ->check(CLI::IsMember({1, 2}));
        add_number(fit, "--q-min", fit_.q_min_inv_A, "The least q that is fitted, in 1/A", 0, 1e3);
        add_number(fit, "--q-max", fit_.q_max_inv_A, "The greatest", 0, 1e3);
        add_list("--exclude", fit_.excluded, "AXIS=FROM:TO", "Leave out a range of q, qx or qy, in 1/A");
        fit.add_option("--svg", fit_.svg, "Draw data, fit and residuals into this file")->type_name("FILE");
        fit.add_flag("--json", fit_.json, "Print JSON");

        with_settings(command("model", "Work out the ellipsoid's intensity for each line of JSON on standard input",
                              [this] { return evaluate_model(sources_); }));
    }

    void declare_senders() {
        auto& player = command("replay", "Act as a detector that sends these files, or record what one sends", [this] {
            return recording_ ? record(send_.endpoint, *recording_, series_to_record_)
                              : replay(inputs_, given_plan(), send_);
        });
        with_sender(player, "Frames a second [as fast as they are taken]");
        auto& source = *player.add_option_group("What to do")->require_option(1);
        add_inputs(source, "recorded messages, ");
        auto* recorder =
            source
                .add_option("--record", recording_, "Connect to --endpoint, and save its raw messages in this new file")
                ->type_name("FILE");
        player.add_option("--series", series_to_record_, "Series to record; 0 for all until it is interrupted")
            ->capture_default_str()
            ->needs(recorder);
        add_scan_plan(player)->excludes(recorder);
        add_named_lists(player);
        recorder->excludes(player.get_option("--image-keys"))->excludes(player.get_option("--angles"));

        auto& simulation =
            command("simulate", "Act as a detector that sees a crystal, a solution or a phantom", [this] {
                scene_.crystal.pixel_type = pixel_type_named(pixel_type_).value_or(scene_.crystal.pixel_type);
                scene_.crystal.encoding = encoding_named(encoding_).value_or(scene_.crystal.encoding);
                return simulate(chosen_scene("simulate"), send_, truth_file_);
            });
        with_scenes(with_sender(simulation, "Frames a second; 0 for as fast as possible [20]"), "--scene");
        simulation.add_flag("--buffer", scene_.solution.buffer, "For saxs: leave the particles out");
        add_number(simulation, "--increment", scene_.crystal.increment_deg, "Degrees of rotation per frame", -5, 5)
            ->capture_default_str();
        simulation.add_option("--pixel-type", pixel_type_, "The pixels' type")
            ->check(CLI::IsMember({"uint8", "uint16", "uint32", "int8", "int16", "int32"}))
            ->capture_default_str();
        simulation.add_option("--compression", encoding_, "How frames are compressed")
            ->check(CLI::IsMember({"bslz4", "bszstd", "lz4", "raw"}))
            ->capture_default_str();
        simulation.add_option("--seed", scene_.crystal.seed, "The same seed gives the same frames")
            ->capture_default_str();
        simulation.add_option("--truth", truth_file_, "Write every planted reflection to this CSV file");
    }

    void declare_clients() {
        auto& watcher = with_client(
            command("status", "Show what the daemon is doing", [this] { return status(sources_, client_); }));
        watcher.add_flag("--json", client_.json, "Print the daemon's answer as JSON");
        watcher.add_flag("--watch", client_.watch, "Keep showing it, twice a second");
        auto& control = with_client(command("ctl", "Send a command to the daemon",
                                            [this] { return ctl(sources_, client_, request_, inputs_); }));
        control
            .add_option("command", request_,
                        "status, settings, set, reload, prepare, wait, events, end, abort, monitor, history, restart, "
                        "proposals, apply_proposals, or a whole request in JSON")
            ->required();
        control.add_option("--token-file", client_.token_file, "Has the token for changes [access.token_file]")
            ->type_name("FILE")
            ->envname("BEAMBROKER_TOKEN_FILE");
        control.add_option("argument", inputs_,
                           "KEY=JSON, where a bare word is text; for apply_proposals, center, shadow or hot_pixels");
    }

    void declare_calibrate() {
        auto& maps = command("calibrate", "Derive an sCMOS camera's offset, gain and variance from darks and flats",
                             [this] { return calibrate(calibrate_); });
        maps.add_option("--dark", calibrate_.dark, "A series without light, as for process")
            ->type_name("FILE")
            ->required();
        maps.add_option("--flat", calibrate_.flats, "A series at one level of light; give it again for each level")
            ->type_name("FILE")
            ->required();
        maps.add_option("-o,--output", calibrate_.output, "The HDF5 file to make")->type_name("FILE")->required();
    }

    void declare_nufft() {
        auto& transform = with_settings(command("nufft", "Do a non-uniform Fourier transform of arrays in an HDF5 file",
                                                [this] { return transform_arrays(sources_, nufft_); }));
        const auto add_list = [&](const char* name, auto& list, const char* help) {
            return transform.add_option(name, list, help)->delimiter(',')->allow_extra_args(false)->type_name("N,...");
        };
        const CLI::Range length{1, std::numeric_limits<int>::max(), ""};
        transform.add_option("direction", nufft_.direction, "From modes to values at the nodes, or back")
            ->required()
            ->check(CLI::IsMember({"forward", "adjoint"}));
        transform.add_option("input", nufft_.input, "An HDF5 file with the nodes, and the modes or the values")
            ->required();
        transform.add_option("-o,--output", nufft_.output, "A new HDF5 file, for /values or /modes")->required();
        transform.add_option("--nodes", nufft_.nodes, "The dataset of nodes, [count, D], each from -0.5 to 0.5")
            ->capture_default_str();
        transform.add_option("--data", nufft_.data, "The dataset to transform [/modes, or /values for the adjoint]");
        add_list("--shape", nufft_.spec.shape, "That of the modes; the adjoint needs it")->check(length);
        add_list("--axes", nufft_.spec.axes, "The modes' axes to transform, the others being batched [all]");
        transform.add_option("--tolerance", nufft_.spec.tolerance,
                             "The relative error [1e-5 in float, 1e-9 in double]");
        transform.add_option("-m", nufft_.spec.m, "Instead of that, half the window's width, in steps of 0.5");
        transform.add_option("--sigma", nufft_.spec.sigma, "The oversampling")->capture_default_str();
        transform.add_option("--window", nufft_.window, "Or kaiser_bessel_rev, cosh_type, exp_sqrt, gauss or spline")
            ->capture_default_str();
        transform.add_option("--precompute", nufft_.precompute, "Or table, tensor or full")->capture_default_str();
        add_list("--block", nufft_.spec.block, "The cells in a block of sorted nodes, along each axis")->check(length);
        transform.add_option("--precision", nufft_.precision, "[double if either array needs it]")
            ->check(CLI::IsMember({"float", "double"}));
        transform.add_option("--repeat", nufft_.repeats, "Warm up, and then time this many transforms")->check(length);
        transform.add_option("--check", nufft_.checked, "Compare this many results with the direct sums")
            ->check(length);
        transform.add_flag("--force", nufft_.force, "Replace the output if it exists");
        transform.add_flag("--json", nufft_.json, "Print JSON");
    }

    void declare_bench() {
        auto& sizing = with_settings(command("bench", "Measure this machine's limits, and the daemon against them",
                                             [this] { return benchmark(sources_, bench_); }));
        const auto add_list = [&](const char* name, auto& chosen, const char* help, std::vector<std::string> choices) {
            sizing.add_option(name, chosen, help)->delimiter(',')->check(CLI::IsMember(std::move(choices)));
        };
        add_list("--only", bench_.parts, "The parts to measure [all]",
                 {"engine", "serve", "writer", "latency", "pages", "small", "memory", "index", "chain", "saxs", "ncs",
                  "nufft", "slice"});
        add_list("--frame", bench_.frames, "Backgrounds of 0.05, 0.5 or 5 counts a pixel [typical]",
                 {"light", "typical", "heavy"});
        add_list("--finder", bench_.finders, "The spot finders [that of the settings]", {"dispersion", "adaptive"});
        sizing.add_option("--input", bench_.inputs, "Files of real frames, as for process")->type_name("FILE");
        sizing.add_option("--lists", bench_.lists, "Lists of reciprocal vectors with their cell, as for index")
            ->type_name("FILE");
        sizing.add_option("--detector", bench_.detector, "The size of the simulated frames")
            ->check(CLI::IsMember(simulator::detector_names()))
            ->capture_default_str();
        sizing.add_option("--directory", bench_.directory, "Where to write [writer.directory if it exists, or here]");
        add_number(sizing, "--write-MB", bench_.write_MB, "The most to have on the disk at once", 1, 1e8)
            ->capture_default_str();
        add_number(sizing, "--seconds", bench_.seconds, "How long to measure each figure", 0.01, 3600)
            ->capture_default_str();
        sizing.add_option("--distinct", bench_.distinct_frames, "Different frames to rotate among")
            ->check(CLI::Range(1, 1000))
            ->capture_default_str();
        sizing.add_flag("--json", bench_.json, "Print JSON, and the table on standard error");
    }

    void declare_demo() {
        auto& show = with_settings(command("demo", "Run a simulated detector and the daemon together", [this] {
            return demo(sources_, chosen_scene("demo"), send_.rate_Hz.value_or(20), directory_);
        }));
        with_scenes(show, "scene");
        add_number(show, "--rate", send_.rate_Hz, "Frames a second [20]", 0, 1e7);
        show.add_option("-o,--output", directory_, "The directory for the files [demo-data]");
    }

    void declare_reference() {
        const auto generate = [this] {
            show(stdout, request_ == "man" ? man_page(app_) : bash_completion(app_, sources_.declarations));
            return exit_ok;
        };
        command("generate", "Print the man page, or the completion for bash", generate)
            .add_option("what", request_, "Which of them")
            ->required()
            ->check(CLI::IsMember({"man", "bash"}));
    }

    CLI::App app_{"Saves, analyses and publishes the frames of an X-ray detector.", "beambroker"};
    std::function<int()> chosen_;
    SettingsSources sources_;
    std::vector<std::string> inputs_;
    std::optional<std::string> directory_;
    std::optional<std::string> truth_file_;
    std::optional<std::string> recording_;
    std::optional<std::string> scan_plan_;
    NamedLists named_lists_;
    uint64_t series_to_record_ = 1;
    bool force_ = false;
    bool without_mpi_ = false;
    bool without_stored_settings_ = false;
    bool find_cell_ = false;
    std::string request_;
    std::string pixel_type_ = "uint16";
    std::string encoding_ = "bslz4";
    bool print_ = false;
    bool schema_ = false;
    SendOptions send_;
    ClientOptions client_;
    bench::Options bench_;
    FitOptions fit_;
    CalibrateOptions calibrate_;
    NufftOptions nufft_;
    simulator::Scene scene_;
};

}  // namespace

int run_program(int count, char** words, std::vector<TechniquePtr> techniques) {
    // A limit on file size must be a failed write, not the end of the program.
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
    h5::do_without_file_locks();
    // The usual soft limit of 1024 descriptors is there only for programs that use select().
    if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    try {
        return Program{std::make_shared<const Techniques>(std::move(techniques))}.run(count, words);
    } catch (const std::exception& error) {
        std::ignore = std::fprintf(stderr, "beambroker: %s\n", printable(error.what(), 4000).c_str());
        return exit_error;
    }
}

}  // namespace beambroker::cli

#include "analysis/nufft/direct.hpp"
#include "app/cli/command_line.hpp"
#include "app/nufft/arrays.hpp"
#include "app/nufft/tools.hpp"
#include "broker/executor/capacity.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "gpu/fft/selector.hpp"

namespace beambroker::nufft {
namespace {

struct NufftOptions {
    std::string direction;  ///< "forward" or "adjoint"
    std::string input;
    std::string output;
    std::string nodes = "/nodes";
    std::optional<std::string> data;
    Spec spec;  ///< but for the two below
    std::string window = name_of(spec.window);
    std::string precompute = name_of(spec.precompute);
    std::optional<std::string> precision;  ///< "float" or "double"
    size_t repeats = 1;
    size_t checked = 0;
    bool force = false;
    bool json = false;
};

class Command {
public:
    Command(const ComputeSettings& settings, const NufftOptions& options)
        : options_{options},
          forward_{options.direction == "forward"},
          data_{options.data.value_or(forward_ ? "/modes" : "/values")},
          spec_{options.spec},
          compute_{Compute::choose(settings)},
          fft_{choose_fft(settings, compute_, true, problems_)} {
        if (const std::optional<int> gpu = compute_.places.front().gpu) gpu::select_device(*gpu);
        spec_.window = parse_window(options.window);
        spec_.precompute = parse_precompute(options.precompute);
        spec_.timed = true;
    }

    Json run() {
        if (!forward_ && spec_.shape.empty()) fail("the adjoint needs the modes' shape: give --shape, such as 64,64");
        std::error_code unlike;
        if (std::filesystem::equivalent(options_.output, options_.input, unlike))
            fail("the output would replace the input, {}", options_.input);
        if (!options_.force && name_taken(options_.output)) fail("{} exists; --force replaces it", options_.output);

        const h5::Lock lock;
        const h5::Reader file = from_input([&] { return h5::Reader{options_.input}; });
        const bool wide = from_input([&] {
            return ArrayDataset{file, options_.nodes}.needs_double() || ArrayDataset{file, data_}.needs_double();
        });
        return options_.precision.value_or(wide ? "double" : "float") == "double" ? run_in<double>(file)
                                                                                  : run_in<float>(file);
    }

private:
    template <class Read>
    std::invoke_result_t<Read> from_input(const Read& read) const {
        return with_context(options_.input, read);
    }

    template <class Real>
    Json run_in(const h5::Reader& file) {
        const Array<Real> nodes = from_input([&] { return ArrayDataset{file, options_.nodes}.read_real<Real>(); });
        const auto input = from_input([&] { return ArrayDataset{file, data_}.read_complex<Real>(); });
        if (spec_.shape.empty()) spec_.shape = input.shape;
        const Direction direction = forward_ ? Direction::forward : Direction::adjoint;

        const FftBackend backend = fft_.wait();
        // The probe of another back end would share the GPU with what is timed.
        while (options_.repeats > 1 && fft_.status().probing)
            std::this_thread::sleep_for(std::chrono::milliseconds{20});
        const auto began = Clock::now();
        HostPlan<Real> plan{spec_, backend, fallbacks_};
        const double plan_s = seconds_since(began);
        const auto transform = [&](size_t repeats) {
            plan.set_nodes(nodes);
            return plan.transform(direction, input, repeats);
        };
        auto output = from_input([&] { return transform(1); });
        if (options_.repeats > 1) output = transform(options_.repeats);

        Json report = describe_plan(plan.layout(), nodes.shape.front(), plan.on_device() ? backend : FftBackend::fftw);
        const h5::Node result = h5::create_in_memory();
        write_complex(result, forward_ ? "values" : "modes", output).attribute("nufft", dump(report));
        replace_file(options_.output, h5::image_of(result));

        report["measured_error"] = nullptr;
        if (options_.checked > 0)
            report["measured_error"] =
                measure_error(plan.layout(), direction, nodes.data, input, output, options_.checked);
        const Times& times = plan.times();
        report["time_ms"] = {{"plan", 1e3 * plan_s},
                             {"nodes", 1e3 * times.nodes_s},
                             {"convolve", 1e3 * times.convolve_s},
                             {"fft", 1e3 * times.fft_s},
                             {"deconvolve", 1e3 * times.deconvolve_s},
                             {"transform", 1e3 * plan.transform_s()}};
        report["warnings"] = problems_.summary().lines;
        return report;
    }

    Json describe_plan(const Layout& layout, size_t nodes, FftBackend backend) const {
        return {{"direction", options_.direction},
                {"precision", layout.is_double ? "double" : "float"},
                {"device", runs_on_device(backend) ? compute_.device : "CPU"},
                {"fft_backend", name_of(backend)},
                {"nodes", nodes},
                {"modes_shape", layout.shape},
                {"values_shape", layout.values_shape(nodes)},
                {"axes", layout.axes},
                {"window", name_of(layout.window)},
                {"precompute", name_of(layout.precompute)},
                {"m", layout.width / 2.0},
                {"sigma", layout.sigma},
                {"fine_shape", layout.fine_shape},
                {"block", layout.block},
                {"error_bound", layout.error_bound}};
    }

    const NufftOptions& options_;
    bool forward_;
    std::string data_;
    Spec spec_;
    Compute compute_;
    Problems problems_;
    gpu::Fallbacks fallbacks_{problems_};
    fft::Selector fft_;
};

std::string transform_text(const Json& report) {
    const auto text = [&](const char* key) { return report.at(key).get<std::string>(); };
    const auto number = [&](const char* key) { return report.at(key).get<double>(); };
    const auto shape = [&](const char* key) { return describe(report.at(key).get<std::vector<size_t>>()); };
    std::vector<std::string> times;
    for (const auto& time : report.at("time_ms").items())
        times.push_back(fmt::format("{} {:.3f}", time.key(), time.value().get<double>()));
    return fmt::format("{:8} modes {}, values {}, in {} on {} with {}\n", text("direction"), shape("modes_shape"),
                       shape("values_shape"), text("precision"), text("device"), text("fft_backend")) +
           fmt::format("window   {} ({}), m {}, sigma {}; fine grid {} in blocks of {}\n", text("window"),
                       text("precompute"), number("m"), number("sigma"), shape("fine_shape"), shape("block")) +
           fmt::format("error    bound {:.1e}{}\n", number("error_bound"),
                       report.at("measured_error").is_null()
                           ? ""
                           : fmt::format(", measured {:.1e}", number("measured_error"))) +
           fmt::format("ms       {}\n", join(times, ", "));
}

int transform_arrays(const SettingsSources& sources, const NufftOptions& options) {
    const Json report = Command{load_settings(sources)->compute, options}.run();
    if (options.json) {
        cli::show(stdout, dump(report, 2) + '\n');
        return cli::exit_ok;
    }
    for (const Json& warning : report.at("warnings"))
        cli::show(stderr, fmt::format("warning: {}\n", warning.get<std::string>()));
    cli::show(stdout, transform_text(report));
    return cli::exit_ok;
}

}  // namespace

void add_command(cli::CommandLine& line) {
    auto& options = line.keep<NufftOptions>();
    auto& transform =
        line.command_with_settings("nufft", "Do a non-uniform Fourier transform of arrays in an HDF5 file",
                                   [&] { return transform_arrays(line.sources, options); });
    const auto add_list = [&](const char* name, auto& list, const char* help) {
        return transform.add_option(name, list, help)->delimiter(',')->allow_extra_args(false)->type_name("N,...");
    };
    const CLI::Range length{1, std::numeric_limits<int>::max(), ""};
    transform.add_option("direction", options.direction, "From modes to values at the nodes, or back")
        ->required()
        ->check(CLI::IsMember({"forward", "adjoint"}));
    transform.add_option("input", options.input, "An HDF5 file with the nodes, and the modes or the values")
        ->required();
    transform.add_option("-o,--output", options.output, "A new HDF5 file, for /values or /modes")->required();
    transform.add_option("--nodes", options.nodes, "The dataset of nodes, [count, D], each from -0.5 to 0.5")
        ->capture_default_str();
    transform.add_option("--data", options.data, "The dataset to transform [/modes, or /values for the adjoint]");
    add_list("--shape", options.spec.shape, "That of the modes; the adjoint needs it")->check(length);
    add_list("--axes", options.spec.axes, "The modes' axes to transform, the others being batched [all]");
    transform.add_option("--tolerance", options.spec.tolerance, "The relative error [1e-5 in float, 1e-9 in double]");
    transform.add_option("-m", options.spec.m, "Instead of that, half the window's width, in steps of 0.5");
    transform.add_option("--sigma", options.spec.sigma, "The oversampling")->capture_default_str();
    transform.add_option("--window", options.window, "Or kaiser_bessel_rev, cosh_type, exp_sqrt, gauss or spline")
        ->capture_default_str();
    transform.add_option("--precompute", options.precompute, "Or table, tensor or full")->capture_default_str();
    add_list("--block", options.spec.block, "The cells in a block of sorted nodes, along each axis")->check(length);
    transform.add_option("--precision", options.precision, "[double if either array needs it]")
        ->check(CLI::IsMember({"float", "double"}));
    transform.add_option("--repeat", options.repeats, "Warm up, and then time this many transforms")->check(length);
    transform.add_option("--check", options.checked, "Compare this many results with the direct sums")->check(length);
    transform.add_flag("--force", options.force, "Replace the output if it exists");
    transform.add_flag("--json", options.json, "Print JSON");
}

}  // namespace beambroker::nufft

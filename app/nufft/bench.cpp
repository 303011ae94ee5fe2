#include <algorithm>
#include <numbers>
#include <random>

#include "analysis/nufft/host_plan.hpp"
#include "app/cli/command_line.hpp"
#include "app/nufft/tools.hpp"
#include "core/median.hpp"

namespace beambroker::nufft {
namespace {

using Values = Array<std::complex<float>>;
using Exact = Array<std::complex<double>>;

Array<float> polar_nodes(size_t angles, size_t radii) {
    Array<float> nodes{{angles * radii, 2}};
    for (size_t angle = 0; angle < angles; ++angle) {
        const auto along = std::polar(1.0, std::numbers::pi * static_cast<double>(angle) / static_cast<double>(angles));
        for (size_t i = 0; i < radii; ++i) {
            const std::complex<float> node{along * (static_cast<double>(i) / static_cast<double>(radii) - 0.5)};
            nodes.data.insert(nodes.data.end(), {node.imag(), node.real()});
        }
    }
    return nodes;
}

double error_of(const Values& found, const Exact& exact) {
    double wrong = 0;
    double right = 0;
    for (size_t i = 0; i < exact.data.size(); ++i) {
        wrong += std::norm(std::complex<double>{found.data[i]} - exact.data[i]);
        right += std::norm(exact.data[i]);
    }
    return std::sqrt(wrong / right);
}

class NufftMeasurement {
public:
    NufftMeasurement(const bench::Context& context, FftBackend backend) : context_{context}, backend_{backend} {}

    Array<float> random_nodes(size_t count) {
        Array<float> nodes{{count, 2}, std::vector<float>(2 * count)};
        std::ranges::generate(nodes.data, [&] { return uniform_(random_); });
        return nodes;
    }

    /// The errors are over every result, against the CPU engine in double precision.
    void run(const std::string& name, size_t length, const Array<float>& nodes, const std::vector<Direction>& ways) {
        const std::vector<size_t> shape{length, length};
        HostPlan<double> judge{{.shape = shape, .tolerance = 1e-8}, FftBackend::fftw, context_.fallbacks};
        judge.set_nodes({nodes.shape, {nodes.data.begin(), nodes.data.end()}});
        for (const Direction direction : ways) {
            const bool is_forward = direction == Direction::forward;
            Values input{is_forward ? shape : std::vector{nodes.shape[0]}};
            input.data.resize(is_forward ? length * length : nodes.shape[0]);
            std::ranges::generate(input.data, [&] { return std::complex{uniform_(random_), uniform_(random_)}; });
            const Exact exact = judge.transform(direction, {input.shape, {input.data.begin(), input.data.end()}});
            const auto add = [&](const char* accuracy, const Spec& spec) {
                bench::Row row{"nufft", is_forward ? "forward" : "adjoint", name, accuracy, 0, "ms"};
                measure(spec, direction, nodes, input, exact, row);
                context_.report.rows.push_back(std::move(row));
            };
            add("tolerance 1e-5", {.shape = shape, .tolerance = 1e-5});
            // About the error that FINUFFT has at that tolerance, if it is spared rounding.
            add("m 3.5, sigma 1.5", {.shape = shape, .m = 3.5, .sigma = 1.5});
        }
    }

private:
    void measure(Spec spec, Direction direction, const Array<float>& nodes, const Values& input, const Exact& exact,
                 bench::Row& row) {
        const bool on_device = runs_on_device(backend_);
        const auto warm_plan = [&](bool timed) {
            spec.timed = timed;
            HostPlan<float> plan{spec, backend_, context_.fallbacks};
            for (int round = 0; round < (on_device ? 2 : 1); ++round) plan.set_nodes(nodes);
            if (on_device) plan.transform(direction, input, 10);
            return plan;
        };
        // On the device, marking the phases would add to the whole.
        HostPlan<float> plan = warm_plan(!on_device);
        std::vector<double> times_s;
        double error = 0;
        for (const auto began = Clock::now(); times_s.empty() || seconds_since(began) < context_.options.seconds / 3;) {
            error = error_of(plan.transform(direction, input, on_device ? 100 : 1), exact);
            times_s.push_back(plan.transform_s());
            context_.report.count_result(error <= plan.layout().error_bound);
        }
        row.figure = 1e3 * median(times_s);
        const Times phases = on_device ? warm_plan(true).times() : plan.times();
        row.details = {
            {"error", error}, {"nodes", static_cast<double>(nodes.shape[0])}, {"set_nodes_ms", 1e3 * phases.nodes_s}};
        row.stage_time_ms = {{"convolve", 1e3 * phases.convolve_s},
                             {"fft", 1e3 * phases.fft_s},
                             {"deconvolve", 1e3 * phases.deconvolve_s}};
    }

    const bench::Context& context_;
    FftBackend backend_;
    std::mt19937 random_{1};  // NOLINT(*-random-generator-seed,cert-msc*)
    std::uniform_real_distribution<float> uniform_{-0.5, 0.5};
};

/// Two-dimensional transforms in float, with the arrays already in place: 1024 x 1024 modes with a million random
/// nodes; and on a GPU also 2048 x 2048, with 3.7 million random nodes and with the polar ones of 1,800 projections.
void measure_nufft(const bench::Context& context) {
    const FftBackend backend = context.fft().wait();
    NufftMeasurement measurement{context, backend};
    const std::vector both{Direction::adjoint, Direction::forward};
    measurement.run("1024^2 random", 1024, measurement.random_nodes(1'000'000), both);
    if (!runs_on_device(backend)) return;
    measurement.run("2048^2 random", 2048, measurement.random_nodes(3'700'000), both);
    measurement.run("2048^2 polar", 2048, polar_nodes(1800, 4096), {Direction::adjoint});
}

}  // namespace

void add_benchmark(cli::CommandLine& line) {
    line.benchmarks.push_back({"nufft", measure_nufft});
}

}  // namespace beambroker::nufft

#pragma once

#include <CLI/CLI.hpp>

#include "broker/cli/nufft.hpp"

namespace beambroker::cli {

/// In a header, so that CLI11 is compiled only once.
inline void add_flags(CLI::App& command, NufftOptions& options) {
    const auto add_list = [&](const char* name, auto& list, const char* help) {
        return command.add_option(name, list, help)->delimiter(',')->allow_extra_args(false)->type_name("N,...");
    };
    const CLI::Range length{1, std::numeric_limits<int>::max(), ""};
    command.add_option("direction", options.direction, "From modes to values at the nodes, or back")
        ->required()
        ->check(CLI::IsMember({"forward", "adjoint"}));
    command.add_option("input", options.input, "An HDF5 file with the nodes, and the modes or the values")->required();
    command.add_option("-o,--output", options.output, "A new HDF5 file, for /values or /modes")->required();
    command.add_option("--nodes", options.nodes, "The dataset of nodes, [count, D], each from -0.5 to 0.5")
        ->capture_default_str();
    command.add_option("--data", options.data, "The dataset to transform [/modes, or /values for the adjoint]");
    add_list("--shape", options.spec.shape, "That of the modes; the adjoint needs it")->check(length);
    add_list("--axes", options.spec.axes, "The modes' axes to transform, the others being batched [all]");
    command.add_option("--tolerance", options.spec.tolerance, "The relative error [1e-5 in float, 1e-9 in double]");
    command.add_option("-m", options.spec.m, "Instead of that, half the window's width, in steps of 0.5");
    command.add_option("--sigma", options.spec.sigma, "The oversampling")->capture_default_str();
    command.add_option("--window", options.window, "Or kaiser_bessel_rev, cosh_type, exp_sqrt, gauss or spline")
        ->capture_default_str();
    command.add_option("--precompute", options.precompute, "Or table, tensor or full")->capture_default_str();
    add_list("--block", options.spec.block, "The cells in a block of sorted nodes, along each axis")->check(length);
    command.add_option("--precision", options.precision, "[double if either array needs it]")
        ->check(CLI::IsMember({"float", "double"}));
    command.add_option("--repeat", options.repeats, "Warm up, and then time this many transforms")->check(length);
    command.add_option("--check", options.checked, "Compare this many results with the direct sums")->check(length);
    command.add_flag("--force", options.force, "Replace the output if it exists");
    command.add_flag("--json", options.json, "Print JSON");
}

}  // namespace beambroker::cli

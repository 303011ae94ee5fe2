#pragma once

#include <optional>
#include <string>

#include "analysis/nufft/spec.hpp"
#include "config/load.hpp"

namespace beambroker::cli {

struct NufftOptions {
    std::string direction;  ///< "forward" or "adjoint"
    std::string input;
    std::string output;
    std::string nodes = "/nodes";
    std::optional<std::string> data;
    nufft::Spec spec;  ///< but for the two below
    std::string window = name_of(spec.window);
    std::string precompute = name_of(spec.precompute);
    std::optional<std::string> precision;  ///< "float" or "double"
    size_t repeats = 1;
    size_t checked = 0;
    bool force = false;
    bool json = false;
};

int transform_arrays(const SettingsSources& sources, const NufftOptions& options);

}  // namespace beambroker::cli

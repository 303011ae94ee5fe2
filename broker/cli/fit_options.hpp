#pragma once

#include <optional>
#include <string>
#include <vector>

namespace beambroker::cli {

struct FitOptions {
    std::string file;
    std::vector<std::string> fixed;   ///< NAME=VALUE
    std::vector<std::string> free;    ///< NAME, or NAME=START
    std::vector<std::string> limits;  ///< NAME=MIN:MAX
    std::optional<std::string> columns;
    std::optional<std::string> q_unit;
    std::optional<int> dimensions;
    std::optional<double> q_min_inv_A;
    std::optional<double> q_max_inv_A;
    std::vector<std::string> excluded;  ///< AXIS=FROM:TO
    std::optional<std::string> svg;
    bool json = false;
};

}  // namespace beambroker::cli

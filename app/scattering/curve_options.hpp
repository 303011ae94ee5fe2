#pragma once

#include "analysis/scattering/settings.hpp"
#include "app/cli/command_line.hpp"
#include "core/curve.hpp"

namespace beambroker::saxs {

/// How the commands that take a curve's file read it.
struct CurveOptions {
    struct Read {
        Curve curve;  ///< within the settings' range of q
        bool lacks_buffer;
    };

    std::string file;
    std::optional<std::string> columns;
    std::optional<std::string> q_unit;
    std::optional<int> dimensions;
    std::optional<double> q_min_inv_A;
    std::optional<double> q_max_inv_A;

    void add_to(CLI::App& command, const char* file_help);
    void assign(SettingsSources& sources) const;
    Read read(const Settings& settings, std::vector<std::string>& warnings) const;
};

}  // namespace beambroker::saxs

#pragma once

#include <string>
#include <vector>

namespace beambroker::cli {

struct CalibrateOptions {
    std::vector<std::string> dark;
    std::vector<std::vector<std::string>> flats;  ///< the files of each level of light
    std::string output;
};

/// Writes an sCMOS camera's maps of offset, variance and gain.
int calibrate(const CalibrateOptions& options);

}  // namespace beambroker::cli

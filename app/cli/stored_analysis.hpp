#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace beambroker {

/// How the frames in masters of ours were analysed, so that `process` can make the same results again. Geometry, mask
/// and detector are in a master's description of the experiment, and nothing here belongs to the recording machine.
struct StoredAnalysis {
    /// Frames with the same settings, up to the next stretch.
    struct Stretch {
        uint64_t first_frame = 0;
        std::vector<std::string> assignments;
    };

    std::vector<Stretch> stretches;  ///< empty if no input is a master of ours
    std::vector<double> monitor;     ///< what commands gave for each frame, or NaN; empty if they gave nothing
    bool is_buffer = false;
    bool distance_was_set = false;                 ///< by a setting, so it holds however unusual it is
    std::map<std::string, std::string> checksums;  ///< of the files that the stretches name, as far as they are known
    std::string buffer_fault;                      ///< why the buffer that the stretches name cannot be had
};

/// Frames are numbered through all inputs, as `open_inputs` numbers them.
StoredAnalysis read_stored_analysis(const std::vector<std::string>& inputs);

}  // namespace beambroker

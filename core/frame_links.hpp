#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace beambroker {

/// Where the pixels are of a series that is saved without them. File names are absolute.
struct FrameLinks {
    /// Frames of one channel, which are all the rows of a dataset.
    struct Stack {
        std::string file;
        std::string dataset;
        std::vector<uint64_t> dims;  ///< [y, x], [n, y, x] or [n, channel, y, x]
        uint64_t first_id = 0;
        uint64_t channel = 0;
        uint64_t channel_in_dataset = 0;
    };

    /// One of a master's links to its numbered data files.
    struct DataFile {
        std::string name;
        std::string file;
        std::string dataset;
    };

    std::vector<Stack> stacks;
    std::vector<DataFile> data_files;
    // With these, the frames can be read again as they were the first time.
    std::vector<std::string> inputs;
    bool plan_is_imposed = false;
};

}  // namespace beambroker

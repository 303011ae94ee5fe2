#pragma once

#include <string>

#include "core/frame.hpp"
#include "core/jungfrau.hpp"

/// The ZeroMQ stream of slsDetectorPackage, as a JUNGFRAU's receivers send it: a socket for each port, which has a
/// module or half of one.
namespace beambroker::sls {

constexpr size_t packet_bytes = 8192;

/// Each has a pedestal of its own.
struct Mode {
    bool high_gain = false;
    uint32_t storage_cell = 15;

    bool operator==(const Mode&) const = default;
};

struct PortMessage {
    bool ends_run = false;      ///< then it has nothing else
    uint64_t frame_number = 0;  ///< the detector's, which goes on from run to run
    uint64_t frame_index = 0;   ///< from the first frame that this port caught in the run
    uint64_t file_index = 0;
    double progress_percent = 0;
    uint32_t rows = 0;
    uint32_t missing_packets = 0;
    uint64_t timestamp = 0;  ///< in 100 ns
    uint64_t exposure = 0;   ///< likewise
    uint64_t bunch_id = 0;
    uint32_t event_code = 0;
    uint32_t forced_gain = 0;  ///< 1 or 2 in a dark run
    Mode mode;
    std::string added_json;  ///< the user's own header, or empty
    SharedBytes words;

    uint64_t first_number() const { return frame_number - frame_index; }
    uint16_t word(size_t pixel) const { return load_little_endian<uint16_t>(words.view.data() + 2 * pixel); }
    size_t pixels() const { return size_t{rows} * jungfrau::module_width; }
    /// Whether the receiver has filled what is missing with a word that is no reading, as it does unless told not to.
    bool is_padded() const;
};

/// Throws an Error unless it is a JUNGFRAU's.
PortMessage read_message(const RawMessage& message);
RawMessage write_message(const PortMessage& message, size_t port, size_t ports);

}  // namespace beambroker::sls

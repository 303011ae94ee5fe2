#include "input/stream/sls_message.hpp"

#include <nlohmann/json.hpp>

#include "config/json_text.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::sls {
namespace {

constexpr uint64_t jungfrau_type = 3;
constexpr uint64_t json_version = 5;
// The bits of detSpec3.
constexpr uint32_t high_gain_bit = 0;
constexpr uint32_t storage_cell_shift = 8;
constexpr uint32_t forced_shift = 12;
constexpr uint32_t event_code_shift = 16;

uint64_t whole_at(const nlohmann::json& fields, const char* key, std::optional<uint64_t> otherwise = std::nullopt) {
    const auto value = fields.find(key);
    if (value == fields.end() && otherwise) return *otherwise;
    if (value == fields.end()) fail("its header has no {}", key);
    if (value->is_boolean()) return *value ? 1 : 0;
    if (!value->is_number_unsigned()) fail("its {} is {}, which is not a whole number", key, printable(value->dump()));
    return *value;
}

uint32_t rows_in(const nlohmann::json& fields) {
    if (const uint64_t type = whole_at(fields, "detType", jungfrau_type); type != jungfrau_type)
        fail("its detType is {}, and only a JUNGFRAU's, {}, is supported", type, jungfrau_type);
    if (whole_at(fields, "bitmode", 16) != 16) fail("its bitmode is not 16");
    if (whole_at(fields, "flipRows", 0) != 0)
        fail("it asks for its rows to be flipped, which a JUNGFRAU does by itself");
    const nlohmann::json shape = fields.value("shape", nlohmann::json{});
    for (const uint32_t rows : {jungfrau::module_height, jungfrau::chip_px}) {
        if (shape == nlohmann::json::array({jungfrau::module_width, rows})) return rows;
    }
    fail("its shape is {}, which is neither a module's, [1024, 512], nor half a module's", printable(shape.dump()));
}

}  // namespace

bool PortMessage::is_padded() const {
    uint32_t padded = 0;
    for (size_t at = 0; at < words.size(); at += packet_bytes)
        padded += std::ranges::count(words.view.subspan(at, packet_bytes), 0xFF) == packet_bytes ? 1 : 0;
    return padded >= missing_packets;
}

PortMessage read_message(const RawMessage& message) try {
    if (message.parts.empty() || message.parts.size() > 2)
        fail("it has {} parts, where a receiver sends a header and its pixels", message.parts.size());
    const std::string_view text = text_of(message.parts.front().view);
    const nlohmann::json fields = parse_json(text.substr(0, text.find('\0')));
    if (!fields.is_object()) fail("its header is not a JSON object");
    if (whole_at(fields, "data") == 0) return {.ends_run = true};

    const uint64_t bits = whole_at(fields, "detSpec3", 0);
    const nlohmann::json progress = fields.value("progress", nlohmann::json{});
    const nlohmann::json added = fields.value("addJsonHeader", nlohmann::json{});
    const uint64_t forced = bits >> forced_shift & 3;
    PortMessage read{.frame_number = whole_at(fields, "frameNumber"),
                     .frame_index = whole_at(fields, "frameIndex"),
                     .file_index = whole_at(fields, "fileIndex", 0),
                     .progress_percent = progress.is_number() ? progress.get<double>() : 0,
                     .rows = rows_in(fields),
                     .timestamp = whole_at(fields, "timestamp", 0),
                     .exposure = whole_at(fields, "expLength", 0),
                     .bunch_id = whole_at(fields, "detSpec1", 0),
                     .event_code = static_cast<uint32_t>(bits >> event_code_shift & 0xFF),
                     .forced_gain = static_cast<uint32_t>(std::min<uint64_t>(forced, 2)),
                     .mode = {(bits >> high_gain_bit & 1) != 0, static_cast<uint32_t>(bits >> storage_cell_shift & 15)},
                     .added_json = added.empty() ? "" : added.dump(),
                     .words = message.parts.back()};
    if (read.frame_index > read.frame_number) fail("its frameIndex is above its frameNumber");
    if (message.parts.size() != 2 || read.words.size() != 2 * read.pixels())
        fail("it has {} bytes of pixels, but its shape needs {}", message.parts.size() == 2 ? read.words.size() : 0,
             2 * read.pixels());
    const uint64_t packets = read.words.size() / packet_bytes;
    const uint64_t caught = std::min(whole_at(fields, "packetNumber", packets), packets);
    // The count is only believed of an image that is not complete, since not every sender keeps it.
    if (whole_at(fields, "completeImage", caught == packets ? 1 : 0) == 0)
        read.missing_packets = static_cast<uint32_t>(std::max<uint64_t>(packets - caught, 1));
    return read;
} catch (const Error& error) {
    fail("a message of {} bytes cannot be read as slsDetectorPackage's: {}", message.size(), error.what());
}

RawMessage write_message(const PortMessage& message, size_t port, size_t ports) {
    const uint32_t forced = message.forced_gain == 2 ? 3 : message.forced_gain;
    const nlohmann::json fields{{"jsonversion", json_version},
                                {"data", message.ends_run ? 0 : 1},
                                {"bitmode", 16},
                                {"detType", jungfrau_type},
                                {"fileIndex", message.file_index},
                                {"detshape", {1, ports}},
                                {"shape", {jungfrau::module_width, message.rows}},
                                {"size", message.words.size()},
                                {"frameIndex", message.frame_index},
                                {"frameNumber", message.frame_number},
                                {"progress", message.progress_percent},
                                {"completeImage", message.missing_packets == 0 ? 1 : 0},
                                {"packetNumber", message.words.size() / packet_bytes - message.missing_packets},
                                {"expLength", message.exposure},
                                {"timestamp", message.timestamp},
                                {"modId", port},
                                {"row", port},
                                {"column", 0},
                                {"flipRows", 0},
                                {"detSpec1", message.bunch_id},
                                {"detSpec3", (message.mode.high_gain ? 1U : 0U) << high_gain_bit |
                                                 message.mode.storage_cell << storage_cell_shift |
                                                 forced << forced_shift | message.event_code << event_code_shift}};
    RawMessage written{{json_part(fields)}};
    if (!message.ends_run) written.parts.push_back(message.words);
    return written;
}

}  // namespace beambroker::sls

#include "writer/aside_file.hpp"

#include <array>

#include <cbor.h>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/frame.hpp"
#include "core/text.hpp"
#include "core/time.hpp"

namespace beambroker {

// The parts are written from where they lie, since a message can have gigabytes.
void AsideFile::append(const RawMessage& message, const std::string& reason) {
    uint64_t end = end_;
    const auto write = [&](ByteSpan bytes) { file_.write_at(std::exchange(end, end + bytes.size()), bytes); };
    const auto write_head = [&](const auto& encode, size_t count) {
        std::array<uint8_t, 9> head{};
        write(ByteSpan{head}.first(encode(count, head.data(), head.size())));
    };
    const Bytes rest = nlohmann::json::to_cbor(
        {{"reason", valid_utf8(reason)}, {"time", format_date(std::chrono::system_clock::now())}});
    try {
        write(bytes_of(kept_message_opening));
        if (message.parts.size() != 1) write_head(cbor_encode_array_start, message.parts.size());
        for (const SharedBytes& part : message.parts) {
            write_head(cbor_encode_bytestring_start, part.size());
            write(part.view);
        }
        write(ByteSpan{rest}.subspan(1));  // without the head of its own map
    } catch (const Error&) {
        file_.truncate(end_);  // so that the entries before it can still be read as a whole
        throw;
    }
    end_ = end;
}

}  // namespace beambroker

#include "writer/aside_file.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/time.hpp"

namespace beambroker {

void AsideFile::append(ByteSpan message, const std::string& reason) {
    const Bytes entry =
        nlohmann::json::to_cbor({{"time", format_date(std::chrono::system_clock::now())},
                                 {"reason", valid_utf8(reason)},
                                 {"message", nlohmann::json::binary({message.begin(), message.end()})}});
    try {
        file_.write_at(end_, entry);
    } catch (const Error&) {
        file_.truncate(end_);  // so that the entries before it can still be read as a whole
        throw;
    }
    end_ += entry.size();
}

}  // namespace beambroker

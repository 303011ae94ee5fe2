#include "writer/aside_file.hpp"

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "core/time.hpp"

namespace beambroker {

void AsideFile::append(ByteSpan message, const std::string& reason) {
    const Bytes entry =
        nlohmann::json::to_cbor({{"time", format_date(std::chrono::system_clock::now())},
                                 {"reason", valid_utf8(reason)},
                                 {"message", nlohmann::json::binary({message.begin(), message.end()})}});
    file_.write_at(end_, entry);
    end_ += entry.size();
}

}  // namespace beambroker

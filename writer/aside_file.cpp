#include "writer/aside_file.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/time.hpp"

namespace beambroker {

void AsideFile::append(const RawMessage& message, const std::string& reason) {
    using nlohmann::json;
    json parts = json::array();
    for (const SharedBytes& part : message.parts) parts.push_back(json::binary({part.view.begin(), part.view.end()}));
    json fields{{"time", format_date(std::chrono::system_clock::now())}, {"reason", valid_utf8(reason)}};
    fields["message"] = std::move(parts.size() == 1 ? parts.front() : parts);
    const Bytes entry = json::to_cbor(fields);
    try {
        file_.write_at(end_, entry);
    } catch (const Error&) {
        file_.truncate(end_);  // so that the entries before it can still be read as a whole
        throw;
    }
    end_ += entry.size();
}

}  // namespace beambroker

#pragma once

#include <string_view>

namespace beambroker {

/// The first bytes of each CBOR record in a file of messages that were kept aside.
constexpr std::string_view kept_message_opening = "\xA3\x67message";

}  // namespace beambroker

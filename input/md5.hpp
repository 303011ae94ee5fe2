#pragma once

#include <string>

#include "core/bytes.hpp"

/// The digest with which detectors' formats guard against damage, in the two spellings that they use.
namespace beambroker {

std::string md5_in_hexadecimal(ByteSpan bytes);
std::string md5_in_base64(ByteSpan bytes);

}  // namespace beambroker

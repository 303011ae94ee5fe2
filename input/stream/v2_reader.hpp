#pragma once

#include "input/stream/message.hpp"

/// DECTRIS Stream V2, and Jungfraujoch's dialect of it.
namespace beambroker::v2 {

Message read_message(const SharedBytes& message);

}  // namespace beambroker::v2

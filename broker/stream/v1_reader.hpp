#pragma once

#include "broker/stream/message.hpp"

/// DECTRIS Stream V1: messages of several parts, which are JSON or blobs.
namespace beambroker::v1 {

/// `message` has at least one part.
Message read_message(const RawMessage& message);

}  // namespace beambroker::v1

#pragma once

#include <span>
#include <string_view>

#include "input/stream/cbor_reader.hpp"
#include "input/stream/message.hpp"

/// DECTRIS Stream V2, and Jungfraujoch's dialect of it.
namespace beambroker::v2 {

Message read_message(const SharedBytes& message);

/// A field that another protocol has under another name.
struct Alias {
    std::string_view in_v2;
    std::string_view sent_as;
};

/// How another protocol's header differs from a start message.
struct Variant {
    std::span<const Alias> aliases;
    bool may_lack_size = false;
};

/// Only the image size is required. Any other field that is invalid costs a warning in the header.
SeriesHeader read_start(const cbor::Item& message, SeriesKey key, const Variant& variant = {});

}  // namespace beambroker::v2

#pragma once

#include <optional>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

/// The header of areaDetector's ADZMQ. It looks like JSON, but the attributes at its end are printed as they are: a
/// text between quotes with nothing escaped, and an 8-bit number as one bare byte.
namespace beambroker::camera::adzmq {

struct Header {
    std::string_view fields;      ///< up to the value of "ndattr", which is JSON but for numbers that are not finite
    std::string_view attributes;  ///< that value, without its braces
    /// It is spaced as by ADZMQ itself and by no JSON library, so a backslash is a backslash even where it could be an
    /// escape.
    bool is_verbatim = false;
};

/// Nothing unless the text ends with an object named "ndattr".
std::optional<Header> split_header(std::string_view text);

/// An object with "ndattr". A number that is not finite is null there, and is named in "ndattr_not_finite". Null if the
/// text cannot be parted into attributes.
nlohmann::json read_attributes(const Header& header);

/// Bytes that are not UTF-8 are taken as Latin-1, so that none is lost.
nlohmann::json text_value(std::string_view bytes);

}  // namespace beambroker::camera::adzmq

#pragma once

#include <map>
#include <string>
#include <string_view>

#include "input/number_array.hpp"

namespace beambroker {

/// The "Key = value ;" entries between a pair of braces. Keys may be in any case.
class EdfHeader {
public:
    EdfHeader() = default;
    /// Takes the header from the start of `rest`.
    explicit EdfHeader(ByteSpan& rest);

    /// Version 2 may begin with a header that has no image, but values for all the others.
    bool is_general() const { return has("EDF_DataFormatVersion") && (!has("Dim_1") || stated_bytes() == 0U); }
    void inherit(const EdfHeader& general);

    bool has(std::string_view key) const;
    const std::string& text(std::string_view key) const;
    uint64_t count(std::string_view key) const;

    NumberType type() const;
    /// Of what follows the header.
    std::optional<uint64_t> stated_bytes() const;
    /// Throws unless it describes an image that can be read.
    uint64_t image_bytes() const;
    NumberArray image_from(ByteSpan stored) const;

private:
    std::map<std::string, std::string> fields_;
};

bool is_edf(ByteSpan file);

/// The one image in a file of the ESRF Data Format.
NumberArray read_edf(ByteSpan file);

}  // namespace beambroker

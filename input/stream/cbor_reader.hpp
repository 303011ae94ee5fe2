#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/bytes.hpp"

namespace beambroker::cbor {

/// A decoded item. Its strings are views into the message. Accessors throw an Error that says what was expected.
struct Item {
    enum class Kind { unsigned_integer, negative_integer, real, bytes, text, array, map, tag, boolean, null };

    Kind kind = Kind::null;
    uint64_t argument = 0;  ///< an unsigned value, -1 minus a negative one, a tag's number, or a boolean
    double real = 0;
    ByteSpan string;
    std::shared_ptr<const Bytes> joined;  ///< owns `string` if it was sent in pieces
    std::vector<Item> children;           ///< an array's items, a map's keys and values in turn, or what is tagged

    bool is_tag(uint64_t number) const { return kind == Kind::tag && argument == number; }
    const Item& untagged() const { return kind == Kind::tag ? children.front().untagged() : *this; }

    uint64_t as_unsigned() const;
    int64_t as_integer() const;
    /// An integer, or a finite float of any width.
    double as_number() const;
    bool as_boolean() const;
    std::string as_text() const;
    ByteSpan as_bytes() const;
    const std::vector<Item>& as_array() const;
    const std::vector<Item>& as_array(size_t length) const;

    struct Entry {
        std::string_view key;
        const Item& value;
    };
    /// A map's entries that have a text key, in the order sent.
    std::vector<Entry> entries() const;
    /// Null if the map lacks the key, or has null there.
    const Item* find(std::string_view key) const;
    const Item& at(std::string_view key) const;
    uint64_t unsigned_at(std::string_view key) const;

    /// As JSON text. A byte string becomes an array of numbers up to that length, and a note of its size beyond.
    std::string to_json(size_t longest_listed = 4096) const;
    /// The same of a map without some of its keys, or empty if it has no others.
    std::string others_to_json(const std::function<bool(std::string_view key)>& is_known,
                               size_t longest_listed = 4096) const;
};

/// Decodes exactly one item, taking memory only for what is really there.
Item parse(ByteSpan message);
/// Decodes the first item of a sequence, and leaves the others in `sequence`.
Item parse_first(ByteSpan& sequence);

}  // namespace beambroker::cbor

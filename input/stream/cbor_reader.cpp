#include "input/stream/cbor_reader.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include <cbor.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::cbor {
namespace {

using Kind = Item::Kind;

constexpr int max_depth = 64;
constexpr size_t max_items = 1'000'000;

/// What one step of libcbor's streaming decoder found.
struct Head {
    Item item;
    bool indefinite = false;
    bool is_break = false;
};

template <Kind HeadKind, class Argument>
void on_argument(void* head, Argument argument) {
    static_cast<Head*>(head)->item.kind = HeadKind;
    static_cast<Head*>(head)->item.argument = argument;
}

template <Kind HeadKind, class Size>
void on_string(void* head, cbor_data data, Size size) {
    static_cast<Head*>(head)->item.kind = HeadKind;
    static_cast<Head*>(head)->item.string = {data, size};
}

template <Kind HeadKind>
void on_indefinite(void* head) {
    static_cast<Head*>(head)->item.kind = HeadKind;
    static_cast<Head*>(head)->indefinite = true;
}

template <class Real>
void on_real(void* head, Real value) {
    static_cast<Head*>(head)->item.kind = Kind::real;
    static_cast<Head*>(head)->item.real = value;
}

cbor_callbacks make_callbacks() {
    cbor_callbacks on = cbor_empty_callbacks;
    on.uint8 = on_argument<Kind::unsigned_integer>;
    on.uint16 = on_argument<Kind::unsigned_integer>;
    on.uint32 = on_argument<Kind::unsigned_integer>;
    on.uint64 = on_argument<Kind::unsigned_integer>;
    on.negint8 = on_argument<Kind::negative_integer>;
    on.negint16 = on_argument<Kind::negative_integer>;
    on.negint32 = on_argument<Kind::negative_integer>;
    on.negint64 = on_argument<Kind::negative_integer>;
    on.array_start = on_argument<Kind::array>;
    on.map_start = on_argument<Kind::map>;
    on.tag = on_argument<Kind::tag>;
    on.boolean = on_argument<Kind::boolean>;
    on.byte_string = on_string<Kind::bytes>;
    on.string = on_string<Kind::text>;
    on.byte_string_start = on_indefinite<Kind::bytes>;
    on.string_start = on_indefinite<Kind::text>;
    on.indef_array_start = on_indefinite<Kind::array>;
    on.indef_map_start = on_indefinite<Kind::map>;
    on.float2 = on_real;
    on.float4 = on_real;
    on.float8 = on_real;
    on.indef_break = [](void* head) { static_cast<Head*>(head)->is_break = true; };
    return on;
}

class Parser {
public:
    explicit Parser(ByteSpan message) : message_{message} {}

    Item parse_one() { return complete(next(), 0); }
    ByteSpan rest() const { return message_.subspan(at_); }

private:
    Head next() {
        static const cbor_callbacks callbacks = make_callbacks();
        if (at_ == message_.size()) fail("the CBOR is cut off at byte {}", at_);
        if (++items_ > max_items) fail("the CBOR has more than {} items", max_items);
        Head head;
        // libcbor before 0.10 refuses the one-byte tags that had no meaning when it was written.
        if (const uint8_t first = message_[at_]; first >= 0xC0 && first <= 0xD7) {
            on_argument<Kind::tag>(&head, first & 0x1FU);
            ++at_;
            return head;
        }
        const cbor_decoder_result result = cbor_stream_decode(&message_[at_], message_.size() - at_, &callbacks, &head);
        if (result.status == CBOR_DECODER_ERROR) fail("byte {} is not valid CBOR", at_);
        if (result.status != CBOR_DECODER_FINISHED || head.item.string.size() >= message_.size() - at_) {
            fail("the CBOR is cut off in the item at byte {}", at_);
        }
        at_ += result.read;
        return head;
    }

    void join_pieces(Item& item) {
        Bytes joined;
        for (Head piece = next(); !piece.is_break; piece = next()) {
            if (piece.item.kind != item.kind || piece.indefinite) fail("a string before byte {} has a bad piece", at_);
            append(joined, piece.item.string);
        }
        item.joined = std::make_shared<const Bytes>(std::move(joined));
        item.string = *item.joined;
    }

    Item complete(Head head, int depth) {
        if (head.is_break) fail("byte {} is not valid CBOR", at_ - 1);
        if (depth > max_depth) fail("the CBOR is nested more than {} deep", max_depth);
        Item& item = head.item;
        const auto add = [&](Head child) { item.children.push_back(complete(std::move(child), depth + 1)); };
        if (item.kind == Kind::tag) add(next());
        if (item.kind == Kind::array || item.kind == Kind::map) {
            for (uint64_t i = 0; head.indefinite || i < item.argument; ++i) {
                Head child = next();
                if (head.indefinite && child.is_break) break;
                add(std::move(child));
                if (item.kind == Kind::map) add(next());
            }
        } else if (head.indefinite) {
            join_pieces(item);
        }
        return std::move(item);
    }

    ByteSpan message_;
    size_t at_ = 0;
    size_t items_ = 0;
};

const char* describe(Kind kind) {
    constexpr std::array names{"an unsigned integer",
                               "a negative integer",
                               "a float",
                               "a byte string",
                               "text",
                               "an array",
                               "a map",
                               "a tag",
                               "a boolean",
                               "null"};
    return names.at(static_cast<size_t>(kind));
}

const Item& expect(const Item& tagged, Kind kind) {
    const Item& item = tagged.untagged();
    if (item.kind != kind) fail("expected {}, found {}", describe(kind), describe(item.kind));
    return item;
}

std::string quote(std::string_view text) {
    std::string quoted = "\"";
    for (const char letter : valid_utf8(text)) {
        if (letter == '"' || letter == '\\') quoted += '\\';
        const auto code = static_cast<unsigned char>(letter);
        quoted += code < 0x20 ? fmt::format("\\u{:04x}", code) : std::string(1, letter);
    }
    return quoted + '"';
}

template <class T>
std::optional<std::string> numbers_json(ByteSpan bytes, bool big_endian) {
    if (bytes.size() % sizeof(T) != 0) return std::nullopt;
    std::vector<std::string> numbers;
    for (; !bytes.empty(); bytes = bytes.subspan(sizeof(T))) {
        std::array<uint8_t, sizeof(T)> ordered{};
        std::ranges::copy(bytes.first(sizeof(T)), ordered.begin());
        if (big_endian) std::ranges::reverse(ordered);
        const auto number = std::bit_cast<T>(ordered);
        numbers.push_back(std::isfinite(static_cast<double>(number)) ? fmt::format("{}", number) : "null");
    }
    return '[' + join(numbers, ",") + ']';
}

/// RFC 8746, whose tags have a bit for the byte order.
std::optional<std::string> typed_array_json(uint64_t tag, ByteSpan bytes, size_t longest_listed) {
    constexpr uint64_t little_endian = 4;
    const bool big = (tag & little_endian) == 0;
    if (bytes.size() > longest_listed) return std::nullopt;
    switch (tag & ~little_endian) {
        case 64: return numbers_json<uint8_t>(bytes, big);
        case 65: return numbers_json<uint16_t>(bytes, big);
        case 66: return numbers_json<uint32_t>(bytes, big);
        case 67: return numbers_json<uint64_t>(bytes, big);
        case 72: return numbers_json<int8_t>(bytes, big);
        case 73: return numbers_json<int16_t>(bytes, big);
        case 74: return numbers_json<int32_t>(bytes, big);
        case 75: return numbers_json<int64_t>(bytes, big);
        case 81: return numbers_json<float>(bytes, big);
        case 82: return numbers_json<double>(bytes, big);
        default: return std::nullopt;
    }
}

}  // namespace

Item parse(ByteSpan message) {
    Item item = parse_first(message);
    if (!message.empty()) fail("{} bytes follow the end of the CBOR item", message.size());
    return item;
}

Item parse_first(ByteSpan& sequence) {
    Parser parser{sequence};
    Item item = parser.parse_one();
    sequence = parser.rest();
    return item;
}

uint64_t Item::as_unsigned() const {
    return expect(*this, Kind::unsigned_integer).argument;
}

int64_t Item::as_integer() const {
    const Item& item = untagged();
    if (item.kind == Kind::real && item.real == std::floor(item.real) && std::abs(item.real) < 0x1p53) {
        return static_cast<int64_t>(item.real);
    }
    const bool negative = item.kind == Kind::negative_integer;
    const uint64_t magnitude = negative ? item.argument : as_unsigned();
    if (magnitude > static_cast<uint64_t>(std::numeric_limits<int64_t>::max())) fail("the integer is too large");
    return negative ? -1 - static_cast<int64_t>(magnitude) : static_cast<int64_t>(magnitude);
}

double Item::as_number() const {
    const Item& item = untagged();
    if (item.kind == Kind::unsigned_integer) return static_cast<double>(item.argument);
    if (item.kind == Kind::negative_integer) return -1 - static_cast<double>(item.argument);
    if (item.kind != Kind::real) fail("expected a number, found {}", describe(item.kind));
    if (!std::isfinite(item.real)) fail("expected a finite number, found {}", item.real);
    return item.real;
}

bool Item::as_boolean() const {
    return expect(*this, Kind::boolean).argument != 0;
}

std::string Item::as_text() const {
    return valid_utf8(text_of(expect(*this, Kind::text).string));
}

ByteSpan Item::as_bytes() const {
    return expect(*this, Kind::bytes).string;
}

const std::vector<Item>& Item::as_array() const {
    return expect(*this, Kind::array).children;
}

const std::vector<Item>& Item::as_array(size_t length) const {
    if (as_array().size() != length) fail("expected an array of {} items, found {}", length, as_array().size());
    return as_array();
}

std::vector<Item::Entry> Item::entries() const {
    const std::vector<Item>& pairs = expect(*this, Kind::map).children;
    std::vector<Entry> found;
    for (size_t i = 0; i < pairs.size(); i += 2) {
        if (pairs[i].kind == Kind::text) found.push_back({text_of(pairs[i].string), pairs[i + 1]});
    }
    return found;
}

const Item* Item::find(std::string_view key) const {
    const std::vector<Item>& pairs = expect(*this, Kind::map).children;
    for (size_t i = 0; i < pairs.size(); i += 2) {
        if (pairs[i].kind != Kind::text || text_of(pairs[i].string) != key) continue;
        return pairs[i + 1].kind == Kind::null ? nullptr : &pairs[i + 1];
    }
    return nullptr;
}

const Item& Item::at(std::string_view key) const {
    const Item* value = find(key);
    if (value == nullptr) fail("\"{}\" is missing", key);
    return *value;
}

uint64_t Item::unsigned_at(std::string_view key) const {
    const Item& value = at(key);
    return with_context(std::string{key}, [&] { return value.as_unsigned(); });
}

std::string Item::others_to_json(const std::function<bool(std::string_view)>& is_known, size_t longest_listed) const {
    Item others{.kind = Kind::map};
    const std::vector<Item>& pairs = expect(*this, Kind::map).children;
    for (size_t i = 0; i < pairs.size(); i += 2) {
        if (pairs[i].kind == Kind::text && is_known(text_of(pairs[i].string))) continue;
        others.children.insert(others.children.end(), {pairs[i], pairs[i + 1]});
    }
    return others.children.empty() ? "" : others.to_json(longest_listed);
}

std::string Item::to_json(size_t longest_listed) const {
    std::vector<std::string> parts;
    switch (kind) {
        case Kind::unsigned_integer: return std::to_string(argument);
        case Kind::negative_integer:
            return argument + 1 == 0 ? "-18446744073709551616" : fmt::format("-{}", argument + 1);
        case Kind::real: return std::isfinite(real) ? fmt::format("{}", real) : "null";
        case Kind::text: return quote(text_of(string));
        case Kind::boolean: return argument != 0 ? "true" : "false";
        case Kind::null: return "null";
        case Kind::tag:
            if (children.front().kind != Kind::bytes) return children.front().to_json(longest_listed);
            if (auto numbers = typed_array_json(argument, children.front().string, longest_listed))
                return std::move(*numbers);
            return fmt::format(R"({{"tag":{},"bytes":{}}})", argument, children.front().to_json(longest_listed));
        case Kind::bytes:
            if (string.size() > longest_listed) return fmt::format("\"{} bytes\"", string.size());
            return fmt::format("[{}]", fmt::join(string, ","));
        case Kind::array:
            for (const Item& child : children) parts.push_back(child.to_json(longest_listed));
            return '[' + join(parts, ",") + ']';
        case Kind::map:
            for (size_t i = 0; i < children.size(); i += 2) {
                // JSON has only text keys. A key with parts is named by its place: quoting it could grow without bound.
                const Item& key = children[i].untagged();
                const std::string name = key.children.empty() ? key.to_json() : fmt::format("key {}", i / 2);
                parts.push_back((key.kind == Kind::text ? name : quote(name)) + ':' +
                                children[i + 1].to_json(longest_listed));
            }
            return '{' + join(parts, ",") + '}';
    }
    return "null";
}

}  // namespace beambroker::cbor

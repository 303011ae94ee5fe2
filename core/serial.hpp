#pragma once

#include <istream>
#include <ostream>

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include "core/bytes.hpp"

/// Any aggregate as bytes, for another process of the same build. It is no format that must last.
namespace beambroker::serial {

/// A struct that is its bytes.
template <class T>
concept Plain = std::is_class_v<T> && std::is_aggregate_v<T> && std::is_trivially_copyable_v<T> &&
                !std::is_same_v<T, std::monostate>;

struct AnyField {
    template <class T>
    operator T() const;
};

/// How many fields an aggregate has: the most values that it can be made from.
template <class T, class... Fields>
constexpr size_t field_count() {
    if constexpr (requires { T{Fields{}..., AnyField{}}; })
        return field_count<T, Fields..., AnyField>();
    else
        return sizeof...(Fields);
}

/// The standard's streams over strings would copy each message once more.
class ByteStream final : public std::streambuf {
public:
    explicit ByteStream(Bytes& out) : out_{&out} {}
    explicit ByteStream(ByteSpan in) {
        auto* begin = const_cast<char*>(text_of(in).data());  // NOLINT(*-const-cast): it is only read
        setg(begin, begin, begin + in.size());
    }

protected:
    std::streamsize xsputn(const char* data, std::streamsize size) override {
        const auto* bytes = reinterpret_cast<const uint8_t*>(data);
        out_->insert(out_->end(), bytes, bytes + size);
        return size;
    }

private:
    Bytes* out_ = nullptr;
};

template <class T>
void append_encoded(Bytes& bytes, const T& value) {
    ByteStream buffer{bytes};
    std::ostream stream{&buffer};
    cereal::BinaryOutputArchive{stream}(value);
}

template <class T>
Bytes encode(const T& value) {
    Bytes bytes;
    append_encoded(bytes, value);
    return bytes;
}

template <class T>
T decode(ByteSpan bytes) {
    ByteStream buffer{bytes};
    std::istream stream{&buffer};
    T value;
    cereal::BinaryInputArchive{stream}(value);
    return value;
}

}  // namespace beambroker::serial

namespace cereal {

template <class Archive, beambroker::serial::Plain T>
void serialize(Archive& archive, T& value) {
    archive(binary_data(&value, sizeof value));
}

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): a structured binding cannot be variadic
#define BB_FIELDS(count, ...)                                        \
    if constexpr (beambroker::serial::field_count<T>() == (count)) { \
        auto& [__VA_ARGS__] = value;                                 \
        archive(__VA_ARGS__);                                        \
    }

template <class Archive, class T>
    requires(std::is_aggregate_v<T> && !std::is_trivially_copyable_v<T>)
void serialize(Archive& archive, T& value) {
    static_assert(beambroker::serial::field_count<T>() <= 15);
    BB_FIELDS(1, a)
    BB_FIELDS(2, a, b)
    BB_FIELDS(3, a, b, c)
    BB_FIELDS(4, a, b, c, d)
    BB_FIELDS(5, a, b, c, d, e)
    BB_FIELDS(6, a, b, c, d, e, f)
    BB_FIELDS(7, a, b, c, d, e, f, g)
    BB_FIELDS(8, a, b, c, d, e, f, g, h)
    BB_FIELDS(9, a, b, c, d, e, f, g, h, i)
    BB_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
    BB_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
    BB_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
    BB_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
    BB_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    BB_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
}

#undef BB_FIELDS

}  // namespace cereal

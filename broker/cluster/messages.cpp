#include "broker/cluster/messages.hpp"

#include <istream>
#include <ostream>

#include <cereal/archives/binary.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

namespace beambroker::ranks {
namespace {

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

}  // namespace
}  // namespace beambroker::ranks

// Fields are always named by a structured binding, so that one that is added cannot be forgotten here.
namespace cereal {

template <class Archive, beambroker::ranks::Plain T>
void serialize(Archive& archive, T& value) {
    archive(binary_data(&value, sizeof value));
}

template <class Archive, class T>
    requires(std::is_aggregate_v<T> && !std::is_trivially_copyable_v<T>)
void serialize(Archive& archive, T& value) {
    constexpr size_t count = beambroker::ranks::field_count<T>();
    if constexpr (count == 1) {
        auto& [a] = value;
        archive(a);
    } else if constexpr (count == 2) {
        auto& [a, b] = value;
        archive(a, b);
    } else if constexpr (count == 3) {
        auto& [a, b, c] = value;
        archive(a, b, c);
    } else if constexpr (count == 4) {
        auto& [a, b, c, d] = value;
        archive(a, b, c, d);
    } else {
        auto& [a, b, c, d, e] = value;
        archive(a, b, c, d, e);
    }
}

template <class Archive>
void serialize(Archive& archive, beambroker::ranks::to_member::Analyse& value) {
    auto& [job, group, placement, in_files, may_refuse, plan, inputs] = value;
    archive(job, group, placement, in_files, may_refuse, plan, inputs);
}

template <class Archive>
void serialize(Archive& archive, beambroker::ranks::State& value) {
    auto& [on_gpu, device, gpus, workers, lost, fallbacks, health, problems, links, buffer, analysis, writer, frames,
           bytes, stalled, stopped, away, wants_stop] = value;
    archive(on_gpu, device, gpus, workers, lost, fallbacks, health, problems, links, buffer, analysis, writer, frames,
            bytes, stalled, stopped, away, wants_stop);
}

// Of these, some fields stay behind.

template <class Archive>
void serialize(Archive& archive, beambroker::EncodedImage& image) {
    auto& [channel, width, height, type, encoding, chunk] = image;
    archive(channel, width, height, type, encoding);
}

template <class Archive>
void serialize(Archive& archive, beambroker::Frame& frame) {
    auto& [series, id, images, start_time, real_time, role, angle, user_data, defect, remark, message, series_date,
           stop_time, other_fields, fingerprint, negative_marks] = frame;
    // Only the rank that writes a frame needs its further times and fields.
    archive(series, id, images, start_time, real_time, role, angle, user_data, defect, remark, fingerprint,
            negative_marks);
}

template <class Archive>
void serialize(Archive& archive, beambroker::FrameResult& result) {
    auto& [id, outcome, error, layout, values, provisional, crystals, reflections] = result;
    archive(id, outcome, error, values, provisional, crystals, reflections);
}

template <class Archive>
void serialize(Archive& archive, beambroker::StageInputs& inputs) {
    auto& [settings, width, height, geometry, limits, mask, motion, kept_range, floats] = inputs;
    archive(width, height, geometry, limits, motion, kept_range, floats);
}

}  // namespace cereal

namespace beambroker::ranks {
namespace {

/// The standard's streams over strings would copy each message once more.
class ByteStream final : public std::streambuf {
public:
    explicit ByteStream(Bytes& bytes) : bytes_{bytes} {
        auto* begin = reinterpret_cast<char*>(bytes.data());
        setg(begin, begin, begin + bytes.size());
    }

protected:
    std::streamsize xsputn(const char* data, std::streamsize size) override {
        bytes_.insert(bytes_.end(), data, data + size);
        return size;
    }

private:
    Bytes& bytes_;
};

template <class Message>
Bytes encode(const Message& message) {
    Bytes bytes;
    ByteStream buffer{bytes};
    std::ostream stream{&buffer};
    cereal::BinaryOutputArchive{stream}(message);
    return bytes;
}

template <class Message>
std::optional<Message> decode(std::optional<Bytes> bytes) {
    if (!bytes) return std::nullopt;
    ByteStream buffer{*bytes};
    std::istream stream{&buffer};
    Message message;
    cereal::BinaryInputArchive{stream}(message);
    return message;
}

}  // namespace

Placement Placement::of(const Frame& proxied) {
    Placement placement{proxied.message.proxy->ticket, proxied.series, proxied.id};
    for (const EncodedImage& image : proxied.images) {
        placement.channels.push_back(image.channel);
        placement.encoding = image.encoding;
    }
    return placement;
}

void send(Network& network, size_t to, const ToMember& request) {
    network.send(to, encode(request));
}

void send(Network& network, const ToLeader& report) {
    network.send(0, encode(report));
}

std::optional<ToMember> receive_from_leader(Network& network) {
    return decode<ToMember>(network.receive(0));
}

std::optional<ToLeader> receive_from_member(Network& network, size_t from) {
    return decode<ToLeader>(network.receive(from));
}

}  // namespace beambroker::ranks

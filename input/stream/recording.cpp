#include "input/stream/recording.hpp"

#include <cerrno>
#include <map>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/error.hpp"
#include "core/frame.hpp"
#include "input/stream/cbor_reader.hpp"
#include "input/unpack.hpp"

namespace beambroker {
namespace {

std::string unpacked_name(const Path& path) {
    return (path.extension() == ".gz" || path.extension() == ".bz2" ? path.stem() : path.filename()).string();
}

bool holds_kept_messages(const Path& path) {
    constexpr std::string_view opening = kept_message_opening;
    return std::filesystem::is_regular_file(path) &&
           text_of(File::open_for_reading(path).read_at(0, opening.size())) == opening;
}

/// Sorts "msg9" before "msg10".
std::string with_padded_numbers(std::string_view name) {
    constexpr size_t width = 20;
    std::string padded;
    while (!name.empty()) {
        const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
        if (digits > 0) padded.append(width - std::min(digits, width), '0');
        padded += name.substr(0, std::max<size_t>(digits, 1));
        name.remove_prefix(std::max<size_t>(digits, 1));
    }
    return padded;
}

/// The files of each message, by its name and then by theirs.
using MessageFiles = std::map<std::string, std::map<std::string, Path>>;

MessageFiles message_files_in(const Path& directory) {
    constexpr std::string_view mark = "_part";
    MessageFiles messages;
    for (const auto& entry : std::filesystem::directory_iterator{directory}) {
        const std::string name = with_padded_numbers(unpacked_name(entry.path()));
        const size_t at = name.rfind(mark);
        const bool is_part = at != std::string::npos && at + mark.size() < name.size() &&
                             name.find_first_not_of("0123456789", at + mark.size()) == std::string::npos;
        if (is_part) messages[name.substr(0, at)][name] = entry.path();
        if (name.ends_with(".cbor") && !holds_kept_messages(entry.path())) messages[name][name] = entry.path();
    }
    return messages;
}

/// A recording can be larger than the memory.
SharedBytes map_file(const Path& path) {
    const size_t size = File::open_for_reading(path).size();
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    void* const start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    const int reason = errno;
    ::close(descriptor);
    if (start == MAP_FAILED) fail("cannot read {}: {}", path.string(), std::generic_category().message(reason));
    return {{static_cast<const uint8_t*>(start), size},
            std::shared_ptr<void>{start, [size](void* mapped) { ::munmap(mapped, size); }}};
}

RawMessage message_in(const cbor::Item& entry, const SharedBytes& file) {
    const cbor::Item& kept = entry.at("message");
    RawMessage message;
    for (const cbor::Item& part :
         kept.kind == cbor::Item::Kind::array ? std::span{kept.children} : std::span{&kept, 1}) {
        message.parts.push_back({part.as_bytes(), part.untagged().joined ? part.untagged().joined : file.owner});
    }
    return message;
}

}  // namespace

bool Recording::recognises(const Path& path) {
    if (std::filesystem::is_directory(path)) return !message_files_in(path).empty();
    return unpacked_name(path).ends_with(".cbor") || holds_kept_messages(path);
}

Recording::Recording(const std::vector<std::string>& paths) {
    for (const Path path : paths) {
        if (!recognises(path)) fail("{} holds no raw messages, so it cannot be sent with files that do", path.string());
        if (std::filesystem::is_directory(path)) {
            add_directory(path);
        } else if (holds_kept_messages(path)) {
            add_kept_messages(path);
        } else {
            if (File::open_for_reading(path).size() == 0) fail("{} is empty", path.string());
            messages_.emplace_back(PartFiles{path});
        }
    }
}

void Recording::add_directory(const Path& directory) {
    for (const auto& [message, files] : message_files_in(directory)) {
        PartFiles parts;
        for (const auto& [name, path] : files) parts.push_back(path);
        messages_.emplace_back(std::move(parts));
    }
}

void Recording::add_kept_messages(const Path& path) {
    const SharedBytes file = map_file(path);
    for (ByteSpan rest = file.view; !rest.empty();) {
        const size_t left = rest.size();
        try {
            messages_.emplace_back(message_in(cbor::parse_first(rest), file));
        } catch (const Error& error) {
            warnings_.push_back(
                fmt::format("the last {} bytes of {} are left out: {}", left, path.string(), error.what()));
            return;
        }
    }
}

RawMessage Recording::read(size_t index) const {
    if (const auto* mapped = std::get_if<RawMessage>(&messages_.at(index))) return *mapped;
    RawMessage message;
    for (const Path& path : std::get<PartFiles>(messages_[index])) {
        Bytes bytes = read_file(path);
        if (unpacked_name(path) != path.filename()) {
            bytes = with_context(path.string(), [&] { return unpack(std::move(bytes)); });
        }
        message.parts.push_back(SharedBytes::from(std::move(bytes)));
    }
    return message;
}

}  // namespace beambroker

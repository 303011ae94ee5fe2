#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "core/file.hpp"
#include "core/series.hpp"

/// The parsers, as libFuzzer and the unit tests both drive them.
namespace beambroker::fuzz {

using Inputs = std::vector<Bytes>;

struct Parser {
    /// Throws an Error or a CorruptChunk if any of the input is refused. Any other exception is a defect.
    void (*read)(ByteSpan input);
    /// Inputs that are accepted whole.
    Inputs (*seeds)();
};

/// An input's first byte chooses the parser.
struct Target {
    std::string name;
    std::vector<Parser> parsers;

    /// Why the input is refused, or "" if it is not.
    std::string refusal_of(ByteSpan input) const;
    Inputs seeds() const;
};

const std::vector<Target>& targets();

Target stream_target();
Target adzmq_target();
Target chunk_target();
Target records_target();
Target cbf_target();
Target tiff_target();
Target arrays_target();
Target settings_target();
Target text_target();
Target detectors_target();
Target mtz_target();

// What the targets share.

/// For what holds of any input that is accepted.
void require(bool holds, const char* what);

/// For work on what a parser gave, which must not be refused in its turn.
template <class Work>
auto must(const Work& work) {
    try {
        return work();
    } catch (const std::runtime_error& error) {
        throw std::logic_error{error.what()};
    }
}

/// Requires what the rest of the program assumes of a header, then refuses it if it has a warning.
void check_header(const SeriesHeader& header);

Inputs texts(const std::vector<std::string>& all);
/// Small numbers, which compress.
Bytes some_pixels(size_t count, size_t element_bytes);

/// For the readers that take a path.
class MemoryFile {
public:
    explicit MemoryFile(ByteSpan contents = {});
    ~MemoryFile();
    MemoryFile(const MemoryFile&) = delete;
    MemoryFile& operator=(const MemoryFile&) = delete;

    Path path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

private:
    int descriptor_;
};

}  // namespace beambroker::fuzz

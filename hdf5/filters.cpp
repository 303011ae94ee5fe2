#include "hdf5/filters.hpp"

#include <algorithm>
#include <array>

#include "hdf5/hdf5.hpp"

namespace beambroker::h5 {
namespace {

constexpr H5Z_filter_t bitshuffle_filter = 32008;
constexpr H5Z_filter_t lz4_filter = 32004;

// The bitshuffle filter's parameters, in order, and the values of its codec.
enum Parameter { major_version, minor_version, element_size, block_elements, codec, parameter_count };
constexpr unsigned lz4_codec = 2;
constexpr unsigned zstd_codec = 3;

std::optional<Encoding> bitshuffle_encoding(std::span<const unsigned> parameters) {
    if (parameters.size() < parameter_count) return std::nullopt;
    if (parameters[codec] == lz4_codec) return Encoding::bslz4;
    if (parameters[codec] == zstd_codec) return Encoding::bszstd;
    return std::nullopt;
}

/// HDF5's filter convention: replace the buffer and return the new size, or return 0. Chunks are only ever written
/// ready-made, so there is no encoding direction.
size_t decode_buffer(Encoding encoding, size_t element_bytes, unsigned flags, size_t size, size_t* capacity,
                     void** buffer) {
    const ByteSpan chunk{static_cast<const uint8_t*>(*buffer), size};
    if ((flags & H5Z_FLAG_REVERSE) == 0 || size < sizeof(uint64_t)) return 0;
    if (!std::has_single_bit(element_bytes) || element_bytes > 8) return 0;
    try {
        const Bytes decoded = decode_chunk(chunk, {encoding, element_bytes, load_big_endian<uint64_t>(chunk.data())});
        void* const replacement = H5allocate_memory(decoded.size(), false);
        if (replacement == nullptr) return 0;
        std::ranges::copy(decoded, static_cast<uint8_t*>(replacement));
        H5free_memory(std::exchange(*buffer, replacement));
        *capacity = decoded.size();
        return decoded.size();
    } catch (const std::exception& error) {
        H5Epush2(H5E_DEFAULT, __FILE__, "decode_buffer", __LINE__, H5E_ERR_CLS, H5E_PLINE, H5E_CALLBACK, "%s",
                 error.what());
        return 0;
    }
}

size_t run_bitshuffle(unsigned flags, size_t count, const unsigned* parameters, size_t size, size_t* capacity,
                      void** buffer) {
    const auto encoding = bitshuffle_encoding({parameters, count});
    return encoding ? decode_buffer(*encoding, parameters[element_size], flags, size, capacity, buffer) : 0;
}

size_t run_lz4(unsigned flags, size_t /*count*/, const unsigned* /*parameters*/, size_t size, size_t* capacity,
               void** buffer) {
    return decode_buffer(Encoding::lz4, 1, flags, size, capacity, buffer);
}

}  // namespace

void register_filters() {
    const H5Z_class2_t bitshuffle{H5Z_CLASS_T_VERS, bitshuffle_filter, 1,       1,
                                  "bitshuffle",     nullptr,           nullptr, run_bitshuffle};
    const H5Z_class2_t lz4{H5Z_CLASS_T_VERS, lz4_filter, 1, 1, "lz4", nullptr, nullptr, run_lz4};
    check(H5Zregister(&bitshuffle), "register the bitshuffle filter");
    check(H5Zregister(&lz4), "register the LZ4 filter");
}

void set_encoding(hid_t properties, Encoding encoding, size_t element_bytes) {
    const auto bytes = static_cast<unsigned>(element_bytes);
    const auto set = [&](H5Z_filter_t filter, std::initializer_list<unsigned> parameters) {
        check(H5Pset_filter(properties, filter, H5Z_FLAG_OPTIONAL, parameters.size(), parameters.begin()),
              "set the compression filter");
    };
    // A block size of 0 is the default; readers take the real one from each chunk's header.
    if (encoding == Encoding::lz4) set(lz4_filter, {0});
    if (encoding == Encoding::bslz4) set(bitshuffle_filter, {0, 4, bytes, 0, lz4_codec});
    if (encoding == Encoding::bszstd) set(bitshuffle_filter, {0, 4, bytes, 0, zstd_codec, 0});  // zstd has a level
}

std::optional<Encoding> encoding_of(hid_t properties) {
    const int filters = check(H5Pget_nfilters(properties), "list the filters");
    if (filters == 0) return Encoding::raw;
    if (filters > 1) return std::nullopt;
    std::array<unsigned, 8> parameters{};
    size_t count = parameters.size();
    unsigned flags = 0;
    const H5Z_filter_t filter = H5Pget_filter2(properties, 0, &flags, &count, parameters.data(), 0, nullptr, nullptr);
    if (filter == lz4_filter) return Encoding::lz4;
    if (filter != bitshuffle_filter) return std::nullopt;
    return bitshuffle_encoding({parameters.data(), std::min(count, parameters.size())});
}

}  // namespace beambroker::h5

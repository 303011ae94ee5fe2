#include "core/bytes.hpp"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // makes the calls below use the widest vectors that there are
#endif

namespace beambroker {

uint64_t checksum_of(ByteSpan bytes) {
    return XXH3_64bits(bytes.data(), bytes.size());
}

uint64_t checksum_in_pieces(ByteSpan bytes, size_t piece_bytes, const std::function<void(ByteSpan)>& use) {
    const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state{XXH3_createState(), XXH3_freeState};
    if (!state) throw std::bad_alloc{};
    XXH3_64bits_reset(state.get());
    for (size_t at = 0; at < bytes.size(); at += piece_bytes) {
        const ByteSpan piece = bytes.subspan(at, std::min(piece_bytes, bytes.size() - at));
        use(piece);
        XXH3_64bits_update(state.get(), piece.data(), piece.size());
    }
    return XXH3_64bits_digest(state.get());
}

}  // namespace beambroker

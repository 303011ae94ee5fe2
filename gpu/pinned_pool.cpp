#include "gpu/pinned_pool.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

#include "gpu/memory.hpp"

namespace beambroker::gpu {
namespace {

class PinnedPool : public std::enable_shared_from_this<PinnedPool> {
public:
    explicit PinnedPool(size_t most_bytes) : bytes_left_{most_bytes} {}

    std::shared_ptr<uint8_t> lend(size_t bytes) {
        std::optional<Piece> piece = take(bytes + padding_bytes);
        if (!piece) return nullptr;
        return {piece->memory.release(), [pool = shared_from_this(), size = piece->size](uint8_t* memory) {
                    const std::lock_guard lock{pool->mutex_};
                    pool->spare_.push_back({Memory{memory}, size});
                }};
    }

private:
    using Memory = std::unique_ptr<uint8_t, FreePinned>;
    struct Piece {
        Memory memory;
        size_t size;
    };

    /// The last that came back may still be in the cache.
    std::optional<Piece> take(size_t bytes) {
        std::unique_lock lock{mutex_};
        const auto fits = [&](const Piece& piece) { return piece.size >= bytes; };
        if (const auto found = std::find_if(spare_.rbegin(), spare_.rend(), fits); found != spare_.rend()) {
            Piece piece = std::move(*found);
            spare_.erase(std::next(found).base());
            return piece;
        }
        const size_t size = bytes + bytes / 4;
        if (size > bytes_left_) return std::nullopt;
        bytes_left_ -= size;
        lock.unlock();
        selected_device();
        void* memory = nullptr;
        if (cudaHostAlloc(&memory, size, cudaHostAllocPortable | cudaHostAllocMapped) == cudaSuccess)
            return Piece{Memory{static_cast<uint8_t*>(memory)}, size};
        discharge_error();
        return std::nullopt;
    }

    std::mutex mutex_;
    std::vector<Piece> spare_;
    size_t bytes_left_;
};

}  // namespace

std::function<std::shared_ptr<uint8_t>(size_t)> make_pinned_pool(size_t most_bytes) {
    return std::bind_front(&PinnedPool::lend, std::make_shared<PinnedPool>(most_bytes));
}

}  // namespace beambroker::gpu

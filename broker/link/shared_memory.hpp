#pragma once

#include <sys/shm.h>

#include "core/bytes.hpp"
#include "core/non_copyable.hpp"

namespace beambroker::link {

/// Memory that two processes have, and that is freed when neither does. It is System V's, which unlike a file in memory
/// falls under no limit on the size of files, and needs no room in /dev/shm.
class SharedMemory : NonCopyable {
public:
    /// Null if the system refuses.
    static std::shared_ptr<SharedMemory> make(size_t bytes) {
        const int id = shmget(IPC_PRIVATE, bytes, 0600);
        auto memory = attach(id);
        shmctl(id, IPC_RMID, nullptr);  // Linux lets others attach it all the same
        return memory;
    }

    /// Likewise.
    static std::shared_ptr<SharedMemory> attach(int id) {
        shmid_ds status{};
        if (shmctl(id, IPC_STAT, &status) != 0) return nullptr;
        void* const address = shmat(id, nullptr, 0);
        if (reinterpret_cast<intptr_t>(address) == -1) return nullptr;
        return std::make_shared<SharedMemory>(id, std::span{static_cast<uint8_t*>(address), status.shm_segsz});
    }

    SharedMemory(int id, std::span<uint8_t> bytes) : id_{id}, bytes_{bytes} {}
    ~SharedMemory() { shmdt(bytes_.data()); }

    int id() const { return id_; }
    std::span<uint8_t> bytes() const { return bytes_; }

private:
    int id_;
    std::span<uint8_t> bytes_;
};

}  // namespace beambroker::link

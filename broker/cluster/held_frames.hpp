#pragma once

#include <map>
#include <mutex>

#include "broker/cluster/messages.hpp"

namespace beambroker::ranks {

/// On a rank other than 0: the messages that wait for rank 0's word. Any thread may call any member.
class HeldFrames {
public:
    /// Gives its ticket. An unreadable message is a frame with nothing else.
    uint64_t hold(Frame frame, bool from_camera);
    RawMessage message(uint64_t ticket) const;
    void release(uint64_t ticket);

    enum class Use { write, analyse, analyse_unsaved };
    struct Placed {
        FramePtr frame;
        std::string error;  ///< why it cannot be a row after all
    };
    /// The frame as its series has it. It is let go after its last use, since rank 0 keeps its proxy until the result
    /// is handed on, and slow results must not fill this rank's buffer.
    Placed use(const Placement& placement, Use use);

    /// Those that are not on their way to the disk, each only once.
    std::vector<RawMessage> take_unsaved();

private:
    struct Held {
        Placed placed;
        bool from_camera = false;
        bool is_placed = false;
        bool written = false;
        bool analysed = false;
        bool rescued = false;
    };

    mutable std::mutex mutex_;
    uint64_t tickets_ = 0;
    std::map<uint64_t, Held> held_;
};

}  // namespace beambroker::ranks

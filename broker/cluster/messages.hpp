#pragma once

#include <variant>

#include "broker/cluster/network.hpp"
#include "broker/daemon/peers.hpp"
#include "writer/part.hpp"

/// What ranks say to each other. All run the same build, so none of it is a format that must last.
///
/// A rank knows a message that it holds by a `ticket` of its own choosing. Rank 0 numbers each `series`, from 1.
namespace beambroker::ranks {

using link::Placement;

/// From rank 0.
namespace to_member {

struct Welcome {
    HostShare share;
    std::optional<std::string> token_file;  ///< in the data directory, if frames are saved
    bool probes_fft = false;
};
struct Read {
    uint64_t id;
};
struct Release {
    uint64_t ticket;
};

struct OpenPart {
    uint64_t series;
    Bytes record;
};
struct Name {
    uint64_t series;
    std::string directory;
    std::string name;
    std::string error;
};
struct Write {
    uint64_t series;
    Placement placement;
    bool vetoed;
};
struct Keep {
    uint64_t series;
    uint64_t ticket;
    Part::Aside where;
    std::string reason;
};
struct KeepStray {
    uint64_t ticket;
    std::string reason;
};
struct Seal {
    uint64_t series;
    uint64_t file;
    uint64_t rows;
    StoredFormat format;
};
struct Finish {
    uint64_t series;
    uint64_t rows;
    StoredFormat format;
};
struct ClosePart {
    uint64_t series;
};

}  // namespace to_member

/// To rank 0.
namespace to_leader {

struct Failed {
    std::string reason;
};

struct Arrived {
    struct Camera {
        std::optional<uint64_t> message_number;
        bool announced;
        bool counts_from_zero;
    };
    uint64_t ticket;
    size_t bytes;
    Frame frame;  ///< its message and its chunks stay behind
    std::optional<Camera> camera;
    size_t connection = 0;
    std::optional<NegativeMarks> new_marks;  ///< if they are not those of that connection's last frame
};
struct Unreadable {
    uint64_t ticket;
    size_t bytes;
    std::string reason;
};
/// A message that is not a frame, as it came.
struct Forwarded {
    std::vector<Bytes> parts;
    size_t connection = 0;
};

struct AskName {
    uint64_t series;
};
struct Written {
    uint64_t series;
    uint64_t id;
    bool vetoed;
};
struct Flushed {
    uint64_t series;
    FlushLedger::Batch batch;
};
struct Sealed {
    uint64_t series;
    uint64_t file;
    bool whole;
};
struct Faulted {
    uint64_t series;
    Part::Stake stake;
    std::string error;
};
struct Finished {
    uint64_t series;
};

}  // namespace to_leader

using ToMember = std::variant<to_member::Welcome, Pace, to_member::Read, to_member::Release, to_member::OpenPart,
                              to_member::Name, to_member::Write, to_member::Keep, to_member::KeepStray, to_member::Seal,
                              to_member::Finish, to_member::ClosePart, link::ToWorkers>;

using ToLeader = std::variant<Identity, State, to_leader::Failed, to_leader::Arrived, to_leader::Unreadable,
                              to_leader::Forwarded, to_leader::AskName, to_leader::Written, to_leader::Flushed,
                              to_leader::Sealed, to_leader::Faulted, to_leader::Finished, link::FromWorkers>;

void send(Network& network, size_t to, const ToMember& request);
void send(Network& network, const ToLeader& report);
// These wait, and give nothing once the other rank has left.
std::optional<ToMember> receive_from_leader(Network& network);
std::optional<ToLeader> receive_from_member(Network& network, size_t from);

}  // namespace beambroker::ranks

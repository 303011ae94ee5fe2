#pragma once

#include <variant>

#include "analysis/stage.hpp"
#include "broker/cluster/network.hpp"
#include "broker/daemon/peers.hpp"
#include "writer/part.hpp"

/// What ranks say to each other. All run the same build, so none of it is a format that must last.
///
/// A rank knows a message that it holds by a `ticket` of its own choosing. Rank 0 numbers the rest, from 1: each
/// `series`, each `job` of analysis, each `group` of jobs that are given up together, and each `object` that is shared.
namespace beambroker::ranks {

/// Where the tracker has put a frame.
struct Placement {
    uint64_t ticket = 0;
    SeriesKey series;
    uint64_t id = 0;
    std::vector<std::string> channels;
    Encoding encoding = Encoding::raw;

    static Placement of(const Frame& proxied);
};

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

// Each object is shared once with a rank, before its first use. Object 0 is none.
struct ShareMap {
    uint64_t object;
    PixelMap map;
};
struct ShareSettings {
    uint64_t object;
    std::string json;
    int64_t version;
    std::vector<uint64_t> maps;
    std::optional<Poni> poni;
};
struct ShareMask {
    uint64_t object;
    size_t pixels;
    Bytes compressed;
};
struct SharePlan {
    uint64_t object;
    uint64_t settings;
    uint64_t mask;
    StageInputs other_inputs;
};
struct ShareInput {
    uint64_t object;
    std::string type;  ///< as its StageKind has it
    Bytes encoded;
};
struct Forget {
    uint64_t object;
};

struct Analyse {
    uint64_t job;
    uint64_t group;
    Placement placement;
    bool in_files;  ///< then its ticket is the series
    bool may_refuse;
    uint64_t plan;
    std::vector<uint64_t> inputs;
};
struct GiveUp {
    uint64_t group;
};
/// Rank 0 has handed on the oldest result that it had not.
struct Taken {};
struct Gather {
    uint64_t input;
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

struct Result {
    uint64_t job;
    FrameResult result;  ///< its layout stays behind
    bool has_layout;
};
struct Gathered {
    Bytes sums;  ///< empty if there was no memory for them
};
struct Refused {
    uint64_t job;
};

}  // namespace to_leader

using ToMember = std::variant<to_member::Welcome, Pace, to_member::Read, to_member::Release, to_member::OpenPart,
                              to_member::Name, to_member::Write, to_member::Keep, to_member::KeepStray, to_member::Seal,
                              to_member::Finish, to_member::ClosePart, to_member::ShareMap, to_member::ShareSettings,
                              to_member::ShareMask, to_member::SharePlan, to_member::ShareInput, to_member::Forget,
                              to_member::Analyse, to_member::GiveUp, to_member::Taken, to_member::Gather>;

using ToLeader =
    std::variant<Identity, State, to_leader::Failed, to_leader::Arrived, to_leader::Unreadable, to_leader::Forwarded,
                 to_leader::AskName, to_leader::Written, to_leader::Flushed, to_leader::Sealed, to_leader::Faulted,
                 to_leader::Finished, to_leader::Result, to_leader::Refused, to_leader::Gathered>;

void send(Network& network, size_t to, const ToMember& request);
void send(Network& network, const ToLeader& report);
// These wait, and give nothing once the other rank has left.
std::optional<ToMember> receive_from_leader(Network& network);
std::optional<ToLeader> receive_from_member(Network& network, size_t from);

}  // namespace beambroker::ranks

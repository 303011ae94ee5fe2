#pragma once

#include <variant>

#include "analysis/beam/sums.hpp"
#include "analysis/stage.hpp"
#include "broker/ranks/network.hpp"
#include "broker/ranks/state.hpp"
#include "core/pixel_map.hpp"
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
namespace order {

struct Welcome {
    HostShare share;
    std::optional<std::string> token_file;  ///< in the data directory, if frames are saved
    bool probes_fft = false;
};
struct Pace {
    bool read_input = false;
    bool stop_input = false;
    bool skip_analysis = false;
    bool leave_input = false;

    bool operator==(const Pace&) const = default;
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
struct ShareSweep {
    uint64_t object;
    SweepModel model;
};
struct ShareSums {
    uint64_t object;
    uint32_t width;
    uint32_t height;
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
    uint64_t sweep;
    uint64_t sums;
    std::optional<bool> rows_as_they_are;  ///< if rows are wanted
};
struct GiveUp {
    uint64_t group;
};
/// Rank 0 has handed on the oldest result that it had not.
struct Taken {};
struct Gather {
    uint64_t sums;
};

}  // namespace order

/// To rank 0.
namespace news {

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
    std::vector<float> rows;
};
struct Refused {
    uint64_t job;
};

}  // namespace news

using Order = std::variant<order::Welcome, order::Pace, order::Read, order::Release, order::OpenPart, order::Name,
                           order::Write, order::Keep, order::KeepStray, order::Seal, order::Finish, order::ClosePart,
                           order::ShareMap, order::ShareSettings, order::ShareMask, order::SharePlan, order::ShareSweep,
                           order::ShareSums, order::Forget, order::Analyse, order::GiveUp, order::Taken, order::Gather>;

using News = std::variant<Identity, State, news::Failed, news::Arrived, news::Unreadable, news::Forwarded,
                          news::AskName, news::Written, news::Flushed, news::Sealed, news::Faulted, news::Finished,
                          news::Result, news::Refused, beam::Sums>;

void send(Network& network, size_t to, const Order& order);
void send(Network& network, const News& news);
// These wait, and give nothing once the other rank has left.
std::optional<Order> next_order(Network& network);
std::optional<News> next_news(Network& network, size_t from);

}  // namespace beambroker::ranks

#pragma once

#include "core/frame.hpp"
#include "core/series.hpp"

namespace beambroker {

/// How a sender words a series. The protocol `sls` has a sender of its own.
struct Dialect {
    enum class Protocol { v2, v1, jungfraujoch, sls, array, chunk, adzmq, maxiv };
    /// As the detector's setting. In V2, `none` is the same as `basic`.
    enum class HeaderDetail { all, basic, none };

    Protocol protocol = Protocol::v2;
    HeaderDetail detail = HeaderDetail::all;

    bool operator==(const Dialect&) const = default;

    bool is_camera() const { return protocol >= Protocol::array; }

    /// Leaves in the header what this dialect can send, under its names. The messages below take such a header.
    /// A start or an end has no parts if the dialect has no such message.
    void adapt(SeriesHeader& header) const;
    RawMessage start(const SeriesHeader& header) const;
    RawMessage image(const SeriesHeader& header, Frame frame) const;
    RawMessage end(const SeriesHeader& header) const;
};

}  // namespace beambroker

#pragma once

#include "broker/http/picture.hpp"
#include "broker/publish/page_state.hpp"

/// The page's parts in CBOR, as docs/reference/http.md describes them.
namespace beambroker::http {

Bytes frame_part(const PageState::Part<PageState::Snapshot>& snapshot, const Window& window, const Cells& cells);
Bytes trends_part(const PageState::Overview& page, const live::Trends::Excerpt& trends);
Bytes waterfall_part(const PageState::Overview& page, const live::Waterfall& waterfall);
Bytes technique_part(const LiveSeries& series, const PageState::Part<LivePart>& part);

}  // namespace beambroker::http

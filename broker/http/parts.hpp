#pragma once

#include "broker/http/picture.hpp"
#include "broker/live/board.hpp"

/// The board's parts in CBOR, as docs/http.md describes them.
namespace beambroker::http {

Bytes frame_part(const Board::Part<Board::Shot>& shot, const Window& window, const Cells& cells);
Bytes trends_part(const Board::Overview& board, const live::Trends::Excerpt& trends);
Bytes waterfall_part(const Board::Overview& board, const live::Waterfall& waterfall);
Bytes grid_part(const Board::Overview& board);
Bytes curve_part(const Board::Overview& board, bool whole_series);
Bytes slice_part(const Board::Overview& board);

/// It changes with either curve.
uint64_t curve_serial(const Board::Overview& board);

}  // namespace beambroker::http

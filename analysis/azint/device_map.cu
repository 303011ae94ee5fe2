#include <algorithm>

#include "analysis/azint/device_map.cuh"

namespace beambroker::azint {
namespace {

/// Of the sectors that the tile meets, that of its middle is kept.
Window window_of(const TableView& tables, uint32_t width, uint32_t height, uint32_t left, uint32_t top, uint32_t side) {
    const uint32_t columns = std::min(side, width - left);
    const uint32_t rows = std::min(side, height - top);
    const auto cell_at = [&](uint32_t row, uint32_t column) {
        return tables.cell[(top + row) * width + left + column];
    };
    const uint32_t middle = cell_at(rows / 2, columns / 2);
    const uint32_t from = middle == no_cell ? 0 : middle / tables.bins * tables.bins;
    const uint32_t span = middle == no_cell ? tables.cells : tables.bins;
    uint32_t least = no_cell;
    uint32_t greatest = 0;
    for (uint32_t row = 0; row < rows; ++row) {
        for (uint32_t column = 0; column < columns; ++column) {
            const uint32_t cell = cell_at(row, column);
            if (cell - from >= span) continue;
            least = std::min(least, cell);
            greatest = std::max(greatest, cell);
        }
    }
    return least > greatest ? Window{} : Window{least, std::min(greatest - least + 1, most_tile_cells)};
}

DeviceMap upload(const TableView& host, uint32_t width, uint32_t height, const gpu::Stream& stream) {
    const size_t pixels = size_t{width} * height;
    // Larger tiles have fewer sums to hand over, but there must be enough of them to fill the device.
    const uint32_t side_bits = pixels >> 14 >= 4 * stream.multiprocessors() ? 7 : 6;
    const uint32_t side = 1U << side_bits;
    std::vector<Window> windows;
    for (uint32_t top = 0; top < height; top += side) {
        for (uint32_t left = 0; left < width; left += side) {
            windows.push_back(window_of(host, width, height, left, top, side));
        }
    }
    // Kernels read cells eight at a time, and those past the image's end must not count.
    std::vector<uint16_t> cells(size_t{8} * gpu::divide_up(pixels, 8), no_cell);
    std::copy_n(host.cell, pixels, cells.begin());

    DeviceMap map{{stream, cells},
                  {stream, std::span{host.weight, pixels}},
                  {},
                  {stream, std::span{host.totals, size_t{sum_count} * host.cells}},
                  {stream, windows},
                  host,
                  {{gpu::divide_up(width, side), gpu::divide_up(height, side)},
                   side_bits,
                   nullptr,
                   std::ranges::max(windows, {}, &Window::count).count}};
    map.tiles.windows = map.windows.data();
    if (host.dark != nullptr) map.dark = {stream, std::span{host.dark, pixels}};
    map.tables.cell = map.cell.data();
    map.tables.weight = map.weight.data();
    map.tables.dark = map.dark.data();
    map.tables.totals = map.totals.data();
    return map;
}

}  // namespace

const DeviceMap& BinMap::on_device(const gpu::Stream& stream) const {
    return device_.get(stream, [&] { return upload(on_host(), key_.width, key_.height, stream); });
}

}  // namespace beambroker::azint

#include <algorithm>
#include <new>
#include <numeric>

#include "analysis/nufft/engine.hpp"
#include "analysis/nufft/tile_simd.hpp"
#include "core/time.hpp"

namespace beambroker::nufft {
namespace {

/// Their weights and values stay in the first cache.
constexpr size_t nodes_in_run = 64;
/// A tile goes into the grid after this many nodes, so that crowded ones are summed in two stages, and round less.
constexpr size_t nodes_in_tile = 2048;

Layout fitting_in_memory(const Layout& layout, double more_bytes = 0) {
    const double grids = 3.0 * static_cast<double>(layout.grid_size) * (layout.is_double ? 16 : 8);
    if (!fits_in_memory(grids + more_bytes)) throw std::bad_alloc{};
    return layout;
}

template <class Real>
class CpuEngine final : public Engine<Real> {
public:
    using Complex = std::complex<Real>;

    explicit CpuEngine(const Layout& layout)
        : layout_{fitting_in_memory(layout)},
          geometry_{layout},
          tables_{layout},
          mode_starts_{mode_starts_of(layout)},
          fft_{fft_spec_of(layout)},
          row_pitch_{size_t{geometry_.block[2]} - 1 + tables_.pitch},
          plane_pitch_{row_pitch_ * geometry_.tile_length(1)},
          tile_cells_(2 * plane_pitch_ * geometry_.tile_length(0)),
          run_weights_(nodes_in_run * max_dimensions * tables_.pitch) {
        for (const Grid which : {Grid::cells, Grid::spectrum}) CpuEngine::grid(which);
    }

    void set_nodes(const Real* nodes, size_t count) override {
        const size_t dimensions = geometry_.dimensions;
        block_ends_.clear();
        for (size_t i = 0; i < count * dimensions; ++i) {
            if (!is_coordinate(nodes[i])) refuse_node(i / dimensions, nodes + i - i % dimensions, dimensions);
        }
        sort(nodes, count);
        if (layout_.precompute == Precompute::tensor || full()) store_weights();
    }

    Complex* grid(Grid which) override {
        std::vector<Complex>& cells = grids_.at(static_cast<size_t>(which));
        cells.resize(layout_.grid_size);
        return cells.data();
    }

    void clear(Complex* grid) override { std::fill_n(grid, layout_.grid_size, Complex{}); }

    void spread(const Complex* values, Complex* grid) override {
        for_each_tile([&](size_t member, uint32_t block, size_t first, size_t last) {
            const Complex* const own = values + geometry_.values_start(member, order_.size());
            std::ranges::fill(tile_cells_, 0);
            for (; first < last; first += nodes_in_run) {
                const Run<Real> run = run_of(first, last);
                for (size_t i = 0; i < run.corners.size(); ++i)
                    run_values_[i] = own[order_[first + i] * geometry_.node_stride];
                code_.spread(tile(), geometry_, run, run_values_.data());
            }
            for_each_cell(block, grid + member * geometry_.cells,
                          [](Complex& cell, Real real, Real imaginary) { cell += Complex{real, imaginary}; });
        });
    }

    void interpolate(const Complex* grid, Complex* values) override {
        for_each_tile([&](size_t member, uint32_t block, size_t first, size_t last) {
            Complex* const own = values + geometry_.values_start(member, order_.size());
            std::ranges::fill(tile_cells_, 0);  // or an earlier NaN beyond a row's end would outlast its weight of 0
            for_each_cell(block, grid + member * geometry_.cells, [](const Complex& cell, Real& real, Real& imaginary) {
                real = cell.real();
                imaginary = cell.imag();
            });
            for (; first < last; first += nodes_in_run) {
                const Run<Real> run = run_of(first, last);
                code_.interpolate(tile(), geometry_, run, run_values_.data());
                for (size_t i = 0; i < run.corners.size(); ++i)
                    own[order_[first + i] * geometry_.node_stride] = run_values_[i];
            }
        });
    }

    fft::Plan& fft() override { return fft_; }

    void pad(const Complex* modes, Complex* grid) override {
        for_each_mode([&](size_t mode, size_t cell, Real factor) { grid[cell] = modes[mode] * factor; });
    }

    void crop(const Complex* grid, Complex* modes) override {
        for_each_mode([&](size_t mode, size_t cell, Real factor) { modes[mode] = grid[cell] * factor; });
    }

    void begin(Phase) override { began_ = Clock::now(); }
    void end(Phase phase) override { seconds_.at(static_cast<size_t>(phase)) = seconds_since(began_); }
    double seconds_of(Phase phase) const override { return seconds_.at(static_cast<size_t>(phase)); }

private:
    bool full() const { return layout_.precompute == Precompute::full; }
    WindowView<Real> window() const { return {tables_.rows.data(), tables_.pitch, tables_.powers}; }
    Tile<Real> tile() {
        return {tile_cells_.data(), tile_cells_.data() + tile_cells_.size() / 2, row_pitch_, plane_pitch_};
    }
    size_t stored_per_node() const {
        return size_t{tables_.pitch} * (full() ? geometry_.widths[0] * geometry_.widths[1] : geometry_.dimensions);
    }

    /// By counting, which keeps the order within a block.
    void sort(const Real* nodes, size_t count) {
        const size_t dimensions = geometry_.dimensions;
        blocks_.resize(count);
        order_.resize(count);
        corners_.resize(count);
        offsets_.resize(count * dimensions);
        block_ends_.resize(geometry_.block_count());
        for (size_t i = 0; i < count; ++i) ++block_ends_[blocks_[i] = geometry_.block_of(nodes + i * dimensions)];
        std::exclusive_scan(block_ends_.begin(), block_ends_.end(), block_ends_.begin(), uint32_t{0});
        const PerAxis<size_t> pitches{plane_pitch_, row_pitch_, 1};
        for (size_t i = 0; i < count; ++i) {
            const size_t rank = block_ends_[blocks_[i]]++;
            size_t corner = 0;
            for (uint32_t axis = geometry_.first_axis(); axis < max_dimensions; ++axis) {
                const Place<Real> place = geometry_.place(nodes + i * dimensions, axis);
                corner += place.cell % geometry_.block[axis] * pitches[axis];
                offsets_[rank * dimensions + axis - geometry_.first_axis()] = place.offset;
            }
            corners_[rank] = corner;
            order_[rank] = static_cast<uint32_t>(i);
        }
    }

    void store_weights() {
        const size_t dimensions = geometry_.dimensions;
        const size_t pitch = tables_.pitch;
        fitting_in_memory(layout_, static_cast<double>(order_.size() * stored_per_node() * sizeof(Real)));
        stored_.resize(order_.size() * stored_per_node());
        if (!full()) return code_.weigh(window(), offsets_, stored_.data());
        const Real* const along_x = &run_weights_[(dimensions - 1) * pitch];
        Real* next = stored_.data();
        for (size_t node = 0; node < order_.size(); ++node) {
            code_.weigh(window(), std::span{offsets_}.subspan(node * dimensions, dimensions), run_weights_.data());
            for (size_t z = 0; z < geometry_.widths[0]; ++z) {
                for (size_t y = 0; y < geometry_.widths[1]; ++y) {
                    const Real factor = (dimensions > 2 ? run_weights_[z] : 1) *
                                        (dimensions > 1 ? run_weights_[(dimensions - 2) * pitch + y] : 1);
                    for (size_t x = 0; x < pitch; ++x) *next++ = factor * along_x[x];
                }
            }
        }
    }

    Run<Real> run_of(size_t first, size_t last) {
        const size_t count = std::min(nodes_in_run, last - first);
        const auto corners = std::span{corners_}.subspan(first, count);
        if (!stored_.empty()) return {corners, &stored_[first * stored_per_node()], tables_.pitch, full()};
        const size_t dimensions = geometry_.dimensions;
        code_.weigh(window(), std::span{offsets_}.subspan(first * dimensions, count * dimensions), run_weights_.data());
        return {corners, run_weights_.data(), tables_.pitch, false};
    }

    template <class Visit>
    void for_each_tile(const Visit& visit) const {
        const size_t at_once = std::max(nodes_in_tile, tile_cells_.size() / geometry_.footprint());
        for (size_t member = 0; member < geometry_.batch; ++member) {
            size_t first = 0;
            for (uint32_t block = 0; block < block_ends_.size(); ++block) {
                while (first < block_ends_[block]) {
                    const size_t last = std::min<size_t>(first + at_once, block_ends_[block]);
                    visit(member, block, first, last);
                    first = last;
                }
            }
        }
    }

    /// Visits each cell of the grid that a block's tile covers, with its two parts in the tile.
    template <class Cell, class Visit>
    void for_each_cell(uint32_t block, Cell* grid, const Visit& visit) {
        const PerAxis<uint32_t> origin = geometry_.origin_of(block);
        const size_t length = geometry_.tile_length(2, origin[2]);
        const size_t unwrapped = std::min<size_t>(length, geometry_.fine[2] - origin[2]);
        for (uint32_t z = 0; z < geometry_.tile_length(0, origin[0]); ++z) {
            for (uint32_t y = 0; y < geometry_.tile_length(1, origin[1]); ++y) {
                Cell* const row = grid + geometry_.row_start(origin[0] + z, origin[1] + y);
                Real* const real = tile().real + z * plane_pitch_ + y * row_pitch_;
                Real* const imaginary = real + tile_cells_.size() / 2;
                for (size_t x = 0; x < unwrapped; ++x) visit(row[origin[2] + x], real[x], imaginary[x]);
                for (size_t x = unwrapped; x < length; ++x) visit(row[x - unwrapped], real[x], imaginary[x]);
            }
        }
    }

    template <class Visit>
    void for_each_mode(const Visit& visit) const {
        const auto& [along_z, along_y, along_x] = tables_.corrections;
        const PerAxis<size_t> strides = geometry_.mode_strides;
        for (size_t member = 0; member < geometry_.batch; ++member) {
            for (uint32_t z = 0; z < along_z.size(); ++z) {
                for (uint32_t y = 0; y < along_y.size(); ++y) {
                    const size_t mode = mode_starts_[member] + z * strides[0] + y * strides[1];
                    const size_t cell = member * geometry_.cells +
                                        geometry_.row_start(geometry_.cell_of_mode(0, z), geometry_.cell_of_mode(1, y));
                    const Real factor = along_z[z] * along_y[y];
                    for (uint32_t x = 0; x < along_x.size(); ++x)
                        visit(mode + x * strides[2], cell + geometry_.cell_of_mode(2, x), factor * along_x[x]);
                }
            }
        }
    }

    Layout layout_;
    Geometry geometry_;
    WindowTables<Real> tables_;
    std::vector<size_t> mode_starts_;
    fft::Plan fft_;
    TileCode<Real> code_ = tile_code<Real>();
    std::array<std::vector<Complex>, 3> grids_;

    size_t row_pitch_;
    size_t plane_pitch_;
    std::vector<Real> tile_cells_;
    std::vector<Real> run_weights_;
    std::array<Complex, nodes_in_run> run_values_;

    std::vector<uint32_t> blocks_;      // of the nodes as they were given
    std::vector<uint32_t> block_ends_;  // among the sorted nodes, which all below are for
    std::vector<uint32_t> order_;
    std::vector<size_t> corners_;
    std::vector<Real> offsets_;
    std::vector<Real> stored_;

    Clock::time_point began_;
    std::array<double, phase_count> seconds_{};
};

}  // namespace

template <class Real>
std::unique_ptr<Engine<Real>> make_cpu_engine(const Layout& layout) {
    return std::make_unique<CpuEngine<Real>>(layout);
}

template std::unique_ptr<Engine<float>> make_cpu_engine(const Layout&);
template std::unique_ptr<Engine<double>> make_cpu_engine(const Layout&);

}  // namespace beambroker::nufft

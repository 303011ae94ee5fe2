#include "analysis/nufft/direct.hpp"

#include <numbers>
#include <random>

#include "analysis/nufft/geometry.hpp"

namespace beambroker::nufft {
namespace {

using Exact = std::complex<double>;

/// exp(2πi·mode·coordinate), with the whole turns taken off before anything is rounded.
Exact phase_of(uint32_t index, uint32_t modes, double coordinate) {
    const uint32_t zero = modes / 2;
    const double mode = static_cast<double>(index) - zero;
    return std::polar(1.0, 2 * std::numbers::pi * std::fma(mode, coordinate, -std::rint(mode * coordinate)));
}

template <class Real>
class DirectSums {
public:
    DirectSums(const Layout& layout, const std::vector<Real>& nodes)
        : geometry_{layout}, starts_{mode_starts_of(layout)}, nodes_{nodes} {}

    size_t count(Direction direction) const {
        const PerAxis<uint32_t>& modes = geometry_.modes;
        return direction == Direction::forward ? node_count() : size_t{modes[0]} * modes[1] * modes[2];
    }

    /// A place in the output, and what belongs there.
    std::pair<size_t, Exact> value(size_t member, size_t node, const std::complex<Real>* modes) const {
        PerAxis<std::vector<Exact>> phases;
        for (uint32_t axis = 0; axis < max_dimensions; ++axis) {
            for (uint32_t i = 0; i < geometry_.modes[axis]; ++i)
                phases[axis].push_back(phase_of(i, geometry_.modes[axis], -coordinate(node, axis)));
        }
        Exact sum;
        for (uint32_t z = 0; z < geometry_.modes[0]; ++z) {
            for (uint32_t y = 0; y < geometry_.modes[1]; ++y) {
                Exact row;
                for (uint32_t x = 0; x < geometry_.modes[2]; ++x)
                    row += Exact{modes[mode_at(member, {z, y, x})]} * phases[2][x];
                sum += row * phases[0][z] * phases[1][y];
            }
        }
        return {value_at(member, node), sum};
    }

    std::pair<size_t, Exact> mode(size_t member, size_t number, const std::complex<Real>* values) const {
        const PerAxis<uint32_t>& modes = geometry_.modes;
        const auto flat = static_cast<uint32_t>(number);
        const PerAxis<uint32_t> index{flat / modes[2] / modes[1], flat / modes[2] % modes[1], flat % modes[2]};
        Exact sum;
        for (size_t node = 0; node < node_count(); ++node) {
            Exact term{values[value_at(member, node)]};
            for (uint32_t axis = geometry_.first_axis(); axis < max_dimensions; ++axis)
                term *= phase_of(index[axis], modes[axis], coordinate(node, axis));
            sum += term;
        }
        return {mode_at(member, index), sum};
    }

private:
    size_t node_count() const { return nodes_.size() / geometry_.dimensions; }
    double coordinate(size_t node, uint32_t axis) const {
        return axis < geometry_.first_axis() ? 0 : nodes_[node * geometry_.dimensions + axis - geometry_.first_axis()];
    }
    size_t value_at(size_t member, size_t node) const {
        return geometry_.values_start(member, node_count()) + node * geometry_.node_stride;
    }
    size_t mode_at(size_t member, const PerAxis<uint32_t>& index) const {
        const PerAxis<size_t>& strides = geometry_.mode_strides;
        return starts_[member] + index[0] * strides[0] + index[1] * strides[1] + index[2] * strides[2];
    }

    Geometry geometry_;
    std::vector<size_t> starts_;
    const std::vector<Real>& nodes_;
};

}  // namespace

template <class Real>
double measure_error(const Layout& layout, Direction direction, const std::vector<Real>& nodes,
                     const Array<std::complex<Real>>& input, const Array<std::complex<Real>>& output, size_t samples) {
    const DirectSums<Real> sums{layout, nodes};
    const size_t each = sums.count(direction);
    const size_t all = each * layout.batch;
    std::mt19937_64 random{1};  // NOLINT(*-random-generator-seed,cert-msc*)
    double wrong = 0;
    double right = 0;
    for (size_t sample = 0; sample < std::min(samples, all); ++sample) {
        const size_t chosen = all <= samples ? sample : random() % all;
        const auto [at, exact] = direction == Direction::forward
                                     ? sums.value(chosen / each, chosen % each, input.data.data())
                                     : sums.mode(chosen / each, chosen % each, input.data.data());
        wrong += std::norm(Exact{output.data[at]} - exact);
        right += std::norm(exact);
    }
    return wrong == 0 ? 0 : std::sqrt(wrong / right);
}

template double measure_error(const Layout&, Direction, const std::vector<float>&, const Array<std::complex<float>>&,
                              const Array<std::complex<float>>&, size_t);
template double measure_error(const Layout&, Direction, const std::vector<double>&, const Array<std::complex<double>>&,
                              const Array<std::complex<double>>&, size_t);

}  // namespace beambroker::nufft

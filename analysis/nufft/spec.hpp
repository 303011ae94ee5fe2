#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace beambroker::nufft {

constexpr size_t max_dimensions = 3;
/// The most cells of the fine grid that a node reaches along one axis.
constexpr unsigned max_width = 32;

enum class Window { kaiser_bessel, kaiser_bessel_rev, cosh_type, exp_sqrt, gauss, spline };
inline constexpr std::array all_windows{Window::kaiser_bessel, Window::kaiser_bessel_rev,
                                        Window::cosh_type,     Window::exp_sqrt,
                                        Window::gauss,         Window::spline};

/// Where a transform gets the window's values.
enum class Precompute {
    polynomial,  ///< from a polynomial for each cell of its width
    table,       ///< by interpolation in a table
    tensor,      ///< stored when the nodes are set: 2m for each node and axis
    full,        ///< their products are stored: (2m)^D for each node
};
inline constexpr std::array all_precomputes{Precompute::polynomial, Precompute::table, Precompute::tensor,
                                            Precompute::full};

const char* name_of(Window window);
const char* name_of(Precompute precompute);
/// In any case. The Error lists the names.
Window parse_window(std::string_view name);
Precompute parse_precompute(std::string_view name);

struct Spec {
    std::vector<size_t> shape;  ///< of the modes, dense and row-major
    /// One to three, or none for all. Negative ones count from the end. The others are batched.
    std::vector<int> axes;
    /// The error allowed in any one term of the sums, relative to that term. With neither this nor `m`, it is 1e-5 in
    /// float and 1e-9 in double.
    std::optional<double> tolerance;
    /// Instead of a tolerance: half the window's width in cells of the fine grid, a multiple of ½.
    std::optional<double> m;
    double sigma = 2;  ///< the fine grid is at least this much longer than the modes along each axis
    Window window = Window::kaiser_bessel;
    Precompute precompute = Precompute::polynomial;
    /// The nodes are sorted into blocks of this many cells along each of `axes`. Empty leaves it to the engine.
    std::vector<size_t> block;
    bool timed = false;  ///< measures each phase, which costs a few microseconds on a GPU
};

/// A Spec that has been checked, with all that follows from it.
struct Layout {
    /// Throws an Error that says what is wrong with the spec.
    Layout(const Spec& spec, bool in_double, bool on_device);

    std::vector<size_t> shape;
    std::vector<size_t> axes;        ///< in the order listed, which is that of a node's coordinates
    std::vector<size_t> fine_shape;  ///< along each of `axes`
    std::vector<size_t> block;       ///< along each of `axes`
    size_t batch = 1;                ///< the product of the other axes
    size_t modes_size = 1;
    size_t grid_size = 1;  ///< complex values in the fine grids of the whole batch
    bool is_double;
    Window window;
    Precompute precompute;
    double sigma;
    unsigned width = 0;      ///< 2m
    double error_bound = 0;  ///< what a tolerance is compared with

    size_t dimensions() const { return axes.size(); }
    /// The modes' shape, with one axis for the nodes in place of the lowest transformed axis, and none for the others.
    std::vector<size_t> values_shape(size_t nodes) const;
};

/// The system may promise more memory than it has, and end the process when that is used.
bool fits_in_memory(double bytes);

/// "[4, 6]"
std::string describe(const std::vector<size_t>& shape);

}  // namespace beambroker::nufft

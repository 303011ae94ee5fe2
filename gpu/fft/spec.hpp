#pragma once

#include <complex>
#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

namespace beambroker::fft {

constexpr size_t max_axes = 16;

enum class Element { float32, float64, complex64, complex128 };

const char* name_of(Element element);
size_t size_of(Element element);

template <class T>
constexpr Element element_of() {
    if constexpr (std::is_same_v<T, float>) {
        return Element::float32;
    } else if constexpr (std::is_same_v<T, double>) {
        return Element::float64;
    } else if constexpr (std::is_same_v<T, std::complex<float>>) {
        return Element::complex64;
    } else {
        static_assert(std::is_same_v<T, std::complex<double>>, "an FFT takes float, double, or std::complex of them");
        return Element::complex128;
    }
}

/// With N the product of the transformed lengths.
enum class Scaling {
    rescale,  ///< 1/N on the inverse
    ortho,    ///< 1/√N on both
    none,
};

const char* name_of(Scaling scaling);

/// A transform between a signal and its spectrum, both dense and row-major. The forward exponent is negative.
struct Spec {
    std::vector<size_t> shape;           ///< of the signal
    Element element = Element::float32;  ///< of the signal; the spectrum is complex, of the same precision
    /// A real signal's spectrum keeps only n/2 + 1 values along the last of `axes`. Without this it is whole, and the
    /// inverse gives the real part. It means nothing for a complex signal.
    bool r2c = true;
    /// One to three, or none for all. Negative ones count from the end. The others are batched.
    std::vector<int> axes;
    Scaling scaling = Scaling::rescale;
};

/// A Spec that has been checked, with all that follows from it.
struct Layout {
    /// Throws an Error that says what is wrong with the spec.
    explicit Layout(const Spec& spec);

    std::vector<size_t> shape;
    std::vector<size_t> spectrum_shape;
    std::vector<size_t> axes;  ///< in the order listed
    Element element;
    Element spectrum_element;
    bool real;  ///< the signal
    bool half;  ///< the spectrum, along the last of `axes`
    size_t signal_size = 1;
    size_t spectrum_size = 1;
    double forward_scale = 1;
    double inverse_scale = 1;

    bool is_double() const { return spectrum_element == Element::complex128; }
    bool transforms(size_t axis) const;
    size_t signal_bytes() const { return signal_size * size_of(element); }
    size_t spectrum_bytes() const { return spectrum_size * size_of(spectrum_element); }
};

/// The distance between neighbours along each axis of a dense row-major array, in elements.
std::vector<size_t> strides_of(const std::vector<size_t>& shape);

/// "float32 [4, 6], r2c, axes [1], ortho"
std::string describe(const Spec& spec);

}  // namespace beambroker::fft

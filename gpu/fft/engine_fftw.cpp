#include <algorithm>
#include <array>
#include <mutex>
#include <new>

#include <fftw3.h>

#include "core/error.hpp"
#include "gpu/fft/engine.hpp"

namespace beambroker::fft {
namespace {

/// FFTW is one library for each precision.
template <class Real>
struct Fftw;

template <>
struct Fftw<float> {
    using Complex = fftwf_complex;
    using Handle = fftwf_plan_s;
    static constexpr auto plan_c2c = fftwf_plan_guru64_dft;
    static constexpr auto plan_r2c = fftwf_plan_guru64_dft_r2c;
    static constexpr auto plan_c2r = fftwf_plan_guru64_dft_c2r;
    static constexpr auto execute = fftwf_execute;
    static constexpr auto destroy = fftwf_destroy_plan;
};

template <>
struct Fftw<double> {
    using Complex = fftw_complex;
    using Handle = fftw_plan_s;
    static constexpr auto plan_c2c = fftw_plan_guru64_dft;
    static constexpr auto plan_r2c = fftw_plan_guru64_dft_r2c;
    static constexpr auto plan_c2r = fftw_plan_guru64_dft_c2r;
    static constexpr auto execute = fftw_execute;
    static constexpr auto destroy = fftw_destroy_plan;
};

/// FFTW's planner has global state. Only running a plan is safe without this.
std::unique_lock<std::mutex> lock_planner() {
    static std::mutex mutex;
    return std::unique_lock{mutex};
}

template <class To, class From>
To converted(From value) {
    if constexpr (std::is_floating_point_v<To>) {
        return std::real(value);
    } else {
        return value;
    }
}

/// The transforms along one axis, from `In` to `Out`, a few lines at a time in buffers that stay in the cache. On
/// large arrays this is several times faster than the plans that FFTW makes without timing them; and timing takes
/// seconds, and rounds differently from run to run.
template <class Real, class In, class Out>
class Pass {
public:
    /// `shape` is the array's, but along `axis` it is the length of the transform.
    Pass(const std::vector<size_t>& shape, size_t axis, int sign)
        : in_length_{std::is_same_v<Out, Real> ? shape[axis] / 2 + 1 : shape[axis]},
          out_length_{std::is_same_v<In, Real> ? shape[axis] / 2 + 1 : shape[axis]},
          stride_{strides_of(shape)[axis]},
          lines_{shape[0] * strides_of(shape)[0] / shape[axis]},
          at_once_{std::min(lines_, stride_ == 1 && shape[axis] > 256 ? 1 : max_at_once)},
          in_(at_once_ * pitch_of(in_length_)),
          out_(at_once_ * pitch_of(out_length_)),
          plan_{make_plan(shape[axis], sign)} {}

    /// The two arrays may be the same.
    template <class From, class To>
    void run(const From* from, To* to, Real factor) {
        for (size_t first = 0; first < lines_; first += at_once_) {
            for_each_element(first, in_length_,
                             [&](size_t in_array, size_t in_buffer) { in_[in_buffer] = from[in_array]; });
            Api::execute(plan_.get());
            for_each_element(first, out_length_, [&, factor](size_t in_array, size_t in_buffer) {
                to[in_array] = converted<To>(out_[in_buffer]) * factor;
            });
        }
    }

private:
    using Api = Fftw<Real>;
    static constexpr size_t max_at_once = 16;

    struct Destroy {
        void operator()(typename Api::Handle* plan) const {
            const auto lock = lock_planner();
            Api::destroy(plan);
        }
    };
    using Handle = std::unique_ptr<typename Api::Handle, Destroy>;

    /// Keeps the lines aligned, and not a power of two apart, at which they would compete for one place in the cache.
    static size_t pitch_of(size_t length) { return (length + 7) / 8 * 8 + 8; }

    template <class T>
    static auto* complex(std::vector<T>& values) {
        return reinterpret_cast<typename Api::Complex*>(values.data());
    }

    Handle make_plan(size_t length, int sign) {
        const fftw_iodim64 line{static_cast<ptrdiff_t>(length), 1, 1};
        const fftw_iodim64 batch{static_cast<ptrdiff_t>(at_once_), static_cast<ptrdiff_t>(pitch_of(in_length_)),
                                 static_cast<ptrdiff_t>(pitch_of(out_length_))};
        const auto lock = lock_planner();
        typename Api::Handle* plan = nullptr;
        if constexpr (std::is_same_v<In, Real>) {
            plan = Api::plan_r2c(1, &line, 1, &batch, in_.data(), complex(out_), FFTW_ESTIMATE);
        } else if constexpr (std::is_same_v<Out, Real>) {
            plan = Api::plan_c2r(1, &line, 1, &batch, complex(in_), out_.data(), FFTW_ESTIMATE);
        } else {
            plan = Api::plan_c2c(1, &line, 1, &batch, complex(in_), complex(out_), sign, FFTW_ESTIMATE);
        }
        if (plan == nullptr) fail("FFTW has no plan for a length of {}", length);
        return Handle{plan};
    }

    /// Visits the lines from `first` on that fit in a buffer, in the order in which the array holds them.
    template <class Visit>
    void for_each_element(size_t first, size_t length, const Visit& visit) const {
        const size_t count = std::min(at_once_, lines_ - first);
        const size_t pitch = pitch_of(length);
        if (stride_ == 1) {
            for (size_t line = 0; line < count; ++line) {
                for (size_t at = 0; at < length; ++at) visit((first + line) * length + at, line * pitch + at);
            }
            return;
        }
        std::array<size_t, max_at_once> starts{};
        for (size_t line = 0; line < count; ++line) {
            starts[line] = (first + line) / stride_ * stride_ * length + (first + line) % stride_;
        }
        for (size_t at = 0; at < length; ++at) {
            for (size_t line = 0; line < count; ++line) visit(starts[line] + at * stride_, line * pitch + at);
        }
    }

    size_t in_length_;
    size_t out_length_;
    size_t stride_;
    size_t lines_;
    size_t at_once_;
    std::vector<In> in_;
    std::vector<Out> out_;
    Handle plan_;
};

/// The last listed axis comes first on the way to the spectrum and last on the way back, so that only its pass meets
/// the signal's elements. `Line` is what FFTW takes them as.
template <class Real, class Signal, class Line>
class FftwEngine final : public Engine {
public:
    explicit FftwEngine(const Layout& layout)
        : forward_scale_{static_cast<Real>(layout.forward_scale)},
          inverse_scale_{static_cast<Real>(layout.inverse_scale)},
          from_signal_{layout.shape, layout.axes.back(), FFTW_FORWARD},
          to_signal_{layout.shape, layout.axes.back(), FFTW_BACKWARD},
          scratch_(layout.real && layout.axes.size() > 1 ? layout.spectrum_size : 0) {
        for (size_t listed = 0; listed + 1 < layout.axes.size(); ++listed) {
            forward_.emplace_back(layout.spectrum_shape, layout.axes[listed], FFTW_FORWARD);
            inverse_.emplace_back(layout.spectrum_shape, layout.axes[listed], FFTW_BACKWARD);
        }
    }

    void forward(const void* signal, void* spectrum) override {
        auto* values = static_cast<Complex*>(spectrum);
        from_signal_.run(static_cast<const Signal*>(signal), values, forward_scale_);
        for (auto& pass : forward_) pass.run(values, values, 1);
    }

    void inverse(const void* spectrum, void* signal) override {
        const auto* values = static_cast<const Complex*>(spectrum);
        Complex* between = scratch_.empty() ? static_cast<Complex*>(signal) : scratch_.data();
        for (auto& pass : inverse_) {
            pass.run(values, between, 1);
            values = between;
        }
        to_signal_.run(values, static_cast<Signal*>(signal), inverse_scale_);
    }

private:
    using Complex = std::complex<Real>;

    Real forward_scale_;
    Real inverse_scale_;
    Pass<Real, Line, Complex> from_signal_;
    Pass<Real, Complex, Line> to_signal_;
    std::vector<Pass<Real, Complex, Complex>> forward_;
    std::vector<Pass<Real, Complex, Complex>> inverse_;
    std::vector<Complex> scratch_;
};

template <class Real>
std::unique_ptr<Engine> make_in_precision(const Layout& layout) {
    using Complex = std::complex<Real>;
    if (layout.half) return std::make_unique<FftwEngine<Real, Real, Real>>(layout);
    if (layout.real) return std::make_unique<FftwEngine<Real, Real, Complex>>(layout);
    return std::make_unique<FftwEngine<Real, Complex, Complex>>(layout);
}

}  // namespace

std::unique_ptr<Engine> make_fftw_engine(const Layout& layout) {
    try {
        return layout.is_double() ? make_in_precision<double>(layout) : make_in_precision<float>(layout);
    } catch (const std::bad_alloc&) {
        fail("there is not enough memory for an FFT of {} elements", layout.signal_size);
    }
}

}  // namespace beambroker::fft

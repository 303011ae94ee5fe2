#include <algorithm>
#include <mutex>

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
    static constexpr auto run_c2c = fftwf_execute_dft;
    static constexpr auto run_r2c = fftwf_execute_dft_r2c;
    static constexpr auto run_c2r = fftwf_execute_dft_c2r;
    static constexpr auto alignment_of = fftwf_alignment_of;
    static constexpr auto destroy = fftwf_destroy_plan;
};

template <>
struct Fftw<double> {
    using Complex = fftw_complex;
    using Handle = fftw_plan_s;
    static constexpr auto plan_c2c = fftw_plan_guru64_dft;
    static constexpr auto plan_r2c = fftw_plan_guru64_dft_r2c;
    static constexpr auto plan_c2r = fftw_plan_guru64_dft_c2r;
    static constexpr auto run_c2c = fftw_execute_dft;
    static constexpr auto run_r2c = fftw_execute_dft_r2c;
    static constexpr auto run_c2r = fftw_execute_dft_c2r;
    static constexpr auto alignment_of = fftw_alignment_of;
    static constexpr auto destroy = fftw_destroy_plan;
};

/// FFTW's planner has global state. Only running a plan is safe without this.
std::unique_lock<std::mutex> lock_planner() {
    static std::mutex mutex;
    return std::unique_lock{mutex};
}

struct Loops {
    std::vector<fftw_iodim64> transformed;
    std::vector<fftw_iodim64> batched;
};

Loops loops_of(const Layout& layout, int sign) {
    std::vector<size_t> in = strides_of(layout.shape);
    std::vector<size_t> out = strides_of(layout.spectrum_shape);
    if (sign == FFTW_BACKWARD) std::swap(in, out);
    const auto loop = [&](size_t axis) {
        return fftw_iodim64{static_cast<ptrdiff_t>(layout.shape[axis]), static_cast<ptrdiff_t>(in[axis]),
                            static_cast<ptrdiff_t>(out[axis])};
    };
    Loops loops;
    for (const size_t axis : layout.axes) loops.transformed.push_back(loop(axis));
    for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
        if (!layout.transforms(axis)) loops.batched.push_back(loop(axis));
    }
    return loops;
}

/// One direction, unscaled. Only the inverse of a half spectrum overwrites its input.
template <class Real>
class Transform {
public:
    Transform(const Layout& layout, int sign)
        : half_{layout.half},
          sign_{sign},
          aligned_{make(loops_of(layout, sign), FFTW_ESTIMATE)},
          unaligned_{make(loops_of(layout, sign), FFTW_ESTIMATE | FFTW_UNALIGNED)} {}

    void run(const void* input, void* output) const {
        auto* in = static_cast<Real*>(const_cast<void*>(input));
        auto* out = static_cast<Real*>(output);
        const bool aligned = Api::alignment_of(in) == 0 && Api::alignment_of(out) == 0;
        Handle* plan = aligned ? aligned_.get() : unaligned_.get();
        if (!half_) {
            Api::run_c2c(plan, as_complex(in), as_complex(out));
        } else if (sign_ == FFTW_FORWARD) {
            Api::run_r2c(plan, in, as_complex(out));
        } else {
            Api::run_c2r(plan, as_complex(in), out);
        }
    }

private:
    using Api = Fftw<Real>;
    using Handle = typename Api::Handle;

    struct Destroy {
        void operator()(Handle* plan) const {
            const auto lock = lock_planner();
            Api::destroy(plan);
        }
    };

    static auto* as_complex(Real* values) { return reinterpret_cast<typename Api::Complex*>(values); }

    std::unique_ptr<Handle, Destroy> make(const Loops& loops, unsigned flags) const {
        // A planner that estimates looks only at the arrays' addresses. It also gives the same plan in every run.
        alignas(64) Real in[2]{};
        alignas(64) Real out[2]{};
        const auto plan_with = [&](auto planner, auto... rest) {
            const auto lock = lock_planner();
            Handle* plan = planner(static_cast<int>(loops.transformed.size()), loops.transformed.data(),
                                   static_cast<int>(loops.batched.size()), loops.batched.data(), rest..., flags);
            if (plan == nullptr) fail("FFTW has no plan for this transform");
            return std::unique_ptr<Handle, Destroy>{plan};
        };
        if (!half_) return plan_with(Api::plan_c2c, as_complex(in), as_complex(out), sign_);
        if (sign_ == FFTW_FORWARD) return plan_with(Api::plan_r2c, in, as_complex(out));
        return plan_with(Api::plan_c2r, as_complex(in), out);
    }

    bool half_;
    int sign_;
    std::unique_ptr<Handle, Destroy> aligned_;
    std::unique_ptr<Handle, Destroy> unaligned_;
};

template <class Real>
class FftwEngine final : public Engine {
public:
    explicit FftwEngine(const Layout& layout)
        : layout_{layout},
          scratch_(layout.real ? layout.spectrum_size : 0),
          forward_{layout, FFTW_FORWARD},
          inverse_{layout, FFTW_BACKWARD} {}

    void forward(const void* signal, void* spectrum) override {
        if (layout_.real && !layout_.half) {
            std::copy_n(static_cast<const Real*>(signal), scratch_.size(), scratch_.begin());
            signal = scratch_.data();
        }
        forward_.run(signal, spectrum);
        scale(spectrum, layout_.spectrum_bytes(), layout_.forward_scale);
    }

    void inverse(const void* spectrum, void* signal) override {
        if (layout_.half) {
            std::copy_n(static_cast<const std::complex<Real>*>(spectrum), scratch_.size(), scratch_.begin());
            inverse_.run(scratch_.data(), signal);
        } else if (layout_.real) {
            inverse_.run(spectrum, scratch_.data());
            std::ranges::transform(scratch_, static_cast<Real*>(signal), [](auto value) { return value.real(); });
        } else {
            inverse_.run(spectrum, signal);
        }
        scale(signal, layout_.signal_bytes(), layout_.inverse_scale);
    }

private:
    static void scale(void* array, size_t bytes, double factor) {
        if (factor == 1) return;
        auto* values = static_cast<Real*>(array);
        for (size_t index = 0; index < bytes / sizeof(Real); ++index) values[index] *= static_cast<Real>(factor);
    }

    Layout layout_;
    std::vector<std::complex<Real>> scratch_;
    Transform<Real> forward_;
    Transform<Real> inverse_;
};

}  // namespace

std::unique_ptr<Engine> make_fftw_engine(const Layout& layout) {
    if (layout.is_double()) return std::make_unique<FftwEngine<double>>(layout);
    return std::make_unique<FftwEngine<float>>(layout);
}

}  // namespace beambroker::fft

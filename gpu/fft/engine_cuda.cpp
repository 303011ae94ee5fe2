#include <algorithm>
#include <cstdint>
#include <utility>

#include <dlfcn.h>

#include "core/error.hpp"
#include "gpu/device.hpp"
#include "gpu/fft/companions.hpp"
#include "gpu/fft/engine.hpp"
#include "gpu/fft/module.hpp"
#include "gpu/fft/rearrange.hpp"
#include "gpu/memory.hpp"

namespace beambroker::fft {
namespace {

using DeviceBytes = gpu::DeviceArray<std::byte>;

/// A module is never unloaded: its plans, and the exceptions that it throws, point into it.
const Module& load_module(FftBackend backend) {
    const std::string path = companion_path(fmt::format("beambroker-fft-{}.so", name_of(backend)));
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    const void* module = library == nullptr ? nullptr : dlsym(library, module_symbol);
    if (module == nullptr) fail<gpu::Error>("loading {}: {}", name_of(backend), dlerror());
    return *static_cast<const Module*>(module);
}

/// The order of the axes as a module wants them: the batched ones, the transformed ones, and last the halved one.
/// Those of length 1 are left out, since nothing happens along them.
std::vector<size_t> packed_order(const Layout& layout) {
    std::vector<size_t> order;
    for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
        if (layout.shape[axis] > 1) order.push_back(axis);
    }
    std::ranges::stable_sort(order, {}, [&](size_t axis) {
        if (layout.half && axis == layout.axes.back()) return 2;
        return layout.transforms(axis) ? 1 : 0;
    });
    return order;
}

/// The strides of an array of `shape` that is stored in that order.
std::vector<size_t> packed_strides(const std::vector<size_t>& shape, const std::vector<size_t>& order) {
    std::vector<size_t> strides(shape.size());
    size_t stride = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
        strides[*axis] = stride;
        stride *= shape[*axis];
    }
    return strides;
}

/// A transform over axes that all have length 1.
class Identity final : public PackedTransform {
public:
    Identity(const gpu::Stream& stream, size_t bytes) : stream_{stream}, bytes_{bytes} {}
    void forward(const void* signal, void* spectrum, void*) override { stream_.copy(spectrum, signal, bytes_); }
    void inverse(const void* spectrum, void* signal, void*) override { stream_.copy(signal, spectrum, bytes_); }

private:
    const gpu::Stream& stream_;
    size_t bytes_;
};

/// A module's transform for a layout, and the form in which it takes the arrays.
struct Route {
    Route(const Layout& layout, const Module& module, const gpu::Stream& stream) : order{packed_order(layout)} {
        Packed packed{.is_double = layout.is_double(), .stream = stream.get()};
        for (const size_t axis : order) {
            if (layout.transforms(axis)) {
                packed.lengths.at(packed.rank++) = layout.shape[axis];
            } else {
                packed.batch *= layout.shape[axis];
            }
        }
        packed.real = layout.half && layout.shape[layout.axes.back()] > 1;
        if (packed.real) transform = module.plan(packed);
        real = transform != nullptr;
        if (real) return;
        packed.real = false;
        transform = packed.rank > 0 ? module.plan(packed) : std::make_unique<Identity>(stream, layout.spectrum_bytes());
    }

    std::vector<size_t> order;
    std::unique_ptr<PackedTransform> transform;
    bool real = false;  ///< if not, a real signal is made complex, and its spectrum is computed whole
};

/// One of the caller's two arrays, and the same values as the module takes them.
struct Side {
    std::vector<size_t> shape;
    std::vector<size_t> strides;
    Element element;
    std::vector<size_t> packed_strides;
    Element packed_element;

    Rearrangement pack() const { return {axes(strides, packed_strides), element, packed_element}; }
    Rearrangement unpack() const { return {axes(packed_strides, strides), packed_element, element}; }

    std::vector<CopyAxis> axes(const std::vector<size_t>& from, const std::vector<size_t>& to) const {
        std::vector<CopyAxis> list(shape.size());
        for (size_t axis = 0; axis < shape.size(); ++axis) list[axis] = {shape[axis], from[axis], to[axis]};
        return list;
    }
};

Side signal_side(const Layout& layout, const Route& route) {
    return {layout.shape, strides_of(layout.shape), layout.element, packed_strides(layout.shape, route.order),
            route.real ? layout.element : layout.spectrum_element};
}

Side spectrum_side(const Layout& layout, const Route& route) {
    return {layout.spectrum_shape, strides_of(layout.spectrum_shape), layout.spectrum_element,
            packed_strides(route.real ? layout.spectrum_shape : layout.shape, route.order), layout.spectrum_element};
}

/// The module works on the caller's arrays where they have its form, and on copies where not. Scaling is done by a
/// copy that is needed anyway, or else by one in place.
class DeviceEngine final : public Engine {
public:
    DeviceEngine(const Layout& layout, FftBackend backend, const gpu::Stream& stream)
        : layout_{layout},
          stream_{stream},
          route_{layout, load_module(backend), stream},
          signal_{signal_side(layout, route_)},
          spectrum_{spectrum_side(layout, route_)},
          work_{stream, route_.transform->work_bytes()} {
        const size_t whole_bytes = layout.signal_size * size_of(layout.spectrum_element);
        if (copies_signal_) packed_signal_ = {stream, route_.real ? layout.signal_bytes() : whole_bytes};
        if (copies_spectrum_ || route_.real)
            packed_spectrum_ = {stream, crops_ ? whole_bytes : layout.spectrum_bytes()};
    }

    void forward(const void* signal, void* spectrum) override {
        check_alignment(signal, spectrum);
        double scale = layout_.forward_scale;
        if (copies_signal_) {
            pack_signal_.run(stream_, signal, packed_signal_.data(), std::exchange(scale, 1));
            signal = packed_signal_.data();
        }
        void* result = copies_spectrum_ ? packed_spectrum_.data() : spectrum;
        route_.transform->forward(signal, result, work_.data());
        if (copies_spectrum_ || scale != 1) unpack_spectrum_.run(stream_, result, spectrum, scale);
    }

    void inverse(const void* spectrum, void* signal) override {
        check_alignment(signal, spectrum);
        double scale = layout_.inverse_scale;
        if (crops_) {
            pack_as_whole(spectrum, std::exchange(scale, 1));
            spectrum = packed_spectrum_.data();
        } else if (copies_spectrum_ || route_.real) {
            pack_spectrum_.run(stream_, spectrum, packed_spectrum_.data(), std::exchange(scale, 1));
            spectrum = packed_spectrum_.data();
        }
        void* result = copies_signal_ ? packed_signal_.data() : signal;
        route_.transform->inverse(spectrum, result, work_.data());
        if (copies_signal_ || scale != 1) unpack_signal_.run(stream_, result, signal, scale);
    }

private:
    /// A misaligned access would lose the device for the whole process.
    void check_alignment(const void* signal, const void* spectrum) const {
        const size_t bytes = size_of(layout_.spectrum_element);
        if (reinterpret_cast<uintptr_t>(signal) % bytes != 0 || reinterpret_cast<uintptr_t>(spectrum) % bytes != 0) {
            fail("an FFT's arrays on the device must start at a multiple of {} bytes", bytes);
        }
    }

    /// Only the real part of the inverse is kept, to which a value's missing mirror image would add as much as the
    /// value itself. So that half is zero, and this half counts twice, but for the planes that mirror themselves.
    void pack_as_whole(const void* spectrum, double scale) const {
        stream_.zero(packed_spectrum_.data(), packed_spectrum_.bytes());
        pack_spectrum_.run(stream_, spectrum, packed_spectrum_.data(), 2 * scale);
        pack_own_mirrors_.run(stream_, spectrum, packed_spectrum_.data(), scale);
    }

    /// Frequency 0 of the halved axis, and n/2 if its length n is even.
    Side own_mirrors() const {
        const size_t axis = layout_.axes.back();
        const size_t length = layout_.shape[axis];
        Side planes = spectrum_;
        planes.shape[axis] = length % 2 == 0 ? 2 : 1;
        planes.strides[axis] *= length / 2;
        planes.packed_strides[axis] *= length / 2;
        return planes;
    }

    Layout layout_;
    const gpu::Stream& stream_;
    Route route_;
    Side signal_;
    Side spectrum_;
    bool reorders_ = !std::ranges::is_sorted(route_.order);
    bool crops_ = !route_.real && layout_.spectrum_size < layout_.signal_size;
    bool copies_signal_ = reorders_ || signal_.element != signal_.packed_element;
    bool copies_spectrum_ = reorders_ || crops_;
    Rearrangement pack_signal_ = signal_.pack();
    Rearrangement unpack_signal_ = signal_.unpack();
    Rearrangement pack_spectrum_ = spectrum_.pack();
    Rearrangement unpack_spectrum_ = spectrum_.unpack();
    Rearrangement pack_own_mirrors_ = own_mirrors().pack();
    DeviceBytes work_;
    DeviceBytes packed_signal_;
    DeviceBytes packed_spectrum_;
};

class CopyingEngine final : public Engine {
public:
    CopyingEngine(const Layout& layout, FftBackend backend, gpu::Fallbacks& fallbacks)
        : stream_{fallbacks},
          signal_{stream_, layout.signal_bytes()},
          spectrum_{stream_, layout.spectrum_bytes()},
          engine_{layout, backend, stream_} {}

    void forward(const void* signal, void* spectrum) override {
        stream_.copy(signal_.data(), signal, signal_.bytes());
        engine_.forward(signal_.data(), spectrum_.data());
        stream_.copy(spectrum, spectrum_.data(), spectrum_.bytes());
        stream_.wait();
    }

    void inverse(const void* spectrum, void* signal) override {
        stream_.copy(spectrum_.data(), spectrum, spectrum_.bytes());
        engine_.inverse(spectrum_.data(), signal_.data());
        stream_.copy(signal, signal_.data(), signal_.bytes());
        stream_.wait();
    }

private:
    gpu::Stream stream_;
    DeviceBytes signal_;
    DeviceBytes spectrum_;
    DeviceEngine engine_;
};

}  // namespace

std::unique_ptr<Engine> make_device_engine(const Layout& layout, FftBackend backend, const gpu::Stream& stream) {
    return std::make_unique<DeviceEngine>(layout, backend, stream);
}

std::unique_ptr<Engine> make_copying_engine(const Layout& layout, FftBackend backend, gpu::Fallbacks& fallbacks) {
    return std::make_unique<CopyingEngine>(layout, backend, fallbacks);
}

}  // namespace beambroker::fft

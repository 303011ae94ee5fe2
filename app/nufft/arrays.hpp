#pragma once

#include <algorithm>
#include <cmath>

#include "analysis/nufft/host_plan.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "hdf5/reader.hpp"

/// Whole arrays in HDF5. A complex number is a compound of "r" and "i", as h5py stores it. The caller holds the Lock.
namespace beambroker::nufft {

template <class Real>
h5::Id complex_type() {
    h5::Id type{H5Tcreate(H5T_COMPOUND, 2 * sizeof(Real)), "describe a complex number"};
    h5::check(H5Tinsert(type, "r", 0, h5::type_of<Real>()), "describe a complex number");
    h5::check(H5Tinsert(type, "i", sizeof(Real), h5::type_of<Real>()), "describe a complex number");
    return type;
}

class ArrayDataset {
public:
    ArrayDataset(const h5::Reader& file, const std::string& path) : path_{path} {
        if (!file.is_dataset(path))
            fail("there is no dataset {}; it has: {}", path, printable(join(file.datasets(), ", "), 300));
        dataset_ = file.open_dataset(path);
        part_ = {H5Dget_type(dataset_), "examine " + path};
        if (H5Tget_class(part_) == H5T_COMPOUND && H5Tget_nmembers(part_) == 2) {
            is_complex_ = H5Tget_member_index(part_, "r") >= 0 && H5Tget_member_index(part_, "i") >= 0;
            if (is_complex_) part_ = {H5Tget_member_type(part_, 0), "examine " + path};
        }
        if (H5Tget_class(part_) != H5T_FLOAT && H5Tget_class(part_) != H5T_INTEGER)
            fail(R"({} holds neither real numbers nor compounds of "r" and "i")", path);
    }

    /// Whether its numbers have more digits than a float.
    bool needs_double() const { return H5Tget_size(part_) > (H5Tget_class(part_) == H5T_FLOAT ? 4U : 2U); }

    template <class Real>
    Array<Real> read_real() const {
        if (is_complex_) fail("{} is complex, but must be real", path_);
        return read<Real>(h5::type_of<Real>());
    }

    /// It takes real numbers too, and refuses any that is not finite.
    template <class Real>
    Array<std::complex<Real>> read_complex() const {
        Array<std::complex<Real>> array;
        if (is_complex_) {
            array = read<std::complex<Real>>(complex_type<Real>());
        } else {
            const Array<Real> real = read_real<Real>();
            array = {real.shape, {real.data.begin(), real.data.end()}};
        }
        const auto bad = std::ranges::find_if(array.data, [](std::complex<Real> each) {
            return !std::isfinite(each.real()) || !std::isfinite(each.imag());
        });
        if (bad != array.data.end()) fail("element {} of {} is not finite", bad - array.data.begin(), path_);
        return array;
    }

private:
    template <class T>
    Array<T> read(hid_t type) const {
        const h5::Dims dims = h5::dims_of({H5Dget_space(dataset_), "measure " + path_});
        Array<T> array{{dims.begin(), dims.end()}};
        if (dims.empty()) fail("{} is not an array", path_);
        double size = 1;
        for (const hsize_t length : dims) size *= static_cast<double>(length);
        if (!fits_in_memory(size * sizeof(T)))
            fail("{} has shape {}, which is too large for the memory", path_, describe(array.shape));
        array.data.resize(static_cast<size_t>(size));
        if (size > 0)
            h5::check(H5Dread(dataset_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.data.data()), "read " + path_);
        return array;
    }

    std::string path_;
    h5::Id dataset_;
    h5::Id part_;  // the type of a real number, or of a complex one's parts
    bool is_complex_ = false;
};

template <class Real>
h5::Node write_complex(const h5::Node& file, const std::string& name, const Array<std::complex<Real>>& array) {
    const h5::Id type = complex_type<Real>();
    h5::Node node = file.dataset(name, type, h5::make_space({array.shape.begin(), array.shape.end()}));
    if (!array.data.empty())
        h5::check(H5Dwrite(node, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.data.data()), "write " + name);
    return node;
}

}  // namespace beambroker::nufft

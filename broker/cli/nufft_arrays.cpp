#include "broker/cli/nufft_arrays.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"

namespace beambroker::cli {
namespace {

template <class Real>
h5::Id complex_type() {
    h5::Id type{H5Tcreate(H5T_COMPOUND, 2 * sizeof(Real)), "describe a complex number"};
    h5::check(H5Tinsert(type, "r", 0, h5::type_of<Real>()), "describe a complex number");
    h5::check(H5Tinsert(type, "i", sizeof(Real), h5::type_of<Real>()), "describe a complex number");
    return type;
}

class Dataset {
public:
    Dataset(const h5::Reader& file, const std::string& path) : path_{path} {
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

    bool is_complex() const { return is_complex_; }
    bool needs_double() const { return H5Tget_size(part_) > (H5Tget_class(part_) == H5T_FLOAT ? 4U : 2U); }

    template <class T>
    nufft::Array<T> read(hid_t type) const {
        const h5::Dims dims = h5::dims_of({H5Dget_space(dataset_), "measure " + path_});
        nufft::Array<T> array{{dims.begin(), dims.end()}};
        if (dims.empty()) fail("{} is not an array", path_);
        double size = 1;
        for (const hsize_t length : dims) size *= static_cast<double>(length);
        if (!nufft::fits_in_memory(size * sizeof(T)))
            fail("{} has shape {}, which is too large for the memory", path_, nufft::describe(array.shape));
        array.data.resize(static_cast<size_t>(size));
        if (size > 0)
            h5::check(H5Dread(dataset_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.data.data()), "read " + path_);
        return array;
    }

private:
    std::string path_;
    h5::Id dataset_;
    h5::Id part_;  // the type of a real number, or of a complex one's parts
    bool is_complex_ = false;
};

}  // namespace

bool needs_double(const h5::Reader& file, const std::string& path) {
    return Dataset{file, path}.needs_double();
}

template <class Real>
nufft::Array<Real> read_real(const h5::Reader& file, const std::string& path) {
    const Dataset dataset{file, path};
    if (dataset.is_complex()) fail("{} is complex, but must be real", path);
    return dataset.read<Real>(h5::type_of<Real>());
}

template <class Real>
nufft::Array<std::complex<Real>> read_complex(const h5::Reader& file, const std::string& path) {
    const Dataset dataset{file, path};
    nufft::Array<std::complex<Real>> array;
    if (dataset.is_complex()) {
        array = dataset.read<std::complex<Real>>(complex_type<Real>());
    } else {
        const nufft::Array<Real> real = dataset.read<Real>(h5::type_of<Real>());
        array = {real.shape, {real.data.begin(), real.data.end()}};
    }
    const auto bad = std::ranges::find_if(
        array.data, [](std::complex<Real> each) { return !std::isfinite(each.real()) || !std::isfinite(each.imag()); });
    if (bad != array.data.end()) fail("element {} of {} is not finite", bad - array.data.begin(), path);
    return array;
}

template <class Real>
h5::Node write_complex(const h5::Node& file, const std::string& name, const nufft::Array<std::complex<Real>>& array) {
    const h5::Id type = complex_type<Real>();
    h5::Node node = file.dataset(name, type, h5::make_space({array.shape.begin(), array.shape.end()}));
    if (!array.data.empty())
        h5::check(H5Dwrite(node, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.data.data()), "write " + name);
    return node;
}

template nufft::Array<float> read_real(const h5::Reader&, const std::string&);
template nufft::Array<double> read_real(const h5::Reader&, const std::string&);
template nufft::Array<std::complex<float>> read_complex(const h5::Reader&, const std::string&);
template nufft::Array<std::complex<double>> read_complex(const h5::Reader&, const std::string&);
template h5::Node write_complex(const h5::Node&, const std::string&, const nufft::Array<std::complex<float>>&);
template h5::Node write_complex(const h5::Node&, const std::string&, const nufft::Array<std::complex<double>>&);

}  // namespace beambroker::cli

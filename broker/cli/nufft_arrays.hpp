#pragma once

#include "analysis/nufft/host_plan.hpp"
#include "broker/sources/hdf5_reader.hpp"

/// Whole arrays in HDF5. A complex number is a compound of "r" and "i", as h5py stores it. The caller holds the Lock.
namespace beambroker::cli {

/// Whether its numbers have more digits than a float.
bool needs_double(const h5::Reader& file, const std::string& path);

template <class Real>
nufft::Array<Real> read_real(const h5::Reader& file, const std::string& path);

/// It takes real numbers too, and refuses any that is not finite.
template <class Real>
nufft::Array<std::complex<Real>> read_complex(const h5::Reader& file, const std::string& path);

template <class Real>
h5::Node write_complex(const h5::Node& file, const std::string& name, const nufft::Array<std::complex<Real>>& array);

}  // namespace beambroker::cli

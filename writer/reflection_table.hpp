#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/crystal.hpp"
#include "core/file.hpp"
#include "core/series.hpp"
#include "hdf5/hdf5.hpp"

namespace beambroker {

/// /entry/reflections, an NXreflections group with a row for each reflection. The caller holds HDF5's lock.
class ReflectionTable {
public:
    static constexpr const char* group = "reflections";

    explicit ReflectionTable(const h5::Node& file);

    /// Rows are held back until they fill a chunk.
    void append(std::span<const Reflection> reflections);
    void flush();

private:
    std::vector<h5::Node> datasets_;  // one for each field
    std::vector<Reflection> waiting_;
    hsize_t rows_ = 0;
};

/// Gives `take` the table of a closed results file, in batches. HDF5's lock is free while it runs.
void read_reflections(const Path& results, const std::function<void(std::span<const Reflection>)>& take);

/// Whether a program that merges intensities should have it: the exports have no place for a flag.
bool fit_to_merge(const Reflection& reflection);

/// Multiplies an intensity to take out the Lorentz and polarisation factors.
float lp_correction(const Reflection& reflection);

}  // namespace beambroker

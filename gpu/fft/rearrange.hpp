#pragma once

#include <cstddef>
#include <vector>

#include "gpu/fft/spec.hpp"
#include "gpu/stream.hpp"

namespace beambroker::fft {

/// One axis of a copy between two arrays. Strides are in elements.
struct CopyAxis {
    size_t length = 1;
    size_t from_stride = 0;
    size_t to_stride = 0;
};

/// A copy on the device that reorders axes and multiplies by a factor. Between real and complex elements of one
/// precision it adds or drops the imaginary part.
class Rearrangement {
public:
    Rearrangement(std::vector<CopyAxis> axes, Element from, Element to);

    /// The arrays may be the same one, if every element stays in its place.
    void run(const gpu::Stream& stream, const void* from, void* to, double factor) const;

private:
    std::vector<CopyAxis> axes_;  ///< the destination's fastest first, and the source's, if another, second
    bool transposes_ = false;
    Element from_;
    Element to_;
};

}  // namespace beambroker::fft

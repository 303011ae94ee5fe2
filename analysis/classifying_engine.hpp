#pragma once

#include "analysis/stage.hpp"
#include "gpu/classify.hpp"

namespace beambroker {

/// A GPU engine whose work the decoder can do while the pixels pass through its registers, if its stage is the first.
class ClassifyingEngine : public Engine {
public:
    /// From now on, `run` takes that as done.
    virtual gpu::Classification leave_to_decoder(const Image& image) = 0;
};

}  // namespace beambroker

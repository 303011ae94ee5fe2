#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/bytes.hpp"
#include "gpu/fft/spec.hpp"

/// Judges an FFT back end by the definition of the transform.
namespace beambroker::test {

/// Transforms `input` into the start of `output`. Afterwards both hold what the back end left in them.
using RunFft = std::function<void(bool forward, Bytes& input, Bytes& output)>;

enum class Reference {
    direct_dft,
    fftw,  ///< in double precision, for arrays too long for a direct sum
};

struct FftVerdict {
    std::string fault;  ///< empty if there is none
    double error = 0;   ///< the largest, over the root mean square of the right values
};

/// Runs both directions on random values. They must also leave alone their input, and what follows their output.
FftVerdict judge_fft(const fft::Spec& spec, const RunFft& run, Reference reference = Reference::direct_dft);

constexpr size_t fft_variants = 18;

/// Small arrays of odd, even, prime and unit lengths, over every choice of axes and of the last among them. Each
/// comes in `variants` of the combinations of precision, scaling, and complex, halved real or whole real.
std::vector<fft::Spec> small_ffts(size_t variants = fft_variants);

}  // namespace beambroker::test

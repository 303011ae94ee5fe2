#pragma once

#include "analysis/crystallography/index/index.hpp"
#include "analysis/crystallography/index/search.hpp"
#include "gpu/fft/selector.hpp"

namespace beambroker::indexing {

class IndexEngine final : public Engine {
public:
    /// `make_search` is given a function that names the FFT back end.
    template <class MakeSearch>
    IndexEngine(const IndexStage& stage, const MakeSearch& make_search)
        : stage_{stage}, search_{make_search([this] { return fft_ != nullptr ? fft_->wait() : FftBackend::fftw; })} {}

    void run(FrameWork& /*work*/) override {}
    void collect(FrameWork& work) override {
        fft_ = work.context.fft;
        stage_.index(work, *search_);
    }

private:
    const IndexStage& stage_;
    const fft::Selector* fft_ = nullptr;
    std::unique_ptr<Search> search_;
};

}  // namespace beambroker::indexing

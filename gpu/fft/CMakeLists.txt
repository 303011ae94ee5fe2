target_sources(bb_gpu PRIVATE engine_fftw.cpp engine_none.cpp fft.cpp spec.cpp)
target_link_libraries(bb_gpu PRIVATE PkgConfig::fftw)

beambroker_library(bb_gpu fallback.cpp)
target_link_libraries(bb_gpu PUBLIC bb_core)
if(WITH_CUDA)
    target_sources(bb_gpu PRIVATE bslz4.cu decoder.cpp device_cuda.cpp graph.cpp limits_cuda.cpp memory.cpp stream.cpp)
    # The static runtime loads the driver when first used, so the program also starts on a machine without one.
    target_link_libraries(bb_gpu PUBLIC CUDA::cudart_static)
else()
    target_sources(bb_gpu PRIVATE device_none.cpp limits_none.cpp)
endif()

add_subdirectory(fft)

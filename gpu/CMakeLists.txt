set(cuda_sources decoder.cpp device_cuda.cpp limits.cpp memory.cpp pinned_pool.cpp stream.cpp fft/engine_cuda.cpp)
folder_library(bb_gpu FOLDERS . fft USES bb_core
    EXCEPT ${cuda_sources} fft/module_cufft.cpp fft/module_vkfft.cpp fft/probe_main.cpp)
target_compile_definitions(bb_gpu PUBLIC BEAMBROKER_WITH_CUDA=$<BOOL:${WITH_CUDA}>)
if(WITH_CUDA)
    target_sources(bb_gpu PRIVATE ${cuda_sources})
    # The static runtime loads the driver when first used, so the program also starts on a machine without one.
    target_link_libraries(bb_gpu PUBLIC CUDA::cudart_static)
endif()

add_subdirectory(fft)

target_link_libraries(bb_gpu PRIVATE PkgConfig::fftw)

# The probe and the modules are the program's companions: beside it in the build tree, and here once installed.
set(companions ${CMAKE_INSTALL_LIBDIR}/beambroker)
set(companions_installed ${CMAKE_INSTALL_FULL_LIBDIR}/beambroker)
file(RELATIVE_PATH companions_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${companions_installed})
set_property(SOURCE companions.cpp TARGET_DIRECTORY bb_gpu PROPERTY COMPILE_DEFINITIONS
    BEAMBROKER_COMPANIONS_INSTALLED="${companions_installed}"
    BEAMBROKER_COMPANIONS_FROM_PROGRAM="${companions_from_program}")

add_executable(beambroker-fft-probe probe_main.cpp)
target_link_libraries(beambroker-fft-probe PRIVATE bb_gpu)
install(TARGETS beambroker-fft-probe DESTINATION ${companions})
# Building the program alone builds its companions too. Its target does not exist yet.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies beambroker beambroker-fft-probe)

function(fft_module name)
    set(module beambroker-fft-${name})
    add_library(${module} MODULE module_${name}.cpp)
    target_include_directories(${module} PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_definitions(${module} PRIVATE BEAMBROKER_WITH_CUDA=1)
    target_link_libraries(${module} PRIVATE ${ARGN})
    # The search path holds the toolkit's libraries, and never the stand-in for the driver that was linked. It is of
    # the old kind, which is inherited: NVRTC loads a further library, and has no path of its own.
    set(toolkit_libraries ${CUDAToolkit_LIBRARY_DIR})
    if(CUDA_cufft_LIBRARY) # NVIDIA's HPC SDK keeps it apart
        cmake_path(GET CUDA_cufft_LIBRARY PARENT_PATH mathematical_libraries)
        list(APPEND toolkit_libraries ${mathematical_libraries})
        list(REMOVE_DUPLICATES toolkit_libraries)
    endif()
    target_link_options(${module} PRIVATE LINKER:--disable-new-dtags)
    set_target_properties(${module} PROPERTIES
        PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} CXX_VISIBILITY_PRESET hidden
        INSTALL_RPATH "${toolkit_libraries}" BUILD_WITH_INSTALL_RPATH ON)
    add_dependencies(beambroker-fft-probe ${module})
    install(TARGETS ${module} DESTINATION ${companions})
endfunction()

if(WITH_CUDA)
    target_link_libraries(bb_gpu PRIVATE ${CMAKE_DL_LIBS})
    if(TARGET CUDA::cufft)
        fft_module(cufft CUDA::cufft)
    else()
        leave_out(BEAMBROKER_CUDA "the FFT back end cuFFT" "The CUDA toolkit lacks it. Install it, and build again.")
    endif()
    forget_if_gone(VKFFT_INCLUDE vkFFT.h "^VKFFT_")
    find_path(VKFFT_INCLUDE vkFFT.h PATH_SUFFIXES vkFFT)
    if(VKFFT_INCLUDE AND TARGET CUDA::nvrtc AND TARGET CUDA::cuda_driver)
        fft_module(vkfft CUDA::cudart_static CUDA::cuda_driver CUDA::nvrtc)
        target_include_directories(beambroker-fft-vkfft SYSTEM PRIVATE ${VKFFT_INCLUDE})
        # VkFFT's 30,000 lines only write the text of kernels, and are slow to optimise.
        target_compile_options(beambroker-fft-vkfft PRIVATE -O0)
    else()
        leave_out(BEAMBROKER_CUDA "the FFT back end VkFFT"
            "It needs the package libvkfft-dev, and NVRTC in the CUDA toolkit. Install them, and build again.")
    endif()
endif()

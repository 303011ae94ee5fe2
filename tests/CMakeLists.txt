find_package(Catch2 QUIET)
find_package(rapidcheck QUIET)
if(NOT Catch2_FOUND OR NOT rapidcheck_FOUND)
    leave_out(BUILD_TESTING "the tests" "Catch2 or RapidCheck was not found. ./run test installs them.")
    return()
endif()
include(Catch)

# Catch2's macros are slow to optimise, and the code under test is in the libraries.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

add_library(test_support STATIC support/frames.cpp support/session.cpp)
target_link_libraries(test_support PUBLIC bb_app Catch2::Catch2)

# The engines' tests are written once, and linked both to the CPU and to the GPU.
file(GLOB engine_test_sources CONFIGURE_DEPENDS analysis/*.cpp)
add_library(engine_tests OBJECT support/crystals.cpp ${engine_test_sources})
set_source_files_properties(support/crystals.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(analysis/ncs_reference.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_link_libraries(engine_tests PUBLIC test_support)

add_library(fft_reference OBJECT gpu/fft_reference.cpp)
target_link_libraries(fft_reference PUBLIC bb_gpu)
target_compile_options(fft_reference PRIVATE -O2)

add_subdirectory(fuzz)

folder_library(example_technique FOLDERS example_technique USES bb_stages)
add_executable(beambroker-example support/example_main.cpp)
target_link_libraries(beambroker-example PRIVATE example_technique bb_app)
add_dependencies(beambroker-example beambroker-fft-probe)

file(GLOB host_test_sources CONFIGURE_DEPENDS broker/*.cpp config/*.cpp core/*.cpp input/*.cpp
    techniques/*.cpp writer/*.cpp)
add_executable(unit_tests
    support/cpu_main.cpp fuzz/targets_test.cpp gpu/fallback_test.cpp gpu/fft_test.cpp gpu/fft_selector_test.cpp
    ${host_test_sources})
target_link_libraries(unit_tests PRIVATE engine_tests fft_reference fuzz_targets rapidcheck PkgConfig::zstd)
target_compile_definitions(unit_tests PRIVATE SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
add_dependencies(unit_tests beambroker-fft-probe)
compile_by_folder(engine_tests unit_tests)
catch_discover_tests(unit_tests PROPERTIES TIMEOUT 300)

if(WITH_CUDA)
    file(GLOB device_test_sources CONFIGURE_DEPENDS gpu/*_device_test.cpp)
    add_executable(gpu_tests support/gpu_main.cpp gpu/decoder_test.cpp gpu/failure_test.cpp
        ${device_test_sources})
    target_link_libraries(gpu_tests PRIVATE engine_tests fft_reference)
    add_dependencies(gpu_tests beambroker-fft-probe)
    compile_by_folder(gpu_tests)
    # One at a time, since one of them takes all the card's memory.
    catch_discover_tests(gpu_tests TEST_PREFIX "gpu/" PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 RESOURCE_LOCK gpu)

    # The program itself, with a GPU that fails on a signal, for e2e/test_gpu_faults.py.
    add_executable(beambroker-faulty gpu/faults.cu ${PROJECT_SOURCE_DIR}/app/main.cpp)
    target_link_libraries(beambroker-faulty PRIVATE bb_app)
    target_link_options(beambroker-faulty PRIVATE LINKER:--wrap=cudaGraphLaunch)
    add_dependencies(beambroker-faulty beambroker-fft-probe)

    # Only where CMAKE_PREFIX_PATH leads to nvCOMP 5, and only when asked for.
    find_library(NVCOMP_LIBRARY nvcomp)
    find_path(NVCOMP_INCLUDE nvcomp/lz4.h)
    if(NVCOMP_LIBRARY AND NVCOMP_INCLUDE)
        add_executable(decode_bench EXCLUDE_FROM_ALL bench/decode_bench.cpp)
        target_include_directories(decode_bench SYSTEM PRIVATE ${NVCOMP_INCLUDE})
        target_link_libraries(decode_bench PRIVATE bb_app ${NVCOMP_LIBRARY})
    endif()
else()
    add_test(NAME "gpu/all, which this build has no CUDA for" COMMAND sh -c "exit 77")
    set_tests_properties("gpu/all, which this build has no CUDA for" PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_subdirectory(e2e)

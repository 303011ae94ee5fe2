if(BEAMBROKER_MPI)
    forget_if_gone(MPI_C_HEADER_DIR mpi.h "^MPI")
    find_package(MPI QUIET COMPONENTS C)
endif()
# FindMPI makes its targets even when it finds nothing.
if(NOT MPI_C_FOUND)
    leave_out(BEAMBROKER_MPI "the module for several ranks"
        "MPI was not found. Install the packages libopenmpi-dev and openmpi-bin, and build again.")
    return()
endif()

# The only code that is linked to MPI. It is one of the program's companions, as the FFT modules are.
add_library(beambroker-mpi MODULE mpi_module.cpp)
target_include_directories(beambroker-mpi PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(beambroker-mpi PRIVATE OMPI_SKIP_MPICXX)
target_link_libraries(beambroker-mpi PRIVATE MPI::MPI_C)
set_target_properties(beambroker-mpi PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(bb_cluster beambroker-mpi)
install(TARGETS beambroker-mpi DESTINATION ${CMAKE_INSTALL_LIBDIR}/beambroker)

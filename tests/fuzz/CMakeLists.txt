add_library(fuzz_targets OBJECT adzmq.cpp files.cpp settings.cpp streams.cpp targets.cpp)
compile_by_folder(fuzz_targets)
set(libraries
    bb_config nlohmann_json::nlohmann_json PkgConfig::cbor PkgConfig::lz4 PkgConfig::md PkgConfig::tiff ZLIB::ZLIB
    BZip2::BZip2 PkgConfig::blosc PkgConfig::turbojpeg ${PNG_LIBRARY})
target_link_libraries(fuzz_targets PUBLIC ${libraries})
if(NOT BEAMBROKER_FUZZ)
    # Only compiled, so that CI keeps it sound.
    add_library(fuzzer_main OBJECT main.cpp)
    target_link_libraries(fuzzer_main PRIVATE bb_core)
    return()
endif()

# The parsers alone: the rest of their folders would take several times as long to compile.
set(parsers
    broker/seats.cpp broker/control/fields.cpp broker/control/grid_request.cpp broker/control/preparation.cpp
    broker/sources/axis_chain.cpp broker/sources/cbf.cpp broker/sources/cbf_header.cpp broker/sources/cif_columns.cpp
    broker/sources/edf.cpp broker/sources/frame_source.cpp broker/sources/imgcif.cpp broker/sources/npy.cpp
    broker/sources/number_array.cpp broker/sources/spot_file.cpp broker/sources/tiff.cpp broker/sources/tiff_reader.cpp
    broker/sources/curve_table.cpp broker/sources/number_table.cpp broker/sources/q_unit.cpp broker/sources/unpack.cpp
    broker/sources/edf_frames.cpp broker/sources/unit_scale.cpp
    broker/sources/fit2d_mask.cpp broker/sources/palette.cpp broker/sources/png_file.cpp
    broker/stream/cbor_reader.cpp broker/stream/cbor_writer.cpp broker/stream/dialect.cpp broker/stream/goniometer.cpp
    broker/stream/json_text.cpp broker/stream/message.cpp broker/stream/recording.cpp broker/stream/user_data.cpp
    broker/stream/v1_header.cpp broker/stream/v1_image.cpp broker/stream/v1_parts.cpp broker/stream/v1_reader.cpp
    broker/stream/v1_writer.cpp broker/stream/v2_arrays.cpp broker/stream/v2_reader.cpp broker/stream/v2_start.cpp
    broker/stream/v2_writer.cpp
    broker/stream/camera_image.cpp broker/stream/camera_reader.cpp broker/stream/camera_writer.cpp
    broker/stream/camera_adzmq.cpp broker/stream/camera_codecs.cpp broker/stream/scan_json.cpp
    gpu/device_none.cpp writer/journal.cpp writer/series_name.cpp writer/series_record.cpp)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/)
add_library(fuzz_parsers STATIC ${parsers})
use_gemmi(fuzz_parsers ${PROJECT_SOURCE_DIR}/broker/sources/cif_columns.cpp)
target_link_libraries(fuzz_parsers PRIVATE ${libraries})

add_executable(fuzzer main.cpp)
target_link_libraries(fuzzer PRIVATE fuzz_targets fuzz_parsers)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

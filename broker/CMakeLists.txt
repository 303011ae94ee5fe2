beambroker_library(bb_broker
    broker.cpp daemon.cpp seats.cpp workers.cpp
    bench/bench.cpp bench/engine.cpp bench/feed.cpp bench/indexing.cpp bench/limits.cpp bench/listener.cpp
    bench/report.cpp bench/rig.cpp bench/scattering.cpp bench/scratch.cpp bench/serving.cpp bench/usage.cpp
    bench/workload.cpp
    control/commands.cpp control/fields.cpp control/preparation.cpp control/report_json.cpp control/resources.cpp
    control/series_commands.cpp control/status_json.cpp control/status_socket.cpp control/waiters.cpp
    cli/findings_text.cpp control/findings_json.cpp control/grid_request.cpp control/saxs_json.cpp
    live/messages.cpp live/preview_socket.cpp live/publisher.cpp live/results_socket.cpp
    series/beam_search.cpp series/booking.cpp series/deferred_sink.cpp series/events.cpp series/losses.cpp
    series/proposals.cpp series/register.cpp series/series_run.cpp series/setups.cpp series/summary.cpp
    series/sweep_run.cpp series/tracker.cpp
    series/findings.cpp series/grid_booking.cpp series/grid_crystals.cpp series/grid_results.cpp series/grid_scan.cpp
    series/statistics.cpp series/veto.cpp
    series/monitor_log.cpp series/saxs_axes.cpp series/saxs_buffers.cpp series/saxs_frames.cpp series/saxs_reducer.cpp
    series/saxs_rows.cpp series/saxs_run.cpp
    simulator/crystal.cpp simulator/detector.cpp simulator/flaws.cpp simulator/solution.cpp
    simulator/standard_frames.cpp
    sources/curve_file.cpp sources/curve_table.cpp sources/number_table.cpp
    sources/axis_chain.cpp sources/cbf.cpp sources/cbf_header.cpp sources/cif_columns.cpp sources/edf.cpp
    sources/frame_source.cpp sources/hdf5_dataset.cpp sources/hdf5_images.cpp sources/hdf5_plain.cpp
    sources/hdf5_reader.cpp sources/hdf5_stack.cpp sources/imgcif.cpp sources/input_file.cpp sources/inputs.cpp
    sources/nexus.cpp sources/nexus_header.cpp sources/npy.cpp sources/number_array.cpp sources/pixel_map_file.cpp
    sources/spot_file.cpp sources/tiff.cpp sources/tiff_reader.cpp sources/unpack.cpp
    stream/cbor_reader.cpp stream/cbor_writer.cpp stream/dialect.cpp stream/drop_counter.cpp stream/goniometer.cpp
    stream/ingest.cpp stream/json_text.cpp stream/link.cpp stream/message.cpp stream/message_memory.cpp
    stream/recording.cpp stream/relay.cpp stream/sender.cpp stream/sockets.cpp stream/user_data.cpp
    stream/v1_header.cpp stream/v1_image.cpp stream/v1_parts.cpp stream/v1_reader.cpp stream/v1_writer.cpp
    stream/v2_arrays.cpp stream/v2_reader.cpp stream/v2_start.cpp stream/v2_writer.cpp)
use_gemmi(bb_broker sources/cif_columns.cpp)
target_include_directories(bb_broker SYSTEM PRIVATE ${CPPZMQ_INCLUDE})
target_link_libraries(bb_broker
    PUBLIC bb_core bb_config bb_gpu bb_analysis bb_writer nlohmann_json::nlohmann_json
    PRIVATE PkgConfig::zmq PkgConfig::cbor PkgConfig::httplib PkgConfig::lz4 PkgConfig::md PkgConfig::tiff
        ZLIB::ZLIB BZip2::BZip2)

# Apart from the program, so that a test can link the same code to a faulty GPU.
add_library(bb_cli OBJECT
    cli/bench.cpp cli/check_config.cpp cli/client.cpp cli/demo.cpp cli/fit.cpp cli/fit_plot.cpp cli/index.cpp
    cli/main.cpp cli/model.cpp cli/process.cpp cli/record.cpp cli/recover.cpp cli/send.cpp cli/serve.cpp cli/signals.cpp
    cli/status_table.cpp cli/terminal.cpp)
target_include_directories(bb_cli SYSTEM PRIVATE ${CPPZMQ_INCLUDE})
target_link_libraries(bb_cli PRIVATE bb_broker CLI11::CLI11 PkgConfig::systemd PkgConfig::zmq)

add_executable(beambroker)
target_link_libraries(beambroker PRIVATE bb_cli)
install(TARGETS beambroker)

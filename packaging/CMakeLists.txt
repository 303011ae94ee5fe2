# What is installed beside the program.
set(generated "")
foreach(kind man bash)
    list(APPEND generated ${CMAKE_CURRENT_BINARY_DIR}/${kind})
    add_custom_command(OUTPUT ${kind} DEPENDS beambroker COMMAND beambroker generate ${kind} >${kind})
endforeach()
# A program under a sanitizer may not start as the build would run it.
if(BEAMBROKER_SANITIZE)
    add_custom_target(installable)
else()
    add_custom_target(installable ALL DEPENDS ${generated})
endif()
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/man DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 RENAME beambroker.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
    RENAME beambroker)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY slurm DESTINATION ${CMAKE_INSTALL_DATADIR}/beambroker USE_SOURCE_PERMISSIONS)

if(NOT WITH_SYSTEMD)
    return()
endif()
# The unit names the program, whose place is known only once `cmake --install` has its prefix.
install(CODE "
    cmake_path(APPEND CMAKE_INSTALL_PREFIX ${CMAKE_INSTALL_BINDIR} beambroker OUTPUT_VARIABLE PROGRAM)
    file(READ \"${PROJECT_SOURCE_DIR}/config/beambroker.service.in\" unit)
    string(CONFIGURE \"\${unit}\" unit @ONLY)
    set(file \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/systemd/system/beambroker.service\")
    file(WRITE \"\${file}\" \"\${unit}\")")
install(FILES ${PROJECT_SOURCE_DIR}/config/beambroker.sysusers DESTINATION lib/sysusers.d RENAME beambroker.conf)

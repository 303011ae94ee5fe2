file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS src/*)
file(GLOB web_recipe CONFIGURE_DEPENDS *.json *.mjs)
set(web_assets ${CMAKE_CURRENT_BINARY_DIR}/web_assets.cpp)
set(web_stamp ${CMAKE_CURRENT_BINARY_DIR}/is_built)
add_custom_command(OUTPUT ${web_stamp} ${web_assets} COMMENT "Building the live page"
    COMMAND ${CMAKE_COMMAND} -DBEAMBROKER_WEB=${BEAMBROKER_WEB} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}
        -DWORK=${CMAKE_CURRENT_BINARY_DIR}/work -DOUTPUT=${web_assets} -DSTAMP=${web_stamp}
        -DLEFT_OUT=${PROJECT_BINARY_DIR}/left_out_page.txt -P ${PROJECT_SOURCE_DIR}/cmake/web_assets.cmake
    DEPENDS ${web_sources} ${web_recipe} ${PROJECT_SOURCE_DIR}/cmake/web_assets.cmake)
add_library(bb_web STATIC ${web_assets})
target_include_directories(bb_web PRIVATE ${PROJECT_SOURCE_DIR})

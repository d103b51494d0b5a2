# The HTML report's page, as two arrays of bytes for src/output/page.c.
file(GLOB page_sources CONFIGURE_DEPENDS src/output/page/*)
set(page_parts "${CMAKE_BINARY_DIR}/generated/page_before.inc"
               "${CMAKE_BINARY_DIR}/generated/page_after.inc")
add_custom_command(
  OUTPUT ${page_parts}
  COMMAND ${CMAKE_COMMAND} "-DFROM=${CMAKE_SOURCE_DIR}/src/output/page"
          "-DTO=${CMAKE_BINARY_DIR}/generated" -P "${CMAKE_SOURCE_DIR}/cmake/scripts/bundle-page.cmake"
  DEPENDS ${page_sources} cmake/scripts/bundle-page.cmake
  VERBATIM)
target_sources(hc PRIVATE ${page_parts})

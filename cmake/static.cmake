# The same program without shared libraries, for tools/portable. It is built only on request.
add_executable(heapcore-static EXCLUDE_FROM_ALL ${cli_sources} tools/static/standalone.c)
# Not by linking the target `hc`, which would bring its shared libraries along.
foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
  set_property(TARGET heapcore-static APPEND PROPERTY ${property}
               "$<TARGET_PROPERTY:hc,INTERFACE_${property}>")
endforeach()
add_dependencies(heapcore-static hc)
target_link_libraries(heapcore-static PRIVATE "$<TARGET_FILE:hc>" -Wl,--start-group readline
                      ${LIBS_STATIC_LIBRARIES} iberty m -Wl,--end-group Threads::Threads)
foreach(function dlopen dlerror getpwent setpwent endpwent getpwnam getpwuid getenv setlocale)
  target_link_options(heapcore-static PRIVATE "LINKER:--wrap=${function}")
endforeach()
# glibc warns of each function that would load the host's libraries.
target_link_options(heapcore-static PRIVATE -static-pie
                    "LINKER:--fatal-warnings,-Map=${CMAKE_BINARY_DIR}/heapcore-static.map")
set_target_properties(heapcore-static PROPERTIES LINK_DEPENDS "$<TARGET_FILE:hc>")

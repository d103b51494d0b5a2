# The library that records call stacks in another program. It shares only the interpreters'
# layouts with heapcore, and is never sanitized: a sanitizer would replace the malloc that it wraps.
file(GLOB recorder_sources CONFIGURE_DEPENDS tools/recorder/*.c)
add_library(heapcore-record MODULE ${recorder_sources})
set_target_properties(heapcore-record PROPERTIES C_VISIBILITY_PRESET hidden)
# Optimized in every build type: what it leaves on the stack depends on that. Builtins are off so
# that no call of the malloc family is rewritten into another.
target_compile_options(heapcore-record PRIVATE -O2 -fomit-frame-pointer -fno-sanitize=all
                       -fno-stack-protector -fasynchronous-unwind-tables -fno-plt
                       -fno-builtin-malloc -fno-builtin-free -fno-builtin-realloc)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  target_compile_options(heapcore-record PRIVATE -flto)
  target_link_options(heapcore-record PRIVATE -flto -flto-partition=one -O2)
endif()
# Bound at once, because the lazy resolver saves registers deep in the stack. Initialized first, so
# that it starts on a large stack and before any sandbox.
target_link_options(heapcore-record PRIVATE -fno-sanitize=all -static-libgcc
                    "LINKER:-z,now,-z,relro,-z,defs,-z,nodelete,-z,initfirst,-Bsymbolic-functions"
                    "LINKER:--exclude-libs,ALL,--as-needed")
target_link_libraries(heapcore-record PRIVATE Threads::Threads)
if(TARGET heapcore)
  add_dependencies(heapcore heapcore-record)
endif()

install(TARGETS heapcore-record LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/heapcore")
install(FILES tools/recorder/LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}" RENAME LICENSE.recorder)

file(RELATIVE_PATH recorder_folder "${CMAKE_INSTALL_FULL_BINDIR}"
     "${CMAKE_INSTALL_FULL_LIBDIR}/heapcore")
set_source_files_properties(src/record/preload.c PROPERTIES
                            COMPILE_DEFINITIONS "HC_RECORDER_FOLDER=\"${recorder_folder}\"")

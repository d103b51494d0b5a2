cmake_minimum_required(VERSION 3.18)
project(heapcore VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Heap analyzer for Linux core dumps")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(HEAPCORE_TESTS "Build the unit tests" OFF)
option(HEAPCORE_WERROR "Treat warnings as errors" OFF)
set(HEAPCORE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
                    -Wundef -Wvla -Wwrite-strings "-ffile-prefix-map=${CMAKE_SOURCE_DIR}/=")
if(HEAPCORE_WERROR)
  add_compile_options(-Werror)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET libelf libdw libzstd liblz4 liblzma zlib json-c
                  capstone ncursesw)
find_library(IBERTY iberty REQUIRED)
find_library(READLINE readline REQUIRED)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c tools/recorder/*_layout.c
     tools/recorder/seccomp_filter.c)
list(FILTER library_sources EXCLUDE REGEX "/src/cli/[^/]*$")
add_library(hc STATIC ${library_sources})
target_include_directories(hc PUBLIC include src "${CMAKE_BINARY_DIR}/generated")
target_compile_definitions(hc PUBLIC HC_VERSION="${PROJECT_VERSION}")
target_link_libraries(hc PUBLIC PkgConfig::LIBS ${IBERTY} Threads::Threads m)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(hc PUBLIC -mpopcnt) # every pointer look-up counts bits
endif()
if(HEAPCORE_SANITIZE)
  target_compile_options(hc PUBLIC -O1 -g1 -fsanitize=${HEAPCORE_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(hc PUBLIC -fsanitize=${HEAPCORE_SANITIZE})
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(heapcore ${cli_sources})
target_link_libraries(heapcore PRIVATE hc ${READLINE})

# One file for each further thing that is built or installed.
include(GNUInstallDirs)
file(GLOB parts CONFIGURE_DEPENDS cmake/*.cmake)
foreach(part ${parts})
  include(${part})
endforeach()

# The libFuzzer targets; tests/fuzz/run drives them. They need clang, and are meant for a build
# with HEAPCORE_SANITIZE=address,undefined.
option(HEAPCORE_FUZZ "Build the fuzz targets" OFF)
if(HEAPCORE_FUZZ)
  # Without the tracing of comparisons, the same build is quick enough for the other tests.
  target_compile_options(hc PRIVATE -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp)
  add_library(fuzz_support OBJECT tests/fuzz/support.c)
  target_link_libraries(fuzz_support PUBLIC hc)
  add_custom_target(fuzzers)
  foreach(name core commands containers code allocators scripts)
    add_executable(fuzz_${name} tests/fuzz/${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY fuzz)
    add_dependencies(fuzzers fuzz_${name})
  endforeach()
endif()

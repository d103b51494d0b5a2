# A decoder reads back a header's fields right after they were stored one by one. Loading two at once
# would wait for both stores to reach the cache.
file(GLOB_RECURSE decoder_sources CONFIGURE_DEPENDS src/containers/*.c)
set_source_files_properties(${decoder_sources} PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)

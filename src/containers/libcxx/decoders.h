// The containers of LLVM's libc++, in its stable ABI. Its vector, lists and hash table have the
// headers of libstdc++'s, whose decoders and probes serve for both.
#pragma once

#include "containers/prober.h"

extern const struct hc_library hc_libcxx;
extern const struct hc_container_decoder hc_libcxx_string, hc_libcxx_tree, hc_libcxx_deque;
extern const struct hc_probe hc_probe_libcxx_string, hc_probe_libcxx_tree, hc_probe_libcxx_deque;

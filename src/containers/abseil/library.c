#include "containers/abseil/decoders.h"

static const struct hc_container_decoder *const decoders[] = {&hc_abseil_hash_table,
							      &hc_abseil_btree, NULL};

const struct hc_library hc_abseil = {.decoders = decoders};

#include "containers/boost/decoders.h"

static const struct hc_container_decoder *const decoders[] = {&hc_boost_multi_index, NULL};

const struct hc_library hc_boost = {.decoders = decoders};

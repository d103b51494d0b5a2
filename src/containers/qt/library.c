#include "containers/qt/decoders.h"

static const struct hc_container_decoder *const decoders[] = {
	&hc_qt6_array, &hc_qt5_array, &hc_qt5_list, &hc_qt5_hash, &hc_qt6_hash, &hc_qt5_map, NULL};

const struct hc_library hc_qt = {.decoders = decoders};

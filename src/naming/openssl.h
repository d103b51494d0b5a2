#pragma once

#include "naming/sightings.h"

#include <heapcore/naming/naming.h>

// Names OpenSSL's connections, contexts and certificates, without symbols.
void hc_name_openssl_objects(struct hc_naming *naming, const hc_sightings *sightings);

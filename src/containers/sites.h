// Goes through memory, and offers each probe the sites that have the words it needs.
#pragma once

#include "containers/prober.h"

enum {
	HC_MOST_PROBES = 32
};

// The probes of the libraries that a process has, prepared for the scan.
struct hc_site_scan {
	hc_word_classifier *classify;
	unsigned count;
	struct hc_prepared_probe {
		const struct hc_library *library;
		const struct hc_probe *probe;
		unsigned need_count;
		struct {
			uint8_t class, index;
		} needs[2 * HC_PROBE_REACH];
	} probes[HC_MOST_PROBES];
};

void hc_site_scan_add(struct hc_site_scan *scan, const struct hc_library *library);
// The used blocks with ids in [from, to). `table` has their places, or is NULL.
void hc_scan_block_sites(const struct hc_site_scan *scan, struct hc_prober *prober,
			 const struct hc_offset_table *table, size_t from, size_t to);
// A part of a root; headers may reach into the rest of it.
void hc_scan_root_sites(const struct hc_site_scan *scan, struct hc_prober *prober,
			struct hc_range root, struct hc_range part);

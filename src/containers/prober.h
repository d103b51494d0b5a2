// What a probe is made of, and how it claims blocks.
#pragma once

#include "containers/library.h"
#include "containers/word_classes.h"

#include <heapcore/containers/table.h>

// A word that may belong to a header, and the memory around it.
struct hc_probe_site {
	uint64_t address, value;
	const uint8_t *bytes;
	uint64_t before, after; // bytes of its block or root; `after` counts the word itself
	unsigned word;
};

enum {
	HC_PROBE_REACH = 8 // words, from the site on
};

struct hc_probe {
	// For each class, a bit for each word from the site on that must be of it.
	uint8_t needs[HC_WORD_CLASSES];
	// Claims blocks, or defers the header until all sites have been seen.
	void (*match)(struct hc_prober *prober, const struct hc_probe_site *site);
	// What it finds counts only where the new ABI does not lead, so a thread that has seen much
	// of that leaves it out.
	bool needs_old_abi;
};

// A header's claim to a block.
struct hc_bid {
	uint64_t header;
	hc_id id;
	uint8_t pattern;
	bool is_on_stack;
};
typedef HC_VEC(struct hc_bid) hc_bids;

struct hc_deferred_header {
	void (*finish)(struct hc_prober *prober, uint64_t header);
	uint64_t header;
};

// One thread's part in the search.
struct hc_prober {
	_Alignas(64) struct hc_container_visitor visitor;
	const struct hc_roots *roots;
	const struct hc_heap *heap;
	struct hc_container_table *table; // shared, as are the next two
	uint64_t *visited;		  // for probes that must not go through a block twice
	uint64_t *to_measure;		  // blocks that may have references in spare capacity
	struct hc_table_writer writer;

	// Of the walk under way.
	uint64_t header;
	enum hc_pattern_number first_pattern, node_pattern;

	hc_bids outbid; // among patterns that are not verified
	HC_VEC(struct hc_deferred_header) deferred;
	hc_u64s spare_words; // that belong to no block's claim
	// Signs of libstdc++'s ABI since GCC 5, less those of the one before. The threads' counts
	// are summed up before the deferred headers are finished.
	int64_t new_abi_lead;
	bool has_skipped_old_abi;
};

// The word `index` words on, or 0 outside the block or root.
static inline uint64_t hc_site_word(const struct hc_probe_site *site, int index)
{
	int64_t offset = (int64_t)index * site->word;

	if (index < 0 ? (uint64_t)-offset > site->before
		      : (uint64_t)offset + site->word > site->after)
		return 0;
	return hc_load(site->bytes + offset, site->word);
}

// Reads the container whose field with this index is the site.
static inline enum hc_container_state hc_site_read(const struct hc_prober *prober,
						   const struct hc_probe_site *site,
						   const struct hc_container_decoder *decoder,
						   int index, struct hc_container *out)
{
	hc_container_begin(out, prober->heap, decoder, site->address - index * site->word);
	for (int i = 0; i < (int)decoder->field_count; i++)
		out->fields[i] = hc_site_word(site, i - index);
	return decoder->read(out);
}

// False where the block has this claim already, or a better one.
bool hc_prober_claim(struct hc_prober *prober, enum hc_pattern_number pattern, uint64_t header,
		     hc_id id);
// Claims a container's blocks for a header, which may be 0: its nodes with one pattern, and its
// elements or its table with another. Either may be HC_NO_PATTERN.
void hc_prober_claim_all(struct hc_prober *prober, const struct hc_container *container,
			 uint64_t header, enum hc_pattern_number pattern,
			 enum hc_pattern_number node_pattern);
// Claims the nodes of the container at the header, if that has won its table against all rivals.
void hc_prober_claim_nodes_if_won(struct hc_prober *prober, uint64_t header,
				  enum hc_pattern_number node_pattern);
// The header that has the block for now.
uint64_t hc_prober_header_of(const struct hc_prober *prober, hc_id id);
// The claim that an entry of the table stands for.
struct hc_bid hc_bid_of(const struct hc_prober *prober, hc_id id, uint32_t entry);
// Positive where `a` has the better right to a block.
int hc_bid_compare(const struct hc_bid *a, const struct hc_bid *b);

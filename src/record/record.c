// Finds the recorder's header, and the memory that it lists as its own.
#include "record/reader.h"

#include <inttypes.h>

enum {
	// The library has few variables, so the header is this close to the start of its data.
	SEARCHED_BYTES = 16 << 10,
	MOST_VARIABLE_BYTES = 64 << 10,
};

// 0 where there is none. A copy of the header elsewhere does not hold its own address.
static uint64_t find_header(const struct hc_mem *mem, const struct hc_module *module)
{
	uint64_t start = HC_MAX(module->data.start, module->relro.end);
	struct hc_range searched =
		hc_range_common(module->data, (struct hc_range){start, start + SEARCHED_BYTES});

	HC_EACH_SPAN(span, mem, searched) {
		uint64_t size = hc_range_size(span.range);
		for (uint64_t at = -span.range.start % HCR_HEADER_ALIGN;
		     at + offsetof(struct hcr_preamble, version) <= size; at += HCR_HEADER_ALIGN) {
			const uint8_t *bytes = span.bytes + at;
			if (memcmp(bytes, HCR_MAGIC, sizeof(HCR_MAGIC)) == 0 &&
			    hc_load(bytes + offsetof(struct hcr_preamble, self), 8) ==
				    span.range.start + at)
				return span.range.start + at;
		}
	}
	return 0;
}

// A damaged list must not take the program's own memory out of the roots.
static bool is_marked(const struct hc_mem *mem, struct hcr_chunk chunk)
{
	uint64_t mark[2];

	return hc_mem_read(mem, chunk.start, mark, sizeof(mark)) &&
	       mark[0] == (HCR_CHUNK_MARK ^ chunk.start) && mark[1] == chunk.size &&
	       chunk.size <= UINT64_MAX - chunk.start;
}

static void read_preamble(struct hc_record *record, const struct hcr_preamble *preamble)
{
	struct hc_range variables = {preamble->self, preamble->data_end};

	if (hc_range_size(variables) <= MOST_VARIABLE_BYTES)
		record->variables = hc_range_common(variables, record->module->data);
	for (size_t i = 0; i < HC_MIN(preamble->chunk_count, HCR_MOST_CHUNKS); i++) {
		struct hcr_chunk chunk = preamble->chunks[i];
		if (is_marked(&record->core->mem, chunk))
			HC_PUSH(&record->chunks,
				(struct hc_range){chunk.start, chunk.start + chunk.size});
		else
			record->lost_chunks = true;
	}
	hc_ranges_normalize(&record->chunks);
}

static void read_header(struct hc_record *record, uint64_t address, struct hc_caveats *caveats)
{
	const struct hc_mem *mem = &record->core->mem;
	struct hcr_header *header = &record->header;

	if (hc_mem_read(mem, address, &header->preamble, sizeof(header->preamble))) {
		read_preamble(record, &header->preamble);
		if (!header->preamble.version || header->preamble.version > HCR_VERSION) {
			hc_caveats_note(caveats,
					"the recorder's tables have format version %" PRIu64
					", which this release cannot read; use a later heapcore "
					"for call stacks",
					header->preamble.version);
			return;
		}
		// What an earlier version lacks stays zero.
		const size_t sizes[HCR_VERSION + 1] = {
			[1] = offsetof(struct hcr_header, stack_memory),
			[2] = offsetof(struct hcr_header, interpreters),
			[3] = sizeof(*header)};
		size_t size = sizes[header->preamble.version];
		record->has_header = hc_mem_read(mem, address, header, size) &&
				     header->sample_interval <= UINT32_MAX;
	}
	if (!record->has_header)
		hc_caveats_note(caveats, "the recorder's header is damaged, so there are no call "
					 "stacks");
}

struct hc_record *hc_record_open(const struct hc_core *core, struct hc_caveats *caveats)
{
	HC_EACH(module, &core->modules) {
		uint64_t address = module->is_executable ? 0 : find_header(&core->mem, module);
		if (!address)
			continue;
		struct hc_record *record = HC_NEW(struct hc_record);
		record->core = core;
		record->module = module;
		read_header(record, address, caveats);
		return record;
	}
	return NULL;
}

void hc_record_destroy(struct hc_record *record)
{
	if (!record)
		return;
	free(record->chunks.items);
	free(record);
}

void hc_record_ranges(const struct hc_record *record, hc_ranges *out)
{
	if (!record)
		return;
	if (hc_range_size(record->variables))
		HC_PUSH(out, record->variables);
	HC_EACH(chunk, &record->chunks)
		HC_PUSH(out, *chunk);
}

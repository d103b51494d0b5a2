// Reads a module: every function is traced once, after its callees, so that a wrapper of any depth
// is known by the time that its callers are. But a wrapper is often part of a recursion, since it
// reports a failure through code that allocates. So a first pass, over short functions alone,
// drafts summaries that serve until the real ones are ready.
#include "code/cache.h"
#include "code/functions.h"
#include "code/trace.h"

#include <heapcore/util/work.h>

#include <string.h>

enum {
	MOST_CODE = 128 << 20, // bytes in a module
	LONGEST_FUNCTION = 1 << 20,
	LONGEST_DRAFTED = 512,
	MOST_RETRACES = 4,
	MOST_SHELVED = 1 << 19, // operations
};

struct hc_code_reader {
	char *cache;
	struct hc_code_decoder *decoder; // made when first needed
	unsigned machine;
	hc_shared_summaries summaries; // the standard ones first
	size_t standard_count;
	struct hc_map by_name; // to an index above, plus one
};

static void share(struct hc_code_reader *reader, size_t first)
{
	for (size_t i = first; i < reader->summaries.count; i++) {
		uint64_t *known = hc_map_at(&reader->by_name, reader->summaries.items[i].name);
		if (!*known)
			*known = i + 1;
	}
}

struct hc_code_reader *hc_code_reader_create(const char *cache)
{
	struct hc_code_reader *reader = HC_NEW(struct hc_code_reader);

	reader->cache = cache ? hc_strdup(cache) : NULL;
	hc_summaries_of_standard_functions(&reader->summaries);
	reader->standard_count = reader->summaries.count;
	share(reader, 0);
	return reader;
}

void hc_code_reader_destroy(struct hc_code_reader *reader)
{
	if (!reader)
		return;
	hc_code_decoder_destroy(reader->decoder);
	hc_map_deinit(&reader->by_name);
	free(reader->summaries.items);
	free(reader->cache);
	free(reader);
}

void hc_module_code_destroy(struct hc_module_code *code)
{
	if (!code)
		return;
	free(code->functions.items);
	free(code->callees.items);
	free(code->makers.items);
	free(code->stores.items);
	free(code->exports.items);
	free(code->summaries.items);
	free(code->imports.items);
	free(code);
}

static uint64_t mix_value(uint64_t hash, struct hc_value value)
{
	hash = hc_hash_mix(hash, (uint64_t)value.kind << 48 | (uint64_t)value.index << 32 |
					 (uint32_t)value.detail);
	return hc_hash_mix(hash, value.offset);
}

// Finds the summaries that names bring with them, and returns a hash of those.
static uint64_t bind_symbols(const struct hc_code_reader *reader, const struct hc_image *image,
			     const struct hc_summary **of_symbols, hc_u64s *imports)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < image->symbols.count; i++) {
		const struct hc_image_symbol *symbol = &image->symbols.items[i];
		uint64_t name = hc_hash_text(symbol->name);
		const uint64_t *known = hc_map_find(&reader->by_name, name);
		if (!symbol->address)
			HC_PUSH(imports, name);
		if (!known || (symbol->address && *known > reader->standard_count))
			continue;
		const struct hc_summary *summary = of_symbols[i] =
			&reader->summaries.items[*known - 1].summary;
		hash = hc_hash_mix(hc_hash_mix(hash, name),
				   summary->flags << 16 | summary->block.flags);
		hash = hc_hash_mix(hash,
				   (uint32_t)summary->through << 16 | summary->through_offset);
		hash = mix_value(hash, summary->result);
		for (unsigned j = 0; j < HC_SIZE_CANDIDATES; j++)
			hash = mix_value(hash, summary->block.sizes[j]);
	}
	return hash;
}

static void decode(struct hc_trace *trace, uint32_t index)
{
	const struct hc_function *function = &trace->code->functions.items[index];
	size_t size = function->end - function->start, left;

	hc_code_decode(trace->decoder, hc_image_bytes(trace->image, function->start, &left),
		       size > LONGEST_FUNCTION ? 0 : size, function->start, &trace->ops);
}

static void push_direct_callees(struct hc_trace *trace, uint32_t index, hc_u32s *pending)
{
	HC_EACH(op, &trace->ops) {
		if (op->kind < HC_OP_CALL || op->base != HC_MODULE ||
		    hc_op_stays_in(op, &trace->code->functions.items[index]))
			continue;
		uint32_t callee =
			hc_trace_target(trace, hc_value_of(HC_VALUE_ADDRESS, op->constant))
				.function;
		if (callee != HC_NO_INDEX && trace->progress[callee] == HC_UNSEEN)
			HC_PUSH(pending, callee);
	}
}

// The walk over the calls, depth first.
struct descent {
	hc_u32s pending;   // each function lies above those that wait for it
	uint8_t *retraces; // by function
	// The operations of the functions that wait, so that they need not be decoded again.
	hc_ops shelf;
	hc_u32s shelved; // how many each has there
};

static void shelve(const struct hc_trace *trace, struct descent *descent)
{
	size_t count =
		descent->shelf.count + trace->ops.count <= MOST_SHELVED ? trace->ops.count : 0;

	HC_PUSH(&descent->shelved, count);
	HC_RESERVE(&descent->shelf, count + 1);
	if (count)
		memcpy(descent->shelf.items + descent->shelf.count, trace->ops.items,
		       count * sizeof(struct hc_op));
	descent->shelf.count += count;
}

static void resume(struct hc_trace *trace, struct descent *descent, uint32_t index)
{
	size_t count = HC_POP(&descent->shelved);

	if (!count) {
		decode(trace, index);
		return;
	}
	descent->shelf.count -= count;
	trace->ops.count = count; // there is room, since they came from there
	memcpy(trace->ops.items, descent->shelf.items + descent->shelf.count,
	       count * sizeof(struct hc_op));
}

static void descend(struct hc_trace *trace, struct descent *descent)
{
	hc_u32s *pending = &descent->pending;

	while (pending->count && !hc_cancelled()) {
		uint32_t index = HC_LAST(pending);
		size_t before = pending->count;
		if (trace->progress[index] == HC_SUMMARIZED) {
			pending->count--;
			continue;
		}
		if (trace->progress[index] == HC_UNSEEN) {
			trace->progress[index] = HC_WAITING;
			decode(trace, index);
			push_direct_callees(trace, index, pending);
		} else {
			resume(trace, descent, index);
		}
		if (pending->count == before) {
			hc_trace_function(trace, index);
			// Callees behind pointers show only now.
			if (descent->retraces[index]++ < MOST_RETRACES)
				HC_EACH(callee, &trace->unseen)
					HC_PUSH(pending, *callee);
		}
		if (pending->count > before) {
			shelve(trace, descent);
			continue;
		}
		hc_trace_conclude(trace);
		trace->progress[index] = HC_SUMMARIZED;
		hc_progress_add(1);
	}
}

// Another module learns of the block and its size, but not of what is stored.
static void export_summary(struct hc_module_code *code, uint64_t name, struct hc_summary summary)
{
	const struct hc_value *sizes = summary.block.sizes;
	bool has_size = sizes[0].kind || sizes[1].kind || sizes[2].kind;

	if (!(summary.flags & HC_NEVER_RETURNS) &&
	    (!(summary.flags & HC_GIVES_BLOCK) ||
	     (summary.block.flags & HC_MAKER_PRESUMED && !has_size)))
		return;
	if (summary.result.kind != HC_VALUE_FRESH)
		summary.result = HC_UNKNOWN_VALUE;
	summary.first_effect = summary.effect_count = 0;
	summary.block.maker = HC_NO_INDEX;
	summary.block.is_foreign = true;
	HC_PUSH(&code->summaries, {name, summary});
}

static void note_entrances(struct hc_trace *trace)
{
	struct hc_module_code *code = trace->code;

	HC_EACH(symbol, &trace->image->symbols) {
		uint32_t index =
			symbol->is_function ? hc_functions_at(code, symbol->address) : HC_NO_INDEX;
		if (index == HC_NO_INDEX || !symbol->is_dynamic)
			continue;
		HC_PUSH(&code->exports, {.name = hc_hash_text(symbol->name), .function = index});
		export_summary(code, HC_LAST(&code->exports).name, trace->summaries[index]);
	}
	size_t position = 0;
	for (uint64_t slot, at; hc_map_next(&trace->image->by_slot, &position, &slot, &at);) {
		struct hc_value value = trace->image->pointers.items[at];
		uint32_t index = value.kind == HC_VALUE_ADDRESS
					 ? hc_functions_at(code, value.offset)
					 : HC_NO_INDEX;
		if (index != HC_NO_INDEX && !HC_RANGE_FIND(&trace->image->own_slots, slot))
			code->functions.items[index].is_in_table = true;
	}
}

static void trace_all(struct hc_trace *trace, bool is_draft)
{
	const struct hc_module_code *code = trace->code;
	struct descent descent = {.retraces = hc_alloc(code->functions.count + 1, 1)};

	trace->is_draft = is_draft;
	HC_EACH(function, &code->functions)
		trace->progress[function - code->functions.items] =
			is_draft && function->end - function->start > LONGEST_DRAFTED
				? HC_SUMMARIZED
				: HC_UNSEEN;
	// The allocator itself may be in this module. Its code is not followed.
	for (size_t i = 0; i < trace->image->symbols.count; i++) {
		const struct hc_image_symbol *symbol = &trace->image->symbols.items[i];
		uint32_t index = symbol->is_function && trace->of_symbols[i]
					 ? hc_functions_at(code, symbol->address)
					 : HC_NO_INDEX;
		if (index == HC_NO_INDEX)
			continue;
		trace->summaries[index] = *trace->of_symbols[i];
		trace->progress[index] = HC_SUMMARIZED;
	}
	hc_progress_begin("reading code", code->functions.count);
	for (uint32_t i = 0; i < code->functions.count; i++) {
		HC_PUSH(&descent.pending, i);
		descend(trace, &descent);
	}
	free(descent.pending.items);
	free(descent.retraces);
	free(descent.shelf.items);
	free(descent.shelved.items);
}

static void trace_module(struct hc_trace *trace)
{
	size_t count = trace->code->functions.count;

	trace->summaries = hc_alloc(count + 1, sizeof(*trace->summaries));
	trace->progress = hc_alloc(count + 1, 1);
	trace_all(trace, true);
	for (size_t i = 0; i < count; i++)
		if (!(trace->summaries[i].flags & (HC_IS_WRAPPER | HC_NEVER_RETURNS)))
			trace->summaries[i] = (struct hc_summary){0};
	trace_all(trace, false);
	note_entrances(trace);
}

static bool can_read(struct hc_code_reader *reader, const struct hc_image *image)
{
	uint64_t size = 0;

	HC_EACH(segment, &image->segments)
		size += segment->is_code ? hc_range_size(segment->range) : 0;
	if (!reader->decoder) {
		reader->decoder = hc_code_decoder_create(image->machine, image->word);
		reader->machine = image->machine;
	}
	return reader->decoder && reader->machine == image->machine && size <= MOST_CODE;
}

static struct hc_module_code *read_image(struct hc_code_reader *reader, struct hc_image *image)
{
	struct hc_module_code *code = HC_NEW(struct hc_module_code);
	struct hc_trace trace = {.image = image,
				 .convention = hc_convention_of(image->machine),
				 .decoder = reader->decoder,
				 .of_symbols = hc_alloc(image->symbols.count + 1,
							sizeof(const struct hc_summary *))};
	hc_u64s imports = {0};
	uint64_t context = bind_symbols(reader, image, trace.of_symbols, &imports);

	if (!hc_code_cache_load(reader->cache, image->elf, context, code)) {
		hc_module_code_destroy(code);
		trace.code = code = HC_NEW(struct hc_module_code);
		hc_image_relocate(image);
		hc_functions_find(image, code);
		trace_module(&trace);
		if (!hc_cancelled())
			hc_code_cache_save(reader->cache, image->elf, context, code);
	}
	code->imports = imports;
	hc_trace_deinit(&trace);
	if (hc_cancelled())
		hc_module_code_destroy(HC_TAKE(code));
	return code;
}

struct hc_module_code *hc_code_read(struct hc_code_reader *reader, Elf *elf)
{
	struct hc_image image;
	struct hc_module_code *code = hc_image_init(&image, elf) && can_read(reader, &image)
					      ? read_image(reader, &image)
					      : NULL;
	size_t first = reader->summaries.count;

	hc_image_deinit(&image);
	if (!code)
		return NULL;
	HC_EACH(shared, &code->summaries)
		HC_PUSH(&reader->summaries, *shared);
	share(reader, first);
	return code;
}

#include "commands/describe.h"

#include "commands/origin.h"
#include "commands/query.h"
#include "commands/script_details.h"

#include <heapcore/analysis/places.h>
#include <heapcore/naming/contents.h>
#include <heapcore/naming/fields.h>
#include <heapcore/output/table.h>

#include <inttypes.h>

enum {
	MOST_ORIGINS = 1000 // a longer listing goes without them
};

static void write_type(struct hc_out *out, const struct hc_naming *naming,
		       const struct hc_allocation *allocation)
{
	static const char *const sources[] = {
		[HC_FROM_CONTENTS] = "by its contents", [HC_FROM_OWNER] = "named after its owner",
		[HC_FROM_SHAPE] = "by pattern",		[HC_FROM_VTABLE] = "by its vtable",
		[HC_FROM_DWARF] = "from DWARF",		[HC_FROM_RUNTIME] = "from the runtime"};
	const struct hc_label *label = hc_naming_label(naming, allocation->id);
	const struct hc_pattern *pattern = hc_naming_pattern(naming, allocation->id);
	struct hc_fill fill;

	if (label->name)
		hc_out_line(out, "  type:    %s (%s)%s%s", label->name,
			    label->confidence == HC_GUESSED_TYPE ? "a guess"
								 : sources[label->source],
			    label->remark ? "; " : "", label->remark ? label->remark : "");
	if (pattern && label->source != HC_FROM_SHAPE)
		hc_out_line(out, "  pattern: %s", pattern->name);
	if (hc_naming_fill(naming, allocation, &fill) && fill.used < fill.capacity)
		hc_out_line(out, "  filled:  %s of %s bytes", hc_grouped(fill.used).text,
			    hc_grouped(fill.capacity).text);
}

static void write_json_fill(struct hc_out *out, const struct hc_naming *naming,
			    const struct hc_allocation *allocation)
{
	struct hc_fill fill;

	if (!hc_naming_fill(naming, allocation, &fill))
		return;
	hc_json_object(out, "fill");
	hc_json_number(out, "used", fill.used);
	hc_json_number(out, "capacity", fill.capacity);
	hc_json_number(out, "elements", fill.elements);
	hc_json_object_end(out);
}

// Text leaves it out where the recorder has seen what happened.
void hc_write_origin(struct hc_session *session, const struct hc_allocation *allocation)
{
	struct hc_analysis *analysis = session->analysis;
	HC_AUTO_TEXT text = {0};

	if (session->settings->json) {
		hc_json_origin(session->out, hc_analysis_origin(analysis, allocation->id));
		return;
	}
	if (!hc_sites_of(hc_analysis_sites(analysis), allocation->id))
		hc_text_add_origin(&text, "", hc_analysis_origin(analysis, allocation->id));
	if (text.length)
		hc_out_line(session->out, "  origin:  %s", text.chars);
}

// Where and when the recorder saw it made.
static void write_recorded(struct hc_session *session, const struct hc_allocation *allocation)
{
	const struct hc_sites *sites = hc_analysis_sites(session->analysis);
	struct hc_recorded origin;
	HC_AUTO_TEXT site = {0};

	if (!sites || !hc_sites_recorded(sites, allocation, &origin))
		return;
	hc_sites_describe(sites, origin.site, &site);
	if (session->settings->json) {
		hc_json_string(session->out, "site", hc_text_get(&site));
		hc_json_number(session->out, "requested", origin.requested);
		hc_json_number(session->out, "age_us", origin.age);
	} else {
		hc_out_line(session->out, "  made:    by %s, %s ago, for %s byte%s",
			    hc_text_get(&site), hc_human_age(origin.age).text,
			    hc_grouped(origin.requested).text, hc_plural(origin.requested));
	}
}

void hc_write_description(struct hc_session *session, const struct hc_allocation *allocation)
{
	struct hc_analysis *analysis = session->analysis;
	const struct hc_doubts *doubts = hc_analysis_doubts(analysis);
	struct hc_out *out = session->out;
	HC_AUTO_TEXT sample = {0};

	if (!doubts)
		return;
	const struct hc_naming *naming = hc_analysis_naming(analysis);
	const struct hc_label *label = hc_naming_label(naming, allocation->id);
	const char *doubt = hc_doubt_reason(doubts, allocation->id);
	bool is_free = hc_heap_is_free(analysis->heap, allocation->id);
	const char *state = is_free ? "free"
			    : hc_bit_test(hc_analysis_anchored(analysis), allocation->id)
				    ? "anchored"
				    : "leaked";
	bool is_garbage = hc_bit_test(hc_analysis_garbage(analysis), allocation->id);
	uint32_t tid = hc_heap_caching_thread(analysis->heap, allocation);
	if (session->settings->json) {
		hc_json_string(out, "state", state);
		if (naming->scripts)
			hc_json_bool(out, "garbage", is_garbage);
		hc_json_string(out, "doubt", doubt);
		hc_json_string(out, "type", label->name);
		hc_json_string(out, "type_source", hc_label_source_name(label));
		hc_json_string(out, "remark", label->remark);
		if (tid)
			hc_json_number(out, "cached_by", tid);
		write_json_fill(out, naming, allocation);
		write_recorded(session, allocation);
		return;
	}
	HC_FREE char *cache = tid ? hc_format("in the cache of thread %" PRIu32, tid) : NULL;
	const char *detail = cache	  ? cache
			     : is_free	  ? hc_heap_where_free(analysis->heap, allocation)
			     : is_garbage ? "garbage, which the collector will free"
					  : doubt;
	hc_out_line(out, "  state:   %s%s%s", state,
		    !detail   ? ""
		    : is_free ? ", "
			      : ", but ",
		    detail ? detail : "");
	write_type(out, naming, allocation);
	write_recorded(session, allocation);
	// Spare capacity and malloc's rounding hold what earlier owners left.
	struct hc_allocation in_use = *allocation;
	struct hc_fill fill;
	if (hc_naming_fill(naming, allocation, &fill) &&
	    hc_naming_access(naming, allocation->id) != HC_ACCESS_NODE)
		in_use.size = HC_MIN(fill.used, in_use.size);
	if (!is_free && in_use.size && (label->source != HC_FROM_RUNTIME || label->is_part) &&
	    hc_contents_sample(analysis->heap, &in_use, &sample))
		hc_out_line(out, "  holds:   %s", sample.chars);
}

static void add_field_row(void *context, uint64_t offset, const char *name, const char *type,
			  const char *value)
{
	hc_table_cell(context, "+0x%" PRIx64, offset);
	hc_table_cell(context, "%s", name);
	hc_table_cell(context, "%s", type);
	hc_table_cell(context, "%s", value);
}

static void add_field_object(void *context, uint64_t offset, const char *name, const char *type,
			     const char *value)
{
	hc_json_object(context, NULL);
	hc_json_number(context, "offset", offset);
	hc_json_string(context, "name", name);
	hc_json_string(context, "type", type);
	hc_json_string(context, "value", value);
	hc_json_object_end(context);
}

static void write_fields(struct hc_session *session, const struct hc_allocation *allocation)
{
	const struct hc_naming *naming = hc_analysis_naming(session->analysis);
	struct hc_table table = {.alignments = "rlll", .indent = 4};

	if (naming && session->settings->json) {
		hc_json_array(session->out, "fields");
		hc_naming_fields(naming, allocation, add_field_object, session->out);
		hc_json_array_end(session->out);
	} else if (naming) {
		hc_naming_fields(naming, allocation, add_field_row, &table);
		hc_table_write(&table, session->out);
	}
}

static void write_object(struct hc_session *session, const struct hc_allocation *allocation,
			 bool with_attributes)
{
	const struct hc_naming *naming = hc_analysis_naming(session->analysis);

	if (naming)
		hc_write_script_object(session, naming, allocation, with_attributes);
}

static void describe_stack_address(struct hc_analysis *analysis, uint64_t address,
				   struct hc_text *out)
{
	const struct hc_stack *stack = HC_RANGE_FIND(&analysis->process->stacks, address);

	if (HC_RANGE_FIND(&analysis->roots->dead, address)) {
		hc_text_add(out, ", in its dead part");
		return;
	}
	const hc_frames *frames = stack->thread
					  ? hc_binaries_backtrace(analysis->binaries, stack->thread)
					  : &(hc_frames){0};
	HC_EACH(frame, frames) {
		if (frame->is_inlined || !hc_range_has(frame->stack, address))
			continue;
		hc_text_add(out, ", in the frame of ");
		hc_frame_write(frame, out);
	}
}

static void describe_range(struct hc_analysis *analysis, const struct hc_area *area,
			   uint64_t address, struct hc_text *out)
{
	const struct hc_claim *claim = HC_RANGE_FIND(&analysis->heap->claims, address);
	struct hc_symbol symbol;

	hc_text_printf(out, "%s%s", area->kind == HC_AREA_RESERVE ? "the reserve of the " : "",
		       area->name);
	if (area->kind == HC_AREA_STACK)
		describe_stack_address(analysis, address, out);
	else if (area->kind == HC_AREA_MODULE &&
		 hc_binaries_symbol(analysis->binaries, address, &symbol))
		hc_text_printf(out, ", at %s+0x%" PRIx64, symbol.name,
			       address - symbol.range.start);
	else if (area->kind == HC_AREA_MODULE)
		hc_text_printf(out, ", at offset 0x%" PRIx64,
			       address - hc_core_module(analysis->core, address)->bias);
	if (HC_RANGE_FIND(&analysis->heap->lost, address))
		hc_text_add(out, ", behind a broken header; see: corruption");
	else if (claim && claim->kind != HC_CLAIM_RESERVE)
		hc_text_add(out, ", in malloc's own bookkeeping");
	else if (!hc_mem_view(&analysis->core->mem, address, 1))
		hc_text_add(out, ", which the core leaves out");
}

static void write_range(struct hc_session *session, const struct hc_area *area, uint64_t address,
			bool is_allocation)
{
	struct hc_out *out = session->out;
	HC_AUTO_TEXT text = {0};

	if (area && !is_allocation)
		describe_range(session->analysis, area, address, &text);
	if (!session->settings->json) {
		if (!area)
			hc_out_line(out, "Address %" PRIx64 " is in no mapping of the process.",
				    address);
		else if (!is_allocation)
			hc_out_line(out,
				    "Address %" PRIx64 " is in %s (range %" PRIx64 "-%" PRIx64 ").",
				    address, text.chars, area->range.start, area->range.end);
		return;
	}
	hc_json_address(out, "address", address);
	if (area) {
		hc_json_object(out, "range");
		hc_json_area(out, area);
		hc_json_object_end(out);
	} else {
		hc_json_string(out, "range", NULL);
	}
	hc_json_string(out, "description", text.chars);
}

static struct hc_error *answer_address(struct hc_session *session, uint64_t address,
				       bool with_reason)
{
	const struct hc_heap *heap = session->analysis->heap;
	const struct hc_areas *areas = hc_analysis_areas(session->analysis);
	struct hc_out *out = session->out;
	hc_id id = hc_heap_find(heap, address);
	bool is_allocation = hc_heap_is_used(heap, id) || hc_heap_is_free(heap, id),
	     json = session->settings->json;

	if (!areas)
		return hc_error_cancelled();
	write_range(session, HC_RANGE_FIND(&areas->all, address), address, is_allocation);
	if (!is_allocation) {
		for (const char *const *key = (const char *const[]){"state", "doubt", "type", NULL};
		     json && *key; key++)
			hc_json_string(out, *key, NULL);
		if (json && with_reason) {
			hc_json_array(out, "path");
			hc_json_array_end(out);
		}
		return NULL;
	}
	struct hc_allocation allocation = hc_heap_get(heap, id);
	if (json)
		hc_json_object(out, "allocation");
	else if (address != allocation.address)
		hc_out_line(out, "Address %" PRIx64 " is at offset %" PRIx64 " of", address,
			    address - allocation.address);
	hc_write_allocation_head(session, &allocation);
	if (json)
		hc_json_object_end(out);
	hc_write_description(session, &allocation);
	hc_write_origin(session, &allocation);
	write_object(session, &allocation, !with_reason);
	if (with_reason)
		hc_write_reason(session, &allocation);
	else
		write_fields(session, &allocation);
	return NULL;
}

// No set's name is a number, and a mistyped address starts with a digit.
static bool names_address(struct hc_args args)
{
	uint64_t address;

	return args.count == 1 && ((args.items[0][0] >= '0' && args.items[0][0] <= '9') ||
				   hc_parse_number(args.items[0], 16, &address));
}

static struct hc_error *run_on_address(struct hc_session *session, const char *text,
				       bool with_reason)
{
	uint64_t address, mask = session->analysis->core->mem.address_mask;
	struct hc_error *error = hc_parse_hex(text, "address", &address);

	return error ? error
		     : answer_address(session, mask == UINT32_MAX ? address : address & mask,
				      with_reason);
}

static void write_member(struct hc_session *session, const struct hc_query *query,
			 const struct hc_allocation *allocation, bool with_attributes)
{
	hc_write_description(session, allocation);
	if (HC_MIN(query->total.count, query->limit) <= MOST_ORIGINS)
		hc_write_origin(session, allocation);
	else if (session->settings->json)
		hc_json_origin(session->out, NULL);
	write_object(session, allocation, with_attributes);
}

static void describe_member(struct hc_session *session, const struct hc_query *query,
			    const struct hc_allocation *allocation)
{
	write_member(session, query, allocation, true);
}

static struct hc_error *run_describe(struct hc_session *session, struct hc_args args)
{
	return names_address(args) ? run_on_address(session, args.items[0], false)
				   : hc_query_list(session, args, describe_member);
}

const struct hc_command hc_command_describe = {
	.name = "describe",
	.usage = "ADDR | SET [/switch VALUE]...",
	.summary = "Say what an address, or each member, is",
	.details = "Any address will do: in an allocation, a stack or a module. Where debug "
		   "information\n"
		   "gives an allocation's type, its fields are shown.\n",
	.examples = "describe 55d90dacc2a0\ndescribe leaked /limit 5\n",
	.group = HC_GROUP_SETS,
	.option = HC_QUERY_OPTION,
	.run = run_describe,
};

static void explain_member(struct hc_session *session, const struct hc_query *query,
			   const struct hc_allocation *allocation)
{
	write_member(session, query, allocation, false);
	hc_write_reason(session, allocation);
}

static struct hc_error *run_explain(struct hc_session *session, struct hc_args args)
{
	return names_address(args) ? run_on_address(session, args.items[0], true)
				   : hc_query_list(session, args, explain_member);
}

const struct hc_command hc_command_explain = {
	.name = "explain",
	.usage = "ADDR | SET [/switch VALUE]...",
	.summary = "Say why an allocation is still there",
	.details = "For an anchored allocation this is a shortest path from a root. A word that "
		   "looks stale\n"
		   "is part of it only where no other path exists.\n",
	.examples = "explain 55d90dacc2a0\nexplain used /minsize 1K /limit 3\n",
	.group = HC_GROUP_SETS,
	.option = HC_QUERY_OPTION,
	.run = run_explain,
};

#include "commands/report_crash.h"

#include "commands/crash_block.h"
#include "commands/danglers.h"
#include "commands/report_blocks.h"

#include <heapcore/analysis/places.h>
#include <heapcore/output/page.h>

enum {
	MOST_FRAMES = 24,
	MOST_HOLDERS = 5
};

static void write_frames(struct hc_analysis *analysis, struct hc_out *out)
{
	const hc_frames *frames =
		hc_binaries_backtrace(analysis->binaries, analysis->core->threads.items);

	hc_json_number(out, "frame_count", frames->count);
	hc_json_array(out, "frames");
	for (size_t i = 0; i < HC_MIN(frames->count, MOST_FRAMES); i++) {
		HC_AUTO_TEXT name = {0};
		hc_frame_write(&frames->items[i], &name);
		hc_page_name(out, NULL, name.chars);
	}
	hc_json_array_end(out);
}

static void write_freed(struct hc_analysis *analysis, const struct hc_naming *naming,
			const struct hc_allocation *allocation, uint64_t address,
			struct hc_out *out)
{
	struct hc_remains remains = hc_heap_remains(analysis->heap, allocation, address);
	struct hc_danglers holders = {0};

	remains.block.start = address;
	hc_find_stale_holders(analysis, remains.block, &holders);
	hc_json_address(out, "address", address);
	hc_json_number_or_null(out, "size", remains.is_intact ? allocation->size : 0);
	hc_page_name(out, "type", hc_former_type(analysis, &remains, &holders));
	hc_report_maker(out, NULL,
			remains.is_intact ? hc_analysis_origin_of_freed(analysis, allocation->id)
					  : NULL);
	hc_json_number(out, "holder_count", holders.count);
	hc_json_array(out, "holders");
	for (size_t i = 0; i < HC_MIN(holders.first.count, MOST_HOLDERS); i++) {
		HC_AUTO_TEXT name = {0};
		hc_name_dangling(analysis, naming, &holders.first.items[i], &name);
		hc_page_name(out, NULL, name.chars);
	}
	hc_json_array_end(out);
	free(holders.first.items);
}

static void write_used(struct hc_analysis *analysis, const struct hc_naming *naming,
		       const struct hc_allocation *allocation, struct hc_out *out)
{
	const struct hc_label *label = hc_naming_label(naming, allocation->id);
	const struct hc_sites *sites = hc_analysis_sites(analysis);
	const struct hc_site *site = hc_sites_of(sites, allocation->id);
	HC_FREE char *type = hc_label_type(label)
				     ? hc_format("%s%s", label->name, hc_label_caveat(label))
				     : NULL;
	HC_AUTO_TEXT call = {0};

	if (site)
		hc_sites_describe(sites, site, &call);
	hc_json_address(out, "address", allocation->address);
	hc_json_number(out, "size", allocation->size);
	hc_page_name(out, "type", type);
	hc_report_maker(out, call.chars,
			site ? NULL : hc_analysis_origin(analysis, allocation->id));
}

static void write_block(struct hc_analysis *analysis, const struct hc_crash *crash,
			struct hc_out *out)
{
	const struct hc_heap *heap = analysis->heap;
	const struct hc_naming *naming = hc_analysis_types(analysis);
	hc_id id = hc_heap_find(heap, crash->block ?: crash->slot);
	bool is_freed = hc_heap_is_free(heap, id);

	if (!naming || (!is_freed && !hc_heap_is_used(heap, id)))
		return;
	struct hc_allocation allocation = hc_heap_get(heap, id);
	hc_json_object(out, "block");
	hc_json_bool(out, "blamed", crash->block);
	hc_json_bool(out, "freed", is_freed);
	if (is_freed)
		write_freed(analysis, naming, &allocation, crash->block ?: allocation.address, out);
	else
		write_used(analysis, naming, &allocation, out);
	hc_json_object_end(out);
}

void hc_report_crash(struct hc_analysis *analysis, struct hc_out *out)
{
	const struct hc_crash *crash = hc_analysis_crash(analysis);

	if (!crash || crash->kind == HC_CRASH_NONE)
		return;
	hc_json_object(out, "crash");
	hc_json_string(out, "meaning", hc_heap_abort_message(analysis->heap).meaning);
	write_frames(analysis, out);
	write_block(analysis, crash, out);
	hc_json_object_end(out);
}

// Names the frames of recorded stacks.
#include "analysis/sites/table.h"

#include <heapcore/symbols/calls.h>

#include <inttypes.h>

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static void add_frame(struct hc_site_frames *frames, struct hc_site_frame frame,
		      struct hc_site_code code)
{
	HC_FREE char *key = hc_format(
		"%s\n%s\n%s\n%s\n%u %" PRIx64 " %d %d %d", or_empty(frame.function),
		or_empty(frame.file), or_empty(frame.module), or_empty(code.import), frame.line,
		frame.offset, frame.is_unloaded, frame.language, code.calls_allocator);
	uint32_t index = hc_names_add(&frames->keys, key);

	if (index == frames->list.count) {
		frame.is_runtime = !frame.language && hc_site_is_runtime(&frame);
		HC_PUSH(&frames->list, frame);
		HC_PUSH(&frames->code, code);
	}
	HC_PUSH(&frames->expanded, index);
}

// Calls of standard libraries do not count, so that a line is one frame whichever of them it
// called.
static struct hc_site_code read_call(struct hc_binaries *binaries, uint64_t pc)
{
	struct hc_site_code code = {0};

	code.import = hc_binaries_import_called(binaries, pc, &code.import_home);
	if (hc_site_is_allocator(code.import))
		return (struct hc_site_code){.calls_allocator = true};
	if (!code.import || hc_site_is_runtime(&(struct hc_site_frame){
				    .function = code.import, .module = code.import_home->name}))
		return (struct hc_site_code){0};
	return code;
}

static void expand(struct hc_site_frames *frames, struct hc_record_frame place)
{
	struct hc_binaries *binaries =
		place.unloaded ? hc_binaries_of_unloaded(frames->binaries, place.unloaded)
			       : frames->binaries;
	HC_FREE_VEC hc_frames found = {0};

	if (binaries)
		hc_binaries_frames_at(binaries, place.pc - 1, &found);
	else
		HC_PUSH(&found, {0});
	HC_EACH(frame, &found) {
		const struct hc_module *module = place.unloaded ?: frame->module;
		struct hc_site_code code = frame == found.items && !place.unloaded
						   ? read_call(binaries, place.pc)
						   : (struct hc_site_code){0};
		code.module = module;
		add_frame(
			frames,
			(struct hc_site_frame){
				.function = frame->function,
				.file = frame->file,
				.module = module ? module->name : NULL,
				.line = frame->line,
				.offset = frame->line ? 0 : place.pc - (module ? module->bias : 0),
				.is_inlined = frame->is_inlined,
				.is_unloaded = place.unloaded,
			},
			code);
	}
}

static void append_part(const struct hc_site_frames *frames, uint64_t part, hc_u32s *out)
{
	for (size_t at = part >> 32; at < (uint32_t)part; at++)
		HC_PUSH(out, frames->expanded.items[at]);
}

void hc_site_frames_add_native(struct hc_site_frames *frames, const struct hc_record_tables *tables,
			       const struct hc_record_stack *stack, hc_u32s *out)
{
	for (size_t i = 0; i < stack->depth; i++) {
		struct hc_record_frame place = tables->frames.items[stack->first_frame + i];
		uint64_t module = place.unloaded ? place.unloaded - tables->unloaded + 1 : 0;
		uint64_t *part = hc_map_at(&frames->by_place, hc_hash_mix(place.pc, module));
		if (!*part) {
			uint64_t first = frames->expanded.count;
			expand(frames, place);
			*part = first << 32 | frames->expanded.count;
		}
		append_part(frames, *part, out);
	}
}

void hc_site_frames_add_script(struct hc_site_frames *frames, const struct hc_record_tables *tables,
			       const struct hc_record_stack *stack, hc_u32s *out)
{
	for (size_t i = 0; i < stack->script_depth; i++) {
		uint32_t index = tables->script_frames.items[stack->first_script_frame + i];
		const struct hc_record_place *place = &tables->places.items[index];
		uint64_t *part = hc_map_at(&frames->by_script_place, index);
		if (!*part) {
			uint64_t first = frames->expanded.count;
			add_frame(frames,
				  (struct hc_site_frame){.function = place->function,
							 .file = place->file,
							 .line = place->line,
							 .language = place->language},
				  (struct hc_site_code){0});
			*part = first << 32 | frames->expanded.count;
		}
		append_part(frames, *part, out);
	}
}

void hc_site_frames_deinit(struct hc_site_frames *frames)
{
	free(frames->list.items);
	free(frames->code.items);
	free(frames->expanded.items);
	hc_names_deinit(&frames->keys);
	hc_map_deinit(&frames->by_place);
	hc_map_deinit(&frames->by_script_place);
}

const char *hc_site_language_name(enum hc_record_language language)
{
	static const char *const names[] = {[HC_RECORD_NATIVE] = "native",
					    [HC_RECORD_PYTHON] = "python",
					    [HC_RECORD_RUBY] = "ruby"};

	return names[language];
}

// Ruby calls code from a string "(eval at /srv/app.rb:3)".
const char *hc_site_file_name(const char *file)
{
	return hc_starts_with(file, "(eval at ") ? "(eval)"
	       : file[0] == '<'			 ? file
						 : hc_base_name(file);
}

void hc_site_frame_describe(const struct hc_site_frame *frame, struct hc_text *out)
{
	if (frame->function)
		hc_text_printf(out, "%s %s ", frame->function,
			       frame->file && frame->line ? "at" : "in");
	if (frame->file && frame->line)
		hc_text_printf(out, "%s:%u", hc_site_file_name(frame->file), frame->line);
	else if (frame->language && frame->file)
		hc_text_add(out, hc_site_file_name(frame->file));
	else
		hc_text_printf(out, "%s%s0x%" PRIx64 "%s", or_empty(frame->module),
			       frame->module ? "+" : "", frame->offset,
			       frame->is_unloaded ? " (unloaded)" : "");
}

// Why the process died, and the block that did it.
#include "commands/crash.h"

#include "commands/crash_block.h"

#include <heapcore/analysis/places.h>
#include <heapcore/util/work.h>

#include <inttypes.h>

enum {
	DEFAULT_LIMIT = 5,
	MOST_FRAMES = 24
};

static void write_verdict(struct hc_session *session, const struct hc_crash *crash)
{
	struct hc_out *out = session->out;
	HC_AUTO_TEXT sentence = {0};

	hc_crash_sentence(session->analysis, crash, &sentence);
	if (!session->settings->json) {
		hc_out_styled_line(out, HC_BOLD, "%s", hc_text_get(&sentence));
		return;
	}
	hc_json_string(out, "kind", hc_crash_kind_name(crash));
	hc_json_string(out, "sentence", hc_text_get(&sentence));
	hc_json_bool(out, "heap_bug", crash->is_heap_bug);
	hc_json_bool(out, "proven", crash->is_proven);
	hc_json_address_or_null(out, "block", crash->block);
}

void hc_json_crash(struct hc_session *session, const char *key)
{
	const struct hc_crash *crash = hc_analysis_crash(session->analysis);

	if (!crash || crash->kind == HC_CRASH_NONE) {
		hc_json_string(session->out, key, NULL);
		return;
	}
	hc_json_object(session->out, key);
	write_verdict(session, crash);
	hc_json_object_end(session->out);
}

static void write_stack(struct hc_session *session, const struct hc_thread *thread)
{
	const hc_frames *frames = hc_binaries_backtrace(session->analysis->binaries, thread);
	struct hc_out *out = session->out;
	HC_AUTO_TEXT name = {0};

	for (size_t i = 0; i < frames->count && i < MOST_FRAMES; i++) {
		const struct hc_frame *frame = &frames->items[i];
		hc_text_truncate(&name, 0);
		hc_frame_write(frame, &name);
		if (!session->settings->json) {
			hc_out_line(out, "  #%-2zu %s", i, hc_text_get(&name));
			continue;
		}
		hc_json_object(out, NULL);
		hc_json_address(out, "pc", frame->pc);
		hc_json_string(out, "function", frame->function);
		hc_json_string(out, "file", frame->file);
		hc_json_number_or_null(out, "line", frame->line);
		hc_json_string(out, "module", frame->module ? frame->module->name : NULL);
		hc_json_object_end(out);
	}
}

void hc_write_crash(struct hc_session *session, const struct hc_crash *crash)
{
	const struct hc_thread *thread = session->analysis->core->threads.items;
	struct hc_abort_message message = hc_heap_abort_message(session->analysis->heap);
	struct hc_out *out = session->out;

	write_verdict(session, crash);
	if (session->settings->json) {
		hc_json_string(out, "message", message.text);
		hc_json_string(out, "meaning", message.meaning);
		hc_json_string(out, "access", crash->access);
		hc_json_address_or_null(out, "address", crash->address);
		hc_json_address_or_null(out, "pointer", crash->pointer);
		hc_json_address_or_null(out, "read_from", crash->slot);
		hc_json_number(out, "thread", thread->tid);
		hc_json_array(out, "frames");
		write_stack(session, thread);
		hc_json_array_end(out);
		return;
	}
	if (message.meaning) {
		hc_out_line(out, "%s aborted: %s", message.author, message.text);
		hc_out_line(out, "That means: %s.", message.meaning);
	}
	if (crash->access && crash->address)
		hc_out_line(out, "The %s that failed was at address %" PRIx64 ".", crash->access,
			    crash->address);
	hc_out_line(out, "Thread %" PRIu32 " was in:", thread->tid);
	write_stack(session, thread);
}

static void write_next_step(struct hc_session *session, const struct hc_crash *crash)
{
	hc_write_notes(session);
	if (crash->damage || (crash->kind == HC_CRASH_WILD_POINTER && !crash->block))
		hc_out_styled_line(session->out, HC_DIM, "see: corruption");
}

extern const struct hc_command hc_command_crash;

static struct hc_error *run_crash(struct hc_session *session, struct hc_args args)
{
	uint64_t limit = DEFAULT_LIMIT;
	struct hc_error *error = hc_take_limit(&args, &limit);
	struct hc_out *out = session->out;
	bool json = session->settings->json;

	if (error || args.count)
		return error ? error : hc_usage_error(&hc_command_crash, "it takes only /limit");
	const struct hc_crash *crash = hc_analysis_crash(session->analysis);
	if (!crash)
		return hc_error_cancelled();
	if (crash->kind == HC_CRASH_NONE) {
		if (json)
			hc_json_string(out, "crash", NULL);
		else
			hc_out_line(out,
				    "The process did not crash: the core was taken from outside "
				    "it. For damage to the heap, see: corruption");
		return NULL;
	}
	if (json)
		hc_json_object(out, "crash");
	hc_write_crash(session, crash);
	hc_write_crash_block(session, crash, limit);
	hc_write_crash_history(session, crash);
	if (json)
		hc_json_object_end(out);
	else
		write_next_step(session, crash);
	return hc_cancelled() ? hc_error_cancelled() : NULL;
}

const struct hc_command hc_command_crash = {
	.name = "crash",
	.usage = "[/limit N]",
	.summary = "Say why the process died, and which block did it",
	.details =
		"Follows a fault or an abort back to the bad pointer. For a freed block it shows "
		"what it\n"
		"was, and the first N variables and fields that still point at it.\n",
	.examples = "crash\ncrash /limit 20\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.reports_damage = true,
	.run = run_crash,
};

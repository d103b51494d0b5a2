// show and dump.
#include "commands/contents.h"

#include "commands/describe.h"
#include "commands/query.h"

#include <inttypes.h>

enum {
	ROW = 32
};

static void write_hex_string(struct hc_session *session, struct hc_range range)
{
	const struct hc_mem *mem = &session->analysis->core->mem;
	struct hc_out *out = session->out;

	hc_json_string_begin(out, "contents");
	for (uint64_t at = range.start, size; at < range.end && hc_out_is_open(out); at += size) {
		char digits[2 * HC_PAGE];
		size = HC_MIN(range.end - at, HC_PAGE - at % HC_PAGE);
		const uint8_t *bytes = hc_mem_view(mem, at, size);
		for (size_t i = 0; i < 2 * size; i++)
			digits[i] = "0123456789abcdef?"[bytes ? bytes[i / 2] >> (i % 2 ? 0 : 4) & 15
							      : 16];
		hc_out_raw(out, digits, 2 * size);
	}
	hc_out_raw(out, "\"", 1);
}

static void write_row(struct hc_session *session, uint64_t address, size_t size, bool with_ascii)
{
	const struct hc_mem *mem = &session->analysis->core->mem;
	char line[4 * ROW], ascii[ROW];
	int width = 2 * (int)mem->word;
	size_t length = 0;

	for (size_t at = 0; at < ROW && (at < size || with_ascii); at += mem->word) {
		uint8_t bytes[8] = {0};
		size_t part = at < size ? HC_MIN(size - at, mem->word) : 0;
		if (part && hc_mem_read(mem, address + at, bytes, part))
			length += sprintf(line + length, "%*" PRIx64 " ", width, hc_load(bytes, 8));
		else
			length += sprintf(line + length, "%*s ", width, part ? "?" : "");
		for (size_t i = 0; i < part; i++)
			ascii[at + i] = (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.');
	}
	hc_out_raw(session->out, line, length - !with_ascii);
	if (with_ascii) {
		hc_out_raw(session->out, " ", 1);
		hc_out_raw(session->out, ascii, size);
	}
	hc_out_newline(session->out);
}

void hc_write_contents(struct hc_session *session, struct hc_range range, bool with_ascii)
{
	uint64_t size = hc_range_size(range);
	int digits = snprintf(NULL, 0, "%" PRIx64, size - 1);

	if (session->settings->json) {
		write_hex_string(session, range);
		return;
	}
	for (uint64_t at = 0; at < size && hc_out_is_open(session->out); at += ROW) {
		if (size > ROW)
			hc_out_text(session->out, "%*" PRIx64 ": ", digits, at);
		write_row(session, range.start + at, HC_MIN(size - at, ROW), with_ascii);
	}
}

static void write_member(struct hc_session *session, const struct hc_query *query,
			 const struct hc_allocation *allocation)
{
	struct hc_range shown = {allocation->address,
				 allocation->address + HC_MIN(allocation->size, query->show_up_to)};

	if (session->settings->json)
		hc_write_description(session, allocation);
	hc_write_contents(session, shown, query->shows_ascii);
}

static struct hc_error *run_show(struct hc_session *session, struct hc_args args)
{
	return hc_query_list(session, args, write_member);
}

const struct hc_command hc_command_show = {
	.name = "show",
	.usage = "SET [TYPE] [/switch VALUE]...",
	.summary = "List the members with their contents",
	.examples = "show leaked /limit 3\nshow allocation 55d90dacc2a0\n",
	.group = HC_GROUP_SETS,
	.option = HC_QUERY_OPTION,
	.run = run_show,
};

extern const struct hc_command hc_command_dump;

static struct hc_error *run_dump(struct hc_session *session, struct hc_args args)
{
	const struct hc_mem *mem = &session->analysis->core->mem;
	bool with_ascii = args.count == 4 && !strcmp(args.items[3], "true");
	uint64_t address, size;

	if (args.count != 2 && (args.count != 4 || strcmp(args.items[2], "/showAscii") != 0 ||
				(!with_ascii && strcmp(args.items[3], "false") != 0)))
		return hc_usage_error(&hc_command_dump, "give an address and a size");
	struct hc_error *error = hc_parse_hex(args.items[0], "address", &address);
	if (error || (error = hc_parse_hex(args.items[1], "size", &size)))
		return error;
	address &= mem->address_mask;
	if (!hc_mem_view(mem, address, 1))
		return hc_error_new("0x%" PRIx64 " is not in the core; 'describe %" PRIx64
				    "' says what is there",
				    address, address);

	// The dump stops where the core's memory does.
	struct hc_range range = {address, address};
	for (const struct hc_span *span;
	     range.end - address < size && (span = HC_RANGE_FIND(&mem->spans, range.end));)
		range.end = address + HC_MIN(span->range.end - address, size);
	if (session->settings->json) {
		hc_json_address(session->out, "address", address);
		hc_json_number(session->out, "size", hc_range_size(range));
	}
	hc_write_contents(session, range, with_ascii);
	if (!session->settings->json && hc_range_size(range) < size)
		hc_out_line(session->out, "The core has no memory at %" PRIx64 ".", range.end);
	return NULL;
}

const struct hc_command hc_command_dump = {
	.name = "dump",
	.usage = "ADDR SIZE [/showAscii true]",
	.summary = "Print any memory as words",
	.examples = "dump 55d90dacc2a0 40 /showAscii true\n",
	.group = HC_GROUP_SETS,
	.run = run_dump,
};

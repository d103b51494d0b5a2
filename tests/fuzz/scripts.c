// An interpreter's core is too large to be an input. So the input is a list of changes to one of
// the cores in the folder seeds/scripts.cores, which then goes through the readers of runtimes.
// In a core with the recorder, its tables are changed instead, and go through `sites`.
#include "../../tools/recorder/format.h"
#include "support.h"

#include <glob.h>
#include <unistd.h>

enum {
	WORD = 8,
	HEADERS = 4 * HC_PAGE // of the file, which the target `core` covers
};

struct original {
	uint8_t *bytes;
	size_t size;
	hc_u32s words; // the indexes of those that are not zero
	bool is_recorded;
};

// Changes a few words, or many that lie far apart.
struct change {
	uint32_t place;
	uint8_t kind, count;
	uint16_t operand;
};

// The size of the recorder's header or mapping that begins here, or 0.
static uint64_t recorded_size(const uint8_t *bytes)
{
	uint64_t start = hc_load(bytes, WORD) ^ HCR_CHUNK_MARK;

	if (!memcmp(bytes, HCR_MAGIC, sizeof(HCR_MAGIC)))
		return sizeof(struct hcr_header);
	return start % HC_PAGE || start >> HCR_ADDRESS_BITS ? 0 : hc_load(bytes + WORD, WORD);
}

static struct original read_original(const char *path)
{
	struct original core = {0};
	FILE *file = fopen(path, "r");

	if (!file || fseek(file, 0, SEEK_END))
		abort();
	core.size = ftell(file);
	core.bytes = hc_alloc(core.size, 1);
	if (pread(fileno(file), core.bytes, core.size, 0) != (ssize_t)core.size)
		abort();
	fclose(file);
	core.is_recorded = memmem(core.bytes, core.size, HCR_MAGIC, sizeof(HCR_MAGIC));
	for (size_t at = HEADERS, end = 0; at + 2 * WORD <= core.size; at += WORD) {
		end = at < end ? end : at + recorded_size(core.bytes + at);
		if (hc_load(core.bytes + at, WORD) && (!core.is_recorded || at < end))
			HC_PUSH(&core.words, at / WORD);
	}
	return core;
}

static void apply(const struct original *core, struct change change, uint8_t *bytes)
{
	for (uint64_t i = 0; i <= change.count; i++) {
		uint64_t hash = hc_hash_mix(change.place, i);
		uint8_t *word = bytes + (size_t)WORD * core->words.items[hash % core->words.count];
		size_t other = core->words.items[(hash + change.operand) % core->words.count];
		uint64_t value = hc_load(word, WORD);
		const uint64_t values[] = {value + WORD * (change.operand % 64 - 32ULL),
					   value ^ 1ULL << change.operand % 64,
					   change.operand % 33 - 16ULL,
					   hc_load(core->bytes + WORD * other, WORD),
					   hc_load(word - WORD * (1 + change.operand % 4UL), WORD)};
		memcpy(word, &values[change.kind % HC_LENGTH(values)], WORD);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const reports[] = {"summarize used",
					      "top",
					      "leaks",
					      "overview",
					      "describe used /minsize 0n40 /limit 3000",
					      "explain anchored /size 40 /limit 300"};
	static const char *const recorded_reports[] = {"sites", "sites /inner /depth 2",
						       "sites /native", "sites /function e"};
	static HC_VEC(struct original) cores;
	glob_t paths;

	if (!cores.count && !glob("seeds/scripts.cores/*", 0, NULL, &paths)) {
		for (size_t i = 0; i < paths.gl_pathc; i++)
			HC_PUSH(&cores, read_original(paths.gl_pathv[i]));
		globfree(&paths);
	}
	if (!cores.count)
		abort();
	if (size < 2)
		return 0;
	const struct original *core = &cores.items[data[0] % cores.count];
	HC_FREE uint8_t *bytes = memcpy(hc_realloc(NULL, core->size, 1), core->bytes, core->size);
	struct change change;
	for (size_t at = 2; at + sizeof(change) <= size; at += sizeof(change)) {
		memcpy(&change, data + at, sizeof(change));
		apply(core, change, bytes);
	}

	struct hc_session session = fuzz_session(data[1] & 1);
	HC_AUTO(hc_error) *error =
		hc_analysis_open_fd(fuzz_file(bytes, core->size), "input",
				    &session.settings->binaries, &session.analysis);
	if (!error)
		hc_session_run(&session,
			       core->is_recorded
				       ? recorded_reports[data[1] / 2 % HC_LENGTH(recorded_reports)]
				       : reports[data[1] / 2 % HC_LENGTH(reports)]);
	hc_session_deinit(&session);
	return 0;
}

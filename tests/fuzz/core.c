// The input is a core. It goes through the loader, the walker, and the readers of C++ containers.
#include "support.h"

enum {
	WORD = 8,
	WINDOW = 32
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const reports[] = {
		"summarize used", "explain used /limit 20",   "leaks", "top", "memory", "overview",
		"list free",	  "describe leaked /limit 20"};
	unsigned choice = size ? data[size - 1] : 0;
	struct hc_session session = fuzz_session(choice & 1);
	HC_AUTO(hc_error) *error = hc_analysis_open_fd(
		fuzz_file(data, size), "input", &session.settings->binaries, &session.analysis);

	if (!error) {
		hc_session_run(&session, "corruption");
		hc_session_run(&session, "crash");
		hc_session_run(&session, reports[choice / 2 % HC_LENGTH(reports)]);
	}
	hc_session_deinit(&session);
	return 0;
}

// Most of a core is zeros that nothing reads.
static size_t pick_word(const uint8_t *data, size_t size, unsigned *seed)
{
	size_t at = 0;

	for (int tries = 0; tries < 64; tries++) {
		at = rand_r(seed) % ((size - WINDOW) / WORD) * WORD;
		if (hc_load(data + at, WORD))
			break;
	}
	return at;
}

// Changes words in place: inserting or removing a byte would shift every segment after it.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
	if (size < HC_PAGE)
		return LLVMFuzzerMutate(data, size, capacity);
	data[size - 1] = rand_r(&seed);
	for (int edits = 1 << rand_r(&seed) % 5; edits--;) {
		size_t at = pick_word(data, rand_r(&seed) % 8 ? size : HC_PAGE, &seed);
		size_t longest = 1U << rand_r(&seed) % 13, length = HC_MIN(size - at, longest);
		uint64_t value = hc_load(data + at, WORD);
		switch (rand_r(&seed) % 8) {
		case 0:
			value += (rand_r(&seed) % 64 - 32) * WORD;
			break;
		case 1:
			value ^= 1ULL << rand_r(&seed) % 64;
			break;
		case 2:
			value = rand_r(&seed) % 33 - 16;
			break;
		case 3:
			memset(data + at, rand_r(&seed) % 2 ? 0 : rand_r(&seed), length);
			continue;
		case 4:
			LLVMFuzzerMutate(data + at, WINDOW, WINDOW);
			continue;
		case 5: // a neighbour is often a link of the same kind
			value = hc_load(data + at + rand_r(&seed) % (WINDOW / WORD) * WORD, WORD);
			break;
		default:
			value = hc_load(data + pick_word(data, size, &seed), WORD);
		}
		memcpy(data + at, &value, WORD);
	}
	return rand_r(&seed) % 64 ? size : pick_word(data, size, &seed) + 1;
}

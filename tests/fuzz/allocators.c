// The input is a list of edits to one of the cores that HEAPCORE_FUZZ_CORES names, apart by colons.
// A core of these allocators has megabytes of page maps, which is too much for an input of its own.
#include "support.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	WORD = 8,
	MOST_EDITS = 32
};

struct subject {
	int fd;
	hc_u64s places; // offsets of the words that are not zero
};

struct edit {
	uint32_t place, other;
	uint8_t kind, amount;
} __attribute__((packed));

static HC_VEC(struct subject) subjects;

static void load_subject(const char *path)
{
	struct subject subject = {.fd = memfd_create("core", 0)};
	uint64_t page[HC_PAGE / WORD];
	int source = open(path, O_RDONLY);

	for (off_t at = 0; (at = lseek(source, at, SEEK_DATA)) >= 0; at += HC_PAGE) {
		ssize_t size = pread(source, page, sizeof(page), at);
		size_t before = subject.places.count;
		for (size_t i = 0; size > 0 && i < (size_t)size / WORD; i++)
			if (page[i])
				HC_PUSH(&subject.places, at + i * WORD);
		if (subject.places.count > before && pwrite(subject.fd, page, size, at) != size)
			abort();
	}
	if (!subject.places.count || ftruncate(subject.fd, lseek(source, 0, SEEK_END)))
		abort();
	close(source);
	HC_PUSH(&subjects, subject);
}

static uint64_t swap_word(int fd, uint64_t at, const uint64_t *value)
{
	uint64_t old;

	if (pread(fd, &old, WORD, (off_t)at) != WORD ||
	    (value && pwrite(fd, value, WORD, (off_t)at) != WORD))
		abort();
	return old;
}

static uint64_t changed(const struct subject *subject, uint64_t at, struct edit edit)
{
	uint64_t value = swap_word(subject->fd, at, NULL);

	switch (edit.kind % 6) {
	case 0:
		return value + (uint64_t)(int8_t)edit.amount * WORD;
	case 1:
		return value ^ 1ULL << edit.amount % 64;
	case 2:
		return (uint64_t)(edit.amount % 33) - 16;
	case 3: // a neighbour is often a link of the same kind
		return swap_word(subject->fd, at - HC_MIN(at, (uint64_t)edit.amount * WORD), NULL);
	case 4:
		return value ^ (uint64_t)edit.other << edit.amount % 33;
	default:
		return swap_word(subject->fd,
				 subject->places.items[edit.other % subject->places.count], NULL);
	}
}

static void analyze(int fd, unsigned choice)
{
	static const char *const reports[] = {"memory", "sites", "leaks",
					      "describe free /limit 20"};
	struct hc_session session = fuzz_session(choice & 1);
	HC_AUTO(hc_error) *error = hc_analysis_open_fd(
		dup(fd), "input", &session.settings->binaries, &session.analysis);

	if (!error) {
		hc_session_run(&session, "corruption");
		hc_session_run(&session, reports[choice / 2 % HC_LENGTH(reports)]);
	}
	hc_session_deinit(&session);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	HC_FREE char *paths =
		subjects.count ? NULL : hc_strdup(getenv("HEAPCORE_FUZZ_CORES") ?: "");
	uint64_t places[MOST_EDITS], originals[MOST_EDITS];
	size_t count = 0;

	for (char *rest = paths; rest;)
		load_subject(strsep(&rest, ":"));
	if (size < 2)
		return 0;
	const struct subject *subject = &subjects.items[data[0] % subjects.count];
	for (struct edit edit; count < MOST_EDITS && 2 + (count + 1) * sizeof(edit) <= size;
	     count++) {
		memcpy(&edit, data + 2 + count * sizeof(edit), sizeof(edit));
		places[count] = subject->places.items[edit.place % subject->places.count];
		uint64_t value = changed(subject, places[count], edit);
		originals[count] = swap_word(subject->fd, places[count], &value);
	}
	analyze(subject->fd, data[1]);
	while (count--)
		swap_word(subject->fd, places[count], &originals[count]);
	return 0;
}

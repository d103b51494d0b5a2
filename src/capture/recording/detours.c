#include "capture/recording/detours.h"

#include "capture/recording/stubs.h"

#include <heapcore/core/mem.h>

#include <string.h>
#include <sys/mman.h>

#define FIELD(attachment, name) ((attachment) + offsetof(struct hcr_attachment, name))

enum {
	STUBS_SIZE = HCR_MOST_HOOKS * HC_STUB_SIZE
};

static uint64_t distance(uint64_t one, uint64_t other)
{
	return HC_MAX(one, other) - HC_MIN(one, other);
}

// Beside another mapping, but not where the stack or the heap would grow next. 0 for none.
static uint64_t find_gap(pid_t tid, uint64_t near)
{
	hc_areas areas = {0};
	uint64_t best = 0;

	hc_error_destroy(hc_areas_outline(tid, &areas));
	for (size_t i = 1; i < areas.count; i++) {
		const struct hc_area *below = &areas.items[i - 1], *above = &areas.items[i];
		uint64_t low = below->range.end, high = above->range.start - STUBS_SIZE;
		if (above->range.start - low < STUBS_SIZE)
			continue;
		if (strcmp(below->name, "[heap]") != 0 &&
		    distance(low, near) < distance(best, near))
			best = low;
		if (strcmp(above->name, "[stack]") != 0 &&
		    distance(high, near) < distance(best, near))
			best = high;
	}
	hc_areas_deinit(&areas);
	return best;
}

static struct hc_error *write_hooks(const struct hc_borrowed_thread *thread, uint64_t stubs,
				    uint64_t attachment)
{
	const struct hc_survey *survey = thread->survey;
	uint64_t count = 0;

	HC_EACH(entry, &survey->entry_points) {
		struct hc_stub stub = {.address = stubs + count * HC_STUB_SIZE,
				       .hook_address = FIELD(attachment, hooks) +
						       count * sizeof(struct hcr_hook)};
		// An old libdl that was loaded late may be far away. Only frames depend on it.
		if (entry->shape == HCR_UNLOADS && !hc_is_within_reach(entry->code.start, stubs))
			continue;
		struct hc_error *error = hc_stub_make(&survey->reader, entry, &stub);
		if (error)
			return error;
		if (!hc_write_code(survey, thread->tid, stub.address, stub.code,
				   sizeof(stub.code)) ||
		    !hc_survey_write(survey, stub.hook_address, &stub.hook, sizeof(stub.hook)))
			return hc_error_errno("cannot write to its memory");
		count++;
	}
	return hc_survey_write(survey, FIELD(attachment, hook_count), &count, sizeof(count))
		       ? NULL
		       : hc_error_errno("cannot write to its memory");
}

static uint64_t count_hooks(const struct hc_survey *survey, uint64_t attachment)
{
	uint64_t count = 0;

	hc_reader_read(&survey->reader, FIELD(attachment, hook_count), &count, sizeof(count));
	return HC_MIN(count, HCR_MOST_HOOKS);
}

struct hc_error *hc_detours_prepare(struct hc_borrowed_thread *thread, uint64_t attachment,
				    bool *is_done)
{
	const struct hc_survey *survey = thread->survey;
	uint64_t near = hc_loaded_range(survey->allocator, "malloc").start, stubs;

	*is_done = count_hooks(survey, attachment);
	if (*is_done)
		return NULL;
	struct hc_remote_call call = {.function = hc_loaded_range(survey->libc, "mmap").start,
				      .arguments = {find_gap(thread->tid, near), STUBS_SIZE,
						    PROT_READ | PROT_EXEC,
						    MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX}};
	if (!hc_borrow_call(thread, call, &stubs))
		return NULL;
	if (stubs == (uintptr_t)MAP_FAILED)
		return hc_error_new("it may not map code, or has no memory left");
	struct hc_error *error = hc_is_within_reach(stubs, near)
					 ? write_hooks(thread, stubs, attachment)
					 : hc_error_new("it has no free address near its malloc");
	call = (struct hc_remote_call){.function = hc_loaded_range(survey->libc, "munmap").start,
				       .arguments = {stubs, STUBS_SIZE}};
	if (error)
		hc_borrow_call(thread, call, &stubs);
	*is_done = !error;
	return error;
}

struct hc_error *hc_detours_set(const struct hc_survey *survey, pid_t tid, uint64_t attachment,
				bool are_open)
{
	uint64_t count = count_hooks(survey, attachment);
	struct hcr_hook hooks[HCR_MOST_HOOKS];
	uint8_t present[HCR_JUMP_SIZE];

	if (!hc_reader_read(&survey->reader, FIELD(attachment, hooks), hooks, sizeof(hooks)))
		return hc_error_errno("cannot read its memory");
	for (size_t i = 0; i < count; i++) {
		const struct hcr_hook *hook = &hooks[are_open ? i : count - 1 - i];
		bool is_known =
			hc_reader_read(&survey->reader, hook->entry, present, sizeof(present)) &&
			(!memcmp(present, hook->plain, sizeof(present)) ||
			 !memcmp(present, hook->jump, sizeof(present)));
		if (!is_known && are_open && hook->shape != HCR_UNLOADS)
			return hc_error_new("another tool has changed the code of its allocator");
		if (is_known &&
		    !hc_write_code(survey, tid, hook->entry, are_open ? hook->jump : hook->plain,
				   sizeof(present)))
			return hc_error_errno("cannot write to its code");
	}
	return NULL;
}

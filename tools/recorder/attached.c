// SPDX-License-Identifier: MIT
// Begins and ends a recording in a running process. It ends when heapcore says so, when heapcore's
// beat stops, and in a forked child. The last thread to leave the tables then unmaps them. The
// library stays loaded, and the next recording starts from a copy of its first variables.
#include "attached.h"

#include "system.h"

#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum {
	STRIPE_BITS = 4
};

struct hcr_attachment hcr_attachment = {.mark = HCR_ATTACHMENT_MARK,
					.version = HCR_ATTACHMENT_VERSION};

// With `hcr_attachment`, the only variables that outlast a recording.
static struct {
	struct {
		_Alignas(64) unsigned count;
	} users[1 << STRIPE_BITS]; // of the tables
	uint64_t seen_beat, deadline;
	uint8_t *first_variables;
} lasting;

static __thread struct {
	uint32_t session; // to which `hcr_thread` belongs
	uint32_t entries;
	int32_t forking_from; // the process's id, from the first fork handler to the last
} own __attribute__((tls_model("initial-exec")));

static unsigned *own_stripe(void)
{
	return &lasting.users[(uint64_t)(uintptr_t)&own * HCR_GOLDEN >> (64 - STRIPE_BITS)].count;
}

static uint64_t state(void)
{
	return __atomic_load_n(&hcr_attachment.state, __ATOMIC_SEQ_CST);
}

static bool change_state(uint64_t from, uint64_t to)
{
	return __atomic_compare_exchange_n(&hcr_attachment.state, &from, to, false,
					   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

// The tables go stale from here on, so no core may show them.
HCR_RARE static void switch_off(void)
{
	HCR_PUBLISH(hcr_header.preamble.self, 0);
	for (size_t i = 0; i < hcr_attachment.hook_count; i++)
		HCR_PUBLISH(hcr_attachment.hooks[i].target, hcr_attachment.hooks[i].original);
	change_state(HCR_ON, HCR_DRAINING);
}

HCR_RARE static void release_if_unused(void)
{
	const struct hcr_preamble *list = &hcr_header.preamble;

	for (size_t i = 0; i < 1 << STRIPE_BITS; i++)
		if (__atomic_load_n(&lasting.users[i].count, __ATOMIC_SEQ_CST))
			return;
	if (!change_state(HCR_DRAINING, HCR_RELEASING))
		return;
	for (size_t i = 0; i < list->chunk_count; i++)
		hcr_system_unmap(list->chunks[i].start, list->chunks[i].size);
	hcr_locks_stop();
	change_state(HCR_RELEASING, HCR_OFF);
}

// The program's fork handlers run before the recorder's, and may allocate. Where the kernel wipes
// nothing for a child, they would wait for locks that other threads held in the parent.
static bool is_in_child(void)
{
	return hcr_is_forked_child() ||
	       (own.forking_from && own.forking_from != hcr_system_process_id());
}

// The deadline is by the process's own clock, which may be another time namespace's.
static bool is_still_wanted(void)
{
	uint64_t now = hcr_system_coarse_time() / 1000000, beat = HCR_LOAD(hcr_attachment.beat);

	if (beat != HCR_LOAD(lasting.seen_beat)) {
		HCR_PUBLISH(lasting.deadline, now + HCR_LEASE_MILLISECONDS);
		HCR_PUBLISH(lasting.seen_beat, beat);
	}
	return beat && now <= HCR_LOAD(lasting.deadline) && !is_in_child();
}

bool hcr_attached_enter(void)
{
	own.entries++;
	__atomic_add_fetch(own_stripe(), 1, __ATOMIC_SEQ_CST);
	if (state() == HCR_ON && !is_still_wanted())
		switch_off();
	if (state() != HCR_ON) {
		hcr_attached_leave();
		return false;
	}
	if (own.session != (uint32_t)hcr_attachment.session) {
		memset(&hcr_thread, 0, sizeof(hcr_thread));
		own.session = hcr_attachment.session;
	}
	return true;
}

void hcr_attached_leave(void)
{
	__atomic_sub_fetch(own_stripe(), 1, __ATOMIC_SEQ_CST);
	own.entries--;
	if (state() == HCR_DRAINING)
		release_if_unused();
}

__attribute__((visibility("default"))) void hcr_attached_end(void) __asm__(HCR_END_SYMBOL);
void hcr_attached_end(void)
{
	switch_off();
	release_if_unused();
}

static void before_fork(void)
{
	if (hcr_attached_enter()) {
		own.forking_from = (int32_t)hcr_system_process_id();
		hcr_attached_leave();
	}
}

static void after_fork(void)
{
	own.forking_from = 0;
}

// The other users stayed in the parent. This thread is one only if it forked in a signal handler.
static void end_in_child(void)
{
	after_fork();
	if (!own.entries)
		memset(lasting.users, 0, sizeof(lasting.users));
	change_state(HCR_RELEASING, HCR_OFF);
	if (state() != HCR_OFF)
		hcr_attached_end();
}

// They lie behind the part that the loader has made read-only.
static uintptr_t first_variable(void)
{
	const ElfW(Ehdr) *file = (const ElfW(Ehdr) *)__ehdr_start;
	const ElfW(Phdr) *headers = (const ElfW(Phdr) *)(__ehdr_start + file->e_phoff);
	uintptr_t end = 0;

	for (size_t i = 0; i < file->e_phnum; i++)
		if (headers[i].p_type == PT_GNU_RELRO)
			end = headers[i].p_vaddr + headers[i].p_memsz;
	return (uintptr_t)__ehdr_start + end;
}

// Another thread may be running by now, so what lasts is not even written with its own value.
static bool renew_variables(void)
{
	uintptr_t start = first_variable(), size = (uintptr_t)_end - start;

	if (!lasting.first_variables) {
		void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				  -1, 0);
		if (copy == MAP_FAILED)
			return false;
		lasting.first_variables = memcpy(copy, HCR_AT(void, start), size);
		pthread_atfork(before_fork, after_fork, end_in_child);
	}
	for (uintptr_t at = start; at < start + size; at++)
		if (at - (uintptr_t)&lasting >= sizeof(lasting) &&
		    at - (uintptr_t)&hcr_attachment >= sizeof(hcr_attachment))
			*HCR_AT(volatile uint8_t, at) = lasting.first_variables[at - start];
	// The compiler cannot tell that every variable has changed.
	__asm__ volatile("" : : : "memory");
	return true;
}

uint64_t hcr_attached_begin(uintptr_t (*target_of)(const struct hcr_hook *hook))
{
	hcr_attached_end(); // what a heapcore that died has left
	if (state() != HCR_OFF)
		return state();
	if (!renew_variables())
		return HCR_NO_MEMORY;
	hcr_attachment.complaint = 0;
	hcr_attachment.session++;
	lasting.seen_beat = 0;
	bool has_started = hcr_start_late();
	change_state(HCR_OFF, HCR_ON);
	if (!has_started) {
		hcr_attached_end();
		return HCR_NO_MEMORY;
	}
	for (size_t i = 0; i < hcr_attachment.hook_count; i++)
		HCR_PUBLISH(hcr_attachment.hooks[i].target, target_of(&hcr_attachment.hooks[i]));
	return HCR_ON;
}

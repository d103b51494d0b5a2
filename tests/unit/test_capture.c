// Captures children of this program, and holds the cores against what they planted.
#include "support/unit.h"

#include "capture/elf_writer.h"
#include "capture/pages.h"
#include "capture/refusal.h"

#include <heapcore/capture/capture.h>
#include <heapcore/capture/notes.h>
#include <heapcore/util/files.h>

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	PAGES = 4000,
	GUARD_INSTALL = 102
};

static size_t page;

static char *map(size_t size, int sharing)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

static struct hc_range range_of(const char *memory, size_t size)
{
	return (struct hc_range){(uintptr_t)memory, (uintptr_t)memory + size};
}

static struct hc_core *open_core(int fd)
{
	struct hc_caveats caveats = {0};
	struct hc_core *core = NULL;

	assert_ok(hc_core_open_fd(fd, "capture", &caveats, &core));
	assert_true(hc_caveats_reliable(&caveats));
	hc_caveats_deinit(&caveats);
	return core;
}

// A core of a copy of this process, after it has called `plant`.
static struct hc_core *capture_child(void (*plant)(char *memory), char *memory, const char *path)
{
	struct hc_capture capture;
	int status;
	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		plant(memory);
		raise(SIGSTOP);
		_exit(7);
	}
	waitpid(child, &status, WUNTRACED);
	assert_ok(hc_capture_process(child, path, 600, &capture));
	kill(child, SIGCONT);
	waitpid(child, &status, 0);
	assert_int_equal(status, W_EXITCODE(7, 0));

	struct hc_core *core = open_core(dup(capture.fd));
	hc_capture_deinit(&capture);
	assert_int_equal(core->pid, child);
	assert_int_equal(core->writer, HC_WRITER_HEAPCORE);
	return core;
}

static int byte_at(const struct hc_core *core, const char *address)
{
	const uint8_t *byte = hc_mem_view(&core->mem, (uintptr_t)address, 1);

	return byte ? *byte : -1;
}

static int mark_of(size_t index)
{
	return index % 3 ? (int)(1 + index % 100) : 0;
}

static void write_two_of_three(char *memory)
{
	for (size_t i = 0; i < PAGES; i++)
		if (mark_of(i))
			memset(memory + i * page, mark_of(i), page);
}

TEST(copies_touched_pages_and_counts_them)
{
	char *memory = map(PAGES * page, MAP_PRIVATE);
	HC_AUTO(hc_core) *core = capture_child(write_two_of_three, memory, NULL);
	uint64_t resident;
	uint32_t tid;

	for (size_t i = 0; i < PAGES; i++) {
		assert_int_equal(byte_at(core, memory + i * page), mark_of(i));
		assert_int_equal(byte_at(core, memory + (i + 1) * page - 1), mark_of(i));
	}
	assert_true(hc_capture_resident(core, range_of(memory, PAGES * page), &resident));
	assert_int_equal(resident, PAGES * 2 / 3 * page);
	assert_true(
		hc_capture_resident(core, range_of(memory + 3 * page - 10, page + 30), &resident));
	assert_int_equal(resident, 30);
	assert_false(hc_capture_at_exit(core, &tid));
	munmap(memory, PAGES * page);
}

static void protect_guard_and_withhold(char *memory)
{
	memset(memory, 5, 8 * page);
	mprotect(memory + page, page, PROT_NONE);
	madvise(memory + 3 * page, page, GUARD_INSTALL); // fails before Linux 6.13
	madvise(memory + 6 * page, page, MADV_DONTDUMP);
}

TEST(reads_protected_pages_and_past_guards)
{
	char *memory = map(8 * page, MAP_PRIVATE);
	HC_AUTO(hc_core) *core = capture_child(protect_guard_and_withhold, memory, NULL);

	for (size_t i = 0; i < 8; i++)
		if (i != 3)
			assert_int_equal(byte_at(core, memory + i * page), 5);
	munmap(memory, 8 * page);
}

TEST(saved_core_is_private)
{
	HC_FREE char *path = hc_format("%s/test_capture.%d", hc_temporary_folder(), getpid());
	char *memory = map(8 * page, MAP_PRIVATE);
	HC_AUTO(hc_core) *core = capture_child(protect_guard_and_withhold, memory, path);
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	unlink(path);
	assert_int_equal(status.st_mode & 0777, 0600);
	assert_int_equal(byte_at(core, memory + 5 * page), 5);
	munmap(memory, 8 * page);
}

static void write_first_byte(char *memory)
{
	*memory = 9;
}

TEST(reads_shared_pages_that_only_the_parent_wrote)
{
	char *memory = map(4 * page, MAP_SHARED);

	memory[2 * page] = 3;
	HC_AUTO(hc_core) *core = capture_child(write_first_byte, memory, NULL);
	assert_int_equal(byte_at(core, memory), 9);
	assert_int_equal(byte_at(core, memory + 2 * page), 3);
	munmap(memory, 4 * page);
}

TEST(huge_reserve_takes_no_room)
{
	size_t size = 128ULL << 30;
	char *memory = map(size, MAP_PRIVATE);

	memory[size - 1] = 4;
	HC_AUTO(hc_core) *core = capture_child(write_first_byte, memory, NULL);
	assert_int_equal(byte_at(core, memory), 9);
	assert_int_equal(byte_at(core, memory + size / 2), -1);
	assert_int_equal(byte_at(core, memory + size - 1), 4);
	munmap(memory, size);
}

static void hand_to_kernel(char *memory)
{
	struct sigevent expiry = {.sigev_notify = SIGEV_SIGNAL,
				  .sigev_signo = SIGUSR1,
				  .sigev_value.sival_ptr = memory + 1};
	sigset_t blocked;
	timer_t timer;
	int poller = epoll_create1(0);

	dup2(poller, 77);
	close(poller);
	epoll_ctl(77, EPOLL_CTL_ADD, eventfd(0, 0), &(struct epoll_event){EPOLLIN, {memory}});
	timer_create(CLOCK_MONOTONIC, &expiry, &timer);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	sigqueue(getpid(), SIGUSR2, (union sigval){.sival_ptr = memory + 2});
}

TEST(keeps_pointers_that_the_kernel_holds)
{
	const char *holders[] = {"epoll fd 77", "timer ", "queued signal 12"};
	char memory[HC_LENGTH(holders)];
	HC_AUTO(hc_core) *core = capture_child(hand_to_kernel, memory, NULL);

	assert_true(hc_capture_knows_kernel_pointers(core));
	assert_int_equal(hc_capture_kernel_pointer_count(core), HC_LENGTH(holders));
	for (size_t i = 0; i < HC_LENGTH(holders); i++) {
		struct hc_kernel_pointer pointer = hc_capture_kernel_pointer(core, i);
		assert_int_equal(pointer.value, (uintptr_t)(memory + i));
		assert_true(hc_starts_with(pointer.holder, holders[i]));
	}
}

TEST(both_ways_of_finding_pages_agree)
{
	char *memory = map(PAGES * page, MAP_PRIVATE);
	int pagemap = hc_proc_open(getpid(), "pagemap");
	struct hc_pages scanned = {0}, listed = {0};

	write_two_of_three(memory);
	assert_true(hc_pages_find(pagemap, range_of(memory, PAGES * page), &scanned));
	assert_true(hc_pages_find_by_reading(pagemap, range_of(memory, PAGES * page), &listed));
	assert_int_equal(scanned.touched.count, PAGES / 3);
	assert_int_equal(listed.touched.count, PAGES / 3);
	assert_memory_equal(scanned.touched.items, listed.touched.items,
			    PAGES / 3 * sizeof(struct hc_range));
	free(scanned.touched.items);
	free(scanned.resident.items);
	free(listed.touched.items);
	free(listed.resident.items);
	close(pagemap);
	munmap(memory, PAGES * page);
}

static void write_at(int fd, const struct hc_text *text, uint64_t offset)
{
	assert_int_equal(pwrite(fd, text->chars, text->length, (off_t)offset), text->length);
}

// A core of a plan whose memory is all zeros.
static struct hc_core *write_core(const struct hc_plan *plan, uint64_t base)
{
	enum {
		X86_64 = 62
	};
	struct hc_caveats caveats = {0};
	struct hc_core *core = NULL;
	HC_AUTO_TEXT notes = {0};
	int fd;

	hc_text_add(&notes, "");
	struct hc_elf_frame frame = hc_elf_frame(hc_arch_find(X86_64, 8), plan, &notes, base);
	assert_ok(hc_temporary_file(&fd));
	assert_int_equal(ftruncate(fd, (off_t)(base + plan->size)), 0);
	write_at(fd, &frame.header, 0);
	write_at(fd, &frame.tables, frame.tables_at);
	assert_ok(hc_core_open_fd(fd, "capture", &caveats, &core));
	hc_caveats_deinit(&caveats);
	hc_elf_frame_deinit(&frame);
	return core;
}

TEST(writes_more_segments_than_the_header_can_count)
{
	enum {
		SEGMENTS = 70000
	};
	struct hc_plan plan = {0};

	for (uint64_t i = 1; i <= SEGMENTS; i++)
		HC_PUSH(&plan.segments, {.range = {i * HC_PAGE, (i + 1) * HC_PAGE}});
	HC_AUTO(hc_core) *core = write_core(&plan, hc_elf_memory_offset(&plan, 0));
	assert_int_equal(core->mem.segments.count, SEGMENTS);
	hc_plan_deinit(&plan);
}

TEST(unreadable_pages_are_absent_however_many)
{
	struct hc_plan plan = {.size = PAGES * HC_PAGE};
	HC_FREE_VEC hc_ranges unread = {0};

	HC_PUSH(&plan.segments, {.range = {HC_PAGE, HC_PAGE + plan.size}, .promised = plan.size});
	uint64_t base = hc_elf_memory_offset(&plan, 0);
	for (uint64_t i = 1; i <= PAGES; i += 2)
		HC_PUSH(&unread, {i * HC_PAGE, (i + 1) * HC_PAGE});
	hc_plan_withdraw(&plan, &unread);
	HC_AUTO(hc_core) *core = write_core(&plan, base);
	for (uint64_t i = 1; i <= PAGES; i++) {
		const uint8_t *bytes = hc_mem_view(&core->mem, i * HC_PAGE, HC_PAGE);
		assert_ptr_equal(bytes, i % 2 ? NULL : core->file.data + base + (i - 1) * HC_PAGE);
	}
	hc_plan_deinit(&plan);
}

TEST(refusal_names_its_cause)
{
	const uint64_t all = UINT64_MAX;
	const struct {
		struct hc_refusal facts;
		const char *words;
	} cases[] = {
		{{.target.tracer = 12}, "process 12 traces it"},
		{{.yama_scope = 1, .is_dumpable = true}, "ptrace_scope is 1); use --run"},
		{{.yama_scope = 2, .is_child = true}, "ptrace_scope is 2"},
		{{.yama_scope = 3, .self.capabilities = all}, "ptrace_scope is 3"},
		{{.yama_scope = 1, .target.user = 33}, "belongs to user 33"},
		{{.target.capabilities = all, .is_dumpable = true}, "--cap-add=SYS_PTRACE"},
		{{.is_dumpable = false}, "not dumpable"},
		{{.yama_scope = 1,
		  .is_child = true,
		  .is_dumpable = true,
		  .self.has_seccomp_filter = true},
		 "seccomp"},
		{{.number = EACCES, .yama_scope = 1, .self.capabilities = all}, "AppArmor"},
	};

	for (size_t i = 0; i < HC_LENGTH(cases); i++)
		assert_fails_with(hc_refusal_explain(&cases[i].facts), cases[i].words);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(copies_touched_pages_and_counts_them),
		cmocka_unit_test(reads_protected_pages_and_past_guards),
		cmocka_unit_test(saved_core_is_private),
		cmocka_unit_test(reads_shared_pages_that_only_the_parent_wrote),
		cmocka_unit_test(huge_reserve_takes_no_room),
		cmocka_unit_test(keeps_pointers_that_the_kernel_holds),
		cmocka_unit_test(both_ways_of_finding_pages_agree),
		cmocka_unit_test(writes_more_segments_than_the_header_can_count),
		cmocka_unit_test(unreadable_pages_are_absent_however_many),
		cmocka_unit_test(refusal_names_its_cause),
	};

	page = sysconf(_SC_PAGESIZE);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

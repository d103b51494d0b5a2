// The loader and checked reads, on cores built here byte by byte.
#include "support/unit.h"

#include <heapcore/core/core.h>

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	BASE = 0x10000,
	NOTES_AT = 0x800,
	STATUS_SIZE = 336,
	TID = 77,
	SP = 0x12340,
	FILE_SIZE = 64 * HC_PAGE
};

// Each word of memory holds its own offset in the file.
struct image {
	Elf64_Ehdr header;
	Elf64_Phdr headers[16];
	size_t size;
	struct hc_caveats caveats;
	struct hc_core *core;
};

static void add_load(struct image *image, uint64_t address, uint64_t pages, uint64_t first_page,
		     uint64_t dumped)
{
	image->headers[image->header.e_phnum++] = (Elf64_Phdr){.p_type = PT_LOAD,
							       .p_flags = PF_R | PF_W,
							       .p_offset = first_page * HC_PAGE,
							       .p_vaddr = address,
							       .p_filesz = dumped * HC_PAGE,
							       .p_memsz = pages * HC_PAGE};
}

static int set_up(void **state)
{
	struct image *image = *state = HC_NEW(struct image);

	image->header = (Elf64_Ehdr){
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
		.e_type = ET_CORE,
		.e_machine = EM_X86_64,
		.e_phoff = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 1};
	image->headers[0] = (Elf64_Phdr){.p_type = PT_NOTE,
					 .p_offset = NOTES_AT,
					 .p_filesz = sizeof(Elf64_Nhdr) + 8 + STATUS_SIZE};
	image->size = FILE_SIZE;
	return 0;
}

static int tear_down(void **state)
{
	struct image *image = *state;

	hc_core_destroy(image->core);
	hc_caveats_deinit(&image->caveats);
	free(image);
	return 0;
}

static struct hc_error *try_open(struct image *image)
{
	HC_FREE uint64_t *words = hc_alloc(FILE_SIZE, 1);
	uint8_t *bytes = (uint8_t *)words, *status = bytes + NOTES_AT + sizeof(Elf64_Nhdr) + 8;
	int fd = memfd_create("core", 0);

	for (size_t i = HC_PAGE / 8; i < FILE_SIZE / 8; i++)
		words[i] = 8 * i;
	memcpy(bytes, &image->header, sizeof(image->header));
	memcpy(bytes + sizeof(image->header), image->headers, sizeof(image->headers));
	memcpy(bytes + NOTES_AT, &(Elf64_Nhdr){5, STATUS_SIZE, NT_PRSTATUS}, sizeof(Elf64_Nhdr));
	memcpy(bytes + NOTES_AT + sizeof(Elf64_Nhdr), "CORE", 5);
	memcpy(status + 32, &(uint32_t){TID}, 4);
	memcpy(status + 112 + 19 * 8, &(uint64_t){SP}, 8);
	assert_int_equal(write(fd, bytes, image->size), image->size);
	return hc_core_open_fd(fd, "made", &image->caveats, &image->core);
}

static const struct hc_mem *open_memory(struct image *image)
{
	assert_ok(try_open(image));
	return &image->core->mem;
}

static void assert_gap(const struct image *image, const char *part)
{
	assert_int_equal(image->caveats.gaps.list.count, 1);
	assert_non_null(strstr(image->caveats.gaps.list.items[0], part));
}

static void reads_threads(void **state)
{
	struct image *image = *state;

	open_memory(image);
	assert_int_equal(image->core->threads.count, 1);
	assert_int_equal(image->core->threads.items[0].tid, TID);
	assert_int_equal(image->core->threads.items[0].sp, SP);
	assert_true(hc_caveats_reliable(&image->caveats));
}

static void reads_across_segments_in_any_order(void **state)
{
	uint64_t pair[2];

	add_load(*state, BASE + HC_PAGE, 1, 1, 1);
	add_load(*state, BASE, 1, 5, 1);
	const struct hc_mem *mem = open_memory(*state);
	assert_null(hc_mem_view(mem, BASE + HC_PAGE - 8, sizeof(pair)));
	assert_true(hc_mem_read(mem, BASE + HC_PAGE - 8, pair, sizeof(pair)));
	assert_int_equal(pair[0], 6 * HC_PAGE - 8);
	assert_int_equal(pair[1], HC_PAGE);
}

static void views_segments_that_are_adjacent_in_the_file(void **state)
{
	add_load(*state, BASE, 1, 1, 1);
	add_load(*state, BASE + HC_PAGE, 1, 2, 1);
	assert_non_null(hc_mem_view(open_memory(*state), BASE, 2 * HC_PAGE));
}

static void absent_bytes_are_not_zeros(void **state)
{
	uint64_t value;

	add_load(*state, BASE, 3, 1, 1);
	const struct hc_mem *mem = open_memory(*state);
	assert_non_null(hc_mem_segment(mem, BASE + HC_PAGE));
	assert_false(hc_mem_word(mem, BASE + HC_PAGE, &value));
	assert_false(hc_mem_word(mem, BASE + HC_PAGE - 4, &value));
	assert_false(hc_mem_word(mem, BASE - 8, &value));
	assert_int_equal(hc_mem_present(mem, (struct hc_range){0, UINT64_MAX}), HC_PAGE);
}

static void no_length_wraps_a_read(void **state)
{
	const uint64_t vsyscall = 0xffffffffff600000;

	add_load(*state, vsyscall, 1, 1, 1);
	const struct hc_mem *mem = open_memory(*state);
	assert_int_equal(hc_mem_peek(mem, vsyscall), HC_PAGE);
	assert_null(hc_mem_view(mem, vsyscall + 8, UINT64_MAX - 7));
	assert_null(hc_mem_view(mem, UINT64_MAX, 2));
}

static void scans_aligned_words_past_what_is_absent(void **state)
{
	add_load(*state, BASE, 2, 1, 1);
	add_load(*state, BASE + 2 * HC_PAGE, 1, 3, 1);
	struct hc_words words = {.mem = open_memory(*state),
				 .rest = {BASE + HC_PAGE - 11, BASE + 2 * HC_PAGE + 15}};

	assert_true(hc_words_next(&words));
	assert_int_equal(words.value, 2 * HC_PAGE - 8);
	assert_true(hc_words_next(&words));
	assert_int_equal(words.address, BASE + 2 * HC_PAGE);
	assert_false(hc_words_next(&words));
}

static void skips_holes_in_scans_only(void **state)
{
	static const uint8_t bytes[3 * HC_PAGE];
	struct hc_span whole = {{BASE, BASE + sizeof(bytes)}, bytes};
	struct hc_range hole = {BASE + HC_PAGE, BASE + 2 * HC_PAGE};
	struct hc_mem mem = {.word = 8, .spans = {&whole, 1, 1}, .holes = {&hole, 1, 1}};
	uint64_t scanned = 0;

	(void)state;
	HC_EACH_SPAN(span, &mem, whole.range)
		scanned += hc_range_size(span.range);
	assert_int_equal(scanned, 2 * HC_PAGE);
	assert_int_equal(hc_mem_stored(&mem), scanned);
	assert_ptr_equal(hc_mem_view(&mem, hole.start, 8), bytes + HC_PAGE);
}

static void a_cut_keeps_whole_words(void **state)
{
	struct image *image = *state;

	add_load(image, BASE, 2, 1, 2);
	image->size = HC_PAGE + 20;
	const struct hc_mem *mem = open_memory(image);
	assert_int_equal(hc_mem_present(mem, (struct hc_range){0, UINT64_MAX}), 16);
	assert_int_equal(image->core->missing_bytes, 2 * HC_PAGE - 20);
	assert_gap(image, "cut short");
}

static void drops_impossible_segments(void **state)
{
	add_load(*state, BASE, 2, 1, 2);
	add_load(*state, BASE + HC_PAGE, 2, 3, 2); // overlaps
	add_load(*state, 4 * BASE, 1, 5, 2);	   // more in the file than in memory
	add_load(*state, -HC_PAGE, 2, 7, 2);	   // wraps
	assert_int_equal(open_memory(*state)->segments.count, 1);
	assert_gap(*state, "3 of the core's segment headers");
}

static void a_short_note_is_a_gap(void **state)
{
	struct image *image = *state;

	image->headers[0].p_filesz -= 8;
	open_memory(image);
	assert_int_equal(image->core->threads.count, 0);
	assert_gap(image, "notes are damaged");
}

static void refuses_a_table_past_the_end(void **state)
{
	struct image *image = *state;

	image->header.e_phoff = UINT64_MAX - 8;
	assert_fails_with(try_open(image), "made: cut short inside its table");
}

// The kernel writes the true count last, so a cut takes it.
static void counts_many_headers_without_the_section_header(void **state)
{
	struct image *image = *state;

	add_load(image, BASE, 1, 1, 1);
	image->header.e_phnum = PN_XNUM;
	image->header.e_shoff = FILE_SIZE;
	image->headers[0].p_offset = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Phdr);
	assert_int_equal(open_memory(image)->segments.count, 1);
}

int main(void)
{
#define WITH_IMAGE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		WITH_IMAGE(reads_threads),
		WITH_IMAGE(reads_across_segments_in_any_order),
		WITH_IMAGE(views_segments_that_are_adjacent_in_the_file),
		WITH_IMAGE(absent_bytes_are_not_zeros),
		WITH_IMAGE(no_length_wraps_a_read),
		WITH_IMAGE(scans_aligned_words_past_what_is_absent),
		cmocka_unit_test(skips_holes_in_scans_only),
		WITH_IMAGE(a_cut_keeps_whole_words),
		WITH_IMAGE(drops_impossible_segments),
		WITH_IMAGE(a_short_note_is_a_gap),
		WITH_IMAGE(refuses_a_table_past_the_end),
		WITH_IMAGE(counts_many_headers_without_the_section_header),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

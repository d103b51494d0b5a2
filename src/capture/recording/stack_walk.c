#include "capture/recording/stack_walk.h"

#include "capture/no_debug_file.h"

#include <heapcore/core/mem.h>
#include <heapcore/util/files.h>

#include <elfutils/libdwfl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	MOST_FRAMES = 4096,
	LARGEST_IMAGE = 1 << 30,
	ANY_THREAD = 1,
};

struct hc_stack_walker {
	const struct hc_survey *survey;
	Dwfl *dwfl;
	HC_VEC(char *) images;
	const struct hc_x86_registers *registers; // of the walk under way
	uint64_t page_at;			  // 0 for none
	uint8_t page[HC_PAGE];			  // the last that this walk has read
};

// For the vDSO, and for a file that was replaced or is out of reach. Its sections are not loaded.
static Elf *read_from_memory(struct hc_stack_walker *walker, const struct hc_area *first)
{
	const hc_areas *areas = &walker->survey->areas;
	const struct hc_area *end = first + 1;
	uint64_t size = 0;

	while (end < areas->items + areas->count && end->offset && !strcmp(end->name, first->name))
		end++;
	for (const struct hc_area *area = first; area < end; area++)
		if (area->flags & HC_READ)
			size = HC_MAX(size, area->offset + hc_range_size(area->range));
	if (size < sizeof(Elf64_Ehdr) || size > LARGEST_IMAGE)
		return NULL;
	char *image = hc_alloc(1, size);
	HC_PUSH(&walker->images, image);
	for (const struct hc_area *area = first; area < end; area++)
		if (area->flags & HC_READ)
			hc_reader_read(&walker->survey->reader, area->range.start,
				       image + area->offset, hc_range_size(area->range));
	Elf64_Ehdr header;
	memcpy(&header, image, sizeof(header));
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	memcpy(image, &header, sizeof(header));
	return elf_memory(image, size);
}

static int find_elf(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	struct hc_stack_walker *walker = *user;
	const struct hc_area *area = HC_RANGE_FIND(&walker->survey->areas, base);
	HC_FREE char *inside = hc_format("/proc/%d/root%s", walker->survey->reader.tid, name);
	int fd = area->is_nameless ? -1 : hc_open_regular(inside);
	struct stat file;

	(void)module, (void)path;
	if (fd >= 0 && !fstat(fd, &file) && file.st_ino == area->inode)
		return fd;
	if (fd >= 0)
		close(fd);
	*elf = read_from_memory(walker, area);
	return -1;
}

static pid_t next_thread(Dwfl *dwfl, void *walker, void **thread)
{
	(void)dwfl;
	if (*thread)
		return 0;
	*thread = walker;
	return ANY_THREAD;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *out, void *context)
{
	struct hc_stack_walker *walker = context;
	uint64_t start = hc_align_down(address, HC_PAGE);

	(void)dwfl;
	if (start != walker->page_at)
		walker->page_at =
			hc_reader_read(&walker->survey->reader, start, walker->page, HC_PAGE)
				? start
				: 0;
	if (!walker->page_at || address - start > HC_PAGE - sizeof(*out))
		return false;
	memcpy(out, walker->page + (address - start), sizeof(*out));
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct hc_x86_registers *from = ((struct hc_stack_walker *)context)->registers;
	const Dwarf_Word in_dwarf_order[] = {from->rax, from->rdx, from->rcx, from->rbx, from->rsi,
					     from->rdi, from->rbp, from->rsp, from->r8,	 from->r9,
					     from->r10, from->r11, from->r12, from->r13, from->r14,
					     from->r15, from->rip};

	return dwfl_thread_state_registers(thread, 0, HC_LENGTH(in_dwarf_order), in_dwarf_order);
}

// A module runs from the start of its file to the end of its code.
static void report_modules(struct hc_stack_walker *walker)
{
	const hc_areas *areas = &walker->survey->areas;

	HC_EACH(first, areas) {
		uint64_t end = 0;
		if (first->offset || !(first->has_file || first->is_vdso))
			continue;
		for (const struct hc_area *area = first;
		     area < areas->items + areas->count && !strcmp(area->name, first->name) &&
		     (area == first || area->offset);
		     area++)
			end = area->flags & HC_EXECUTE ? area->range.end : end;
		Dwfl_Module *module =
			end ? dwfl_report_module(walker->dwfl, first->name, first->range.start, end)
			    : NULL;
		void **user;
		if (module && dwfl_module_info(module, &user, NULL, NULL, NULL, NULL, NULL, NULL))
			*user = walker;
	}
	dwfl_report_end(walker->dwfl, NULL, NULL);
}

static int open_module(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
		       void *context)
{
	Dwarf_Addr bias;

	(void)user, (void)name, (void)base, (void)context;
	dwfl_module_eh_cfi(module, &bias);
	return DWARF_CB_OK;
}

struct hc_stack_walker *hc_stack_walker_create(const struct hc_survey *survey)
{
	static const Dwfl_Callbacks files = {.find_elf = find_elf,
					     .find_debuginfo = hc_find_no_debug_file};
	static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
						      .memory_read = read_word,
						      .set_initial_registers = set_registers};
	struct hc_stack_walker *walker = HC_NEW(struct hc_stack_walker);

	walker->survey = survey;
	walker->dwfl = dwfl_begin(&files);
	if (!walker->dwfl)
		hc_alloc_fail();
	report_modules(walker);
	dwfl_getmodules(walker->dwfl, open_module, NULL, 0);
	dwfl_attach_state(walker->dwfl, NULL, survey->pid, &threads, walker);
	return walker;
}

void hc_stack_walker_destroy(struct hc_stack_walker *walker)
{
	if (!walker)
		return;
	dwfl_end(walker->dwfl);
	HC_EACH(image, &walker->images)
		free(*image);
	free(walker->images.items);
	free(walker);
}

static int add_frame(Dwfl_Frame *state, void *context)
{
	struct hc_walked_stack *stack = context;
	bool is_interrupted;
	Dwarf_Addr pc;

	if (!dwfl_frame_pc(state, &pc, &is_interrupted))
		return DWARF_CB_ABORT;
	HC_PUSH(&stack->frames, {is_interrupted ? pc : pc - 1, is_interrupted});
	return stack->frames.count < MOST_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

void hc_stack_walk(struct hc_stack_walker *walker, const struct hc_x86_registers *registers,
		   struct hc_walked_stack *out)
{
	walker->registers = registers;
	walker->page_at = 0;
	out->frames.count = 0;
	out->is_whole = !dwfl_getthread_frames(walker->dwfl, ANY_THREAD, add_frame, out);
	if (!out->frames.count)
		HC_PUSH(&out->frames, {registers->rip, true});
}

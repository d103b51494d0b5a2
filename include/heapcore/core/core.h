// An ELF core: its memory, threads and modules. Immutable once open.
#pragma once

#include <heapcore/core/arch.h>
#include <heapcore/core/mem.h>
#include <heapcore/util/caveats.h>
#include <heapcore/util/error.h>

enum {
	HC_MAX_BUILD_ID = 32
};

struct hc_bytes {
	const uint8_t *data;
	size_t size;
};

struct hc_thread {
	uint32_t tid;
	uint64_t registers[HC_MAX_REGISTERS];
	uint64_t sp, pc;
	uint64_t thread_pointer; // 0 where the writer left it out
	struct hc_bytes vectors[HC_VECTOR_BANKS];
};

// Part of a file, mapped into the process.
struct hc_mapping {
	struct hc_range range;
	uint64_t offset;
	const char *path;
};

// The executable, a shared library or the vDSO.
struct hc_module {
	struct hc_range range;
	struct hc_range data;  // what was ever writable: RELRO, .data and .bss
	struct hc_range relro; // empty where unknown
	// Older linkers leave 2 MiB between code and data, and other mappings may lie there.
	struct hc_range hole;
	uint64_t bias; // added to the addresses in the file
	uint64_t tls_size, tls_align;
	const char *path; // as the process knew it
	const char *name;
	uint8_t build_id[HC_MAX_BUILD_ID];
	unsigned build_id_size; // 0 where unknown
	bool has_headers;	// its first page is in the core
	bool is_executable;
};

// A note that the loader has no use for itself.
struct hc_note {
	const char *owner;
	uint32_t type;
	struct hc_bytes contents;
};

enum hc_writer {
	HC_WRITER_KERNEL,
	HC_WRITER_GDB,
	HC_WRITER_QEMU,
	HC_WRITER_HEAPCORE
};

struct hc_core {
	char *path;
	int fd; // of the plain ELF file, unpacked if need be
	struct hc_bytes file;
	bool is_sparse;
	uint64_t missing_bytes; // promised by the headers, but past the file's end
	const struct hc_arch *arch;
	enum hc_writer writer;
	struct hc_mem mem;

	HC_VEC(struct hc_thread) threads;   // the one that caused the dump comes first
	HC_VEC(struct hc_mapping) mappings; // sorted and disjoint, as are the modules
	HC_VEC(struct hc_module) modules;
	HC_VEC(struct hc_note) other_notes;
	struct hc_bytes auxv;
	struct hc_names strings;

	uint32_t pid;
	const char *command, *arguments; // never NULL
	int signal;
	bool crashed; // the first thread brought the signal on itself: a fault or an abort
	bool has_fault_address;
	bool has_null_address; // 0 is its real address, not the mark of one that cannot exist
	uint64_t fault_address;
};

// Opens a core, plain or packed; "-" is standard input. Gaps, such as a cut, go to `caveats`.
struct hc_error *hc_core_open(const char *path, struct hc_caveats *caveats, struct hc_core **out);
// The same for an open file, which it takes over. `name` is for messages.
struct hc_error *hc_core_open_fd(int fd, const char *name, struct hc_caveats *caveats,
				 struct hc_core **out);
void hc_core_destroy(struct hc_core *core);
HC_DEFINE_AUTO(hc_core)

// True once any mapped file has shrunk under a read. The lost pages have read as zeros since,
// so nothing that was worked out from them can be trusted.
bool hc_core_file_shrank(void);

// A value of the auxiliary vector, or 0.
uint64_t hc_core_auxv(const struct hc_core *core, uint64_t type);
// `data` is NULL where there is no such note.
struct hc_bytes hc_core_note(const struct hc_core *core, const char *owner, uint32_t type);
const struct hc_module *hc_core_executable(const struct hc_core *core);
// Whether the process could read, write or execute there. Some writers leave out the segments of
// files, which then pass for readable code.
bool hc_core_allows(const struct hc_core *core, uint64_t address, unsigned flag);
// By name, so false for a static program; accepts NULL.
bool hc_module_is_libc(const struct hc_module *module);
// The two parts of a module on either side of its hole; the second may be empty.
static inline struct hc_range hc_module_part(const struct hc_module *module, int part)
{
	struct hc_range hole = hc_range_common(module->hole, module->range);

	if (!hc_range_size(hole))
		return part ? (struct hc_range){0} : module->range;
	return part ? (struct hc_range){hole.end, module->range.end}
		    : (struct hc_range){module->range.start, hole.start};
}
// Appends those parts of all modules, in order.
void hc_core_module_ranges(const struct hc_core *core, hc_ranges *out);
// Appends the dumped memory that the program could have written: all but code and constants.
void hc_core_written_ranges(const struct hc_core *core, hc_ranges *out);

static inline const struct hc_module *hc_core_module(const struct hc_core *core, uint64_t address)
{
	const struct hc_module *module = HC_RANGE_FIND(&core->modules, address);

	return module && !hc_range_has(module->hole, address) ? module : NULL;
}

static inline const struct hc_mapping *hc_core_mapping(const struct hc_core *core, uint64_t address)
{
	return HC_RANGE_FIND(&core->mappings, address);
}

// What a module's machine code says about allocation: which calls make blocks, of what size, and
// what is then stored in them. It comes from the files alone, and holds for any process.
// Addresses are those in the file, without the bias. For one thread at a time.
#pragma once

#include <heapcore/util/map.h>

#include <libelf.h>

#define HC_NO_INDEX UINT32_MAX

enum hc_stored_kind {
	HC_STORED_SOMETHING,
	HC_STORED_NUMBER,
	HC_STORED_ADDRESS, // in the module
	HC_STORED_IMPORT,  // an address in another module
	HC_STORED_SELF,	   // `value` bytes into the block itself
	HC_STORED_LENGTH,  // the size is `unit` times what is stored, plus `value`
	HC_STORED_CHILD,   // a new block of `value` bytes, or 0 where that varies
};

// One store into a new block.
struct hc_stored {
	uint64_t value;
	uint32_t offset;
	uint32_t maker; // of a child, or HC_NO_INDEX
	uint16_t unit;
	uint8_t kind, width;
	uint8_t is_conditional;
	uint8_t zeros[3]; // padding would take stray bytes into the cache's files
};

enum hc_maker_flag {
	HC_MAKES_ZEROS = 1,
	HC_MAKES_TEXT = 2,
	// The callee is a pointer with no known default, but the result is treated as a new block.
	HC_MAKER_PRESUMED = 4,
	// It describes the block as a caller of the allocating function leaves it.
	HC_MAKER_VARIANT = 8,
	HC_MAKES_COPY = 16, // of another block of its constant size
};

// One way in which a block comes to be. The variants of a call share `call` and `function`.
struct hc_maker {
	uint32_t call;	       // where the call that passes the size returns to
	uint32_t function;     // the index of the one that holds that call
	uint32_t user;	       // and of the one that makes the last of the stores
	uint32_t size;	       // asked of the allocator; 0 where it varies
	uint32_t first, count; // its stores, sorted by offset; those at one offset are alternatives
	uint32_t global;       // the address of a variable that is given the block, or 0
	uint32_t holder_offset; // where some other object is given it, or HC_NO_INDEX
	uint32_t flags;
};

struct hc_function {
	uint32_t start, end;
	uint32_t first_callee, callee_count; // those whose address it takes count too
	uint32_t is_in_table;		     // the module's data holds its address
};

struct hc_export {
	uint64_t name; // by hc_hash_text()
	uint32_t function;
	uint32_t zero; // as in struct hc_stored
};

struct hc_module_code {
	HC_VEC(struct hc_function) functions; // sorted
	hc_u32s callees;
	HC_VEC(struct hc_maker) makers;
	HC_VEC(struct hc_stored) stores;
	HC_VEC(struct hc_export) exports;
	HC_VEC(struct hc_shared_summary) summaries; // for the reader's own use
	hc_u64s imports;			    // by hc_hash_text()
};
void hc_module_code_destroy(struct hc_module_code *code);

// Reads the modules of one process. It remembers the allocating functions that each exports, so a
// library should come before its users.
struct hc_code_reader;
// `cache` is a folder, which is made when needed, or NULL.
struct hc_code_reader *hc_code_reader_create(const char *cache);
void hc_code_reader_destroy(struct hc_code_reader *reader);
HC_DEFINE_AUTO(hc_code_reader)
// NULL for an unsupported machine, for too much code, and after a cancellation.
struct hc_module_code *hc_code_read(struct hc_code_reader *reader, Elf *elf);

// The user's folder for the cache, to free(), or NULL where the environment names none.
char *hc_code_cache_folder(void);

// Appends the libraries that the module needs, and returns its own name as one, or NULL.
const char *hc_code_libraries(Elf *elf, hc_strs *needed);
// Appends the hashes of its constant strings that could be names for dlsym, if it imports that.
void hc_code_names_for_dlsym(Elf *elf, const struct hc_module_code *code, hc_u64s *names);

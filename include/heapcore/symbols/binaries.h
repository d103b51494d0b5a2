// The files behind a core's modules. They only ever add names: no count depends on them.
// Each is looked for on first use. Not for use by several threads at once.
#pragma once

#include <heapcore/core/core.h>

struct hc_binary_options {
	const char *executable;
	const char *sysroot;
	hc_strs debug_folders;
	bool none;	 // read the core and no other file
	bool debuginfod; // allow look-ups at DEBUGINFOD_URLS
};

struct hc_binaries;

// Fails only where a file or folder in `options` cannot be opened. A file whose build-id differs
// from the core's is not used, and is named in a note. All three must outlive the result.
struct hc_error *hc_binaries_create(const struct hc_core *core,
				    const struct hc_binary_options *options,
				    struct hc_caveats *caveats, struct hc_binaries **out);
void hc_binaries_destroy(struct hc_binaries *binaries);

// Strings here last as long as the binaries, and are demangled.
struct hc_symbol {
	const char *name;
	struct hc_range range;
	const char *mangled;
};

// The function or variable that holds the address. Opens no DWARF.
bool hc_binaries_symbol(struct hc_binaries *binaries, uint64_t address, struct hc_symbol *out);
// The thread-local variable that holds the address, in the TLS of this thread pointer.
bool hc_binaries_tls_symbol(struct hc_binaries *binaries, uint64_t thread_pointer, uint64_t address,
			    struct hc_symbol *out);
// Reads from the core, or else from the module's file: constants are seldom dumped.
bool hc_binaries_read(struct hc_binaries *binaries, uint64_t address, void *out, size_t length);
// Likewise, a copy of the text there, or NULL.
char *hc_binaries_string(struct hc_binaries *binaries, uint64_t address, size_t longest);

// What could be had for a module.
enum hc_knowledge {
	HC_KNOWS_NOTHING,
	HC_KNOWS_FILE, // stripped
	HC_KNOWS_SYMBOLS,
	HC_KNOWS_LINES,
	HC_KNOWS_TYPES,
};
enum hc_knowledge hc_binaries_knowledge(struct hc_binaries *binaries,
					const struct hc_module *module);

struct hc_frame {
	uint64_t pc;
	const struct hc_module *module; // NULL where unknown, as are the next four
	const char *function, *file;
	const char *symbol, *folder; // the function's mangled name, and where it was compiled
	unsigned line;
	bool is_inlined;       // into the frame that follows
	struct hc_range stack; // its part of the stack; empty where it does not come from unwinding
};
typedef HC_VEC(struct hc_frame) hc_frames;

// Appends the function at `pc`, after those inlined into it there. For a return address, pass
// one less.
void hc_binaries_frames_at(struct hc_binaries *binaries, uint64_t pc, hc_frames *out);
// The thread's calls, innermost first, as far as they can be unwound. Kept by the binaries.
const hc_frames *hc_binaries_backtrace(struct hc_binaries *binaries,
				       const struct hc_thread *thread);
// The function in whose frame an address of the thread's stack lies, or NULL.
const char *hc_binaries_function_holding(struct hc_binaries *binaries,
					 const struct hc_thread *thread, uint64_t address);

// The first module that takes this function from another, or NULL.
const struct hc_module *hc_binaries_find_importer(struct hc_binaries *binaries,
						  const char *function);

// What a reader of DWARF needs from the binaries: units, scopes, registers and locations.
#pragma once

#include <heapcore/symbols/binaries.h>

#include <elfutils/libdw.h>

typedef HC_VEC(Dwarf_Die) hc_dies;

// NULL where the module has none. It lasts as long as the binaries.
Dwarf *hc_binaries_dwarf(struct hc_binaries *binaries, const struct hc_module *module);
// Added to the addresses in the module's DWARF. Surer than the core's, which may be a guess.
uint64_t hc_binaries_bias(struct hc_binaries *binaries, const struct hc_module *module);
// Where the module's thread-locals begin for this thread pointer, or 0.
uint64_t hc_binaries_tls_base(struct hc_binaries *binaries, const struct hc_module *module,
			      uint64_t thread_pointer);

// Steps through the units; `*unit` starts as NULL. Split units stand in for their skeletons.
bool hc_units_next(Dwarf *dwarf, Dwarf_CU **unit, Dwarf_Die *root);
enum {
	HC_DEEPEST_DIE = 128
};

// A walk over a unit's tree. It starts at the root, with `path[0]` set and `depth` 0.
struct hc_die_walk {
	Dwarf_Die path[HC_DEEPEST_DIE];
	unsigned depth;
};
// Moves to the next DIE, which is the first child if `descend` is set. It never moves backwards,
// whatever damaged links say. False at the end.
bool hc_die_walk_next(struct hc_die_walk *walk, bool descend);

// Sets `out` to the function at `pc`, then the blocks and inlined calls there, outermost first.
void hc_binaries_scopes(struct hc_binaries *binaries, uint64_t pc, hc_dies *out);
// The name of a function or an inlined call; lasts as long as the binaries. NULL if it has none.
const char *hc_binaries_function_name(struct hc_binaries *binaries, Dwarf_Die *function);

// A real frame. Registers go by their index in the architecture's table.
struct hc_call {
	uint64_t pc;
	uint64_t code; // an address in the instruction under way: `pc`, or one less after a call
	uint64_t cfa;  // the caller's stack pointer; 0 where unknown
	uint64_t known;
	uint64_t values[HC_MAX_REGISTERS];
	// Where a callee saved each value. Below HC_MAX_REGISTERS it is no address, but the index
	// of the thread's register that still has it.
	uint64_t homes[HC_MAX_REGISTERS];
};
#define HC_NO_HOME UINT64_MAX
typedef HC_VEC(struct hc_call) hc_calls;

// Innermost first. Kept by the binaries; opens DWARF only for code that has no .eh_frame.
const hc_calls *hc_binaries_unwind(struct hc_binaries *binaries, const struct hc_thread *thread);

enum hc_piece_kind {
	HC_PIECE_UNKNOWN,
	HC_PIECE_MEMORY,
	HC_PIECE_VALUE
};

// Where some bytes of a variable are.
struct hc_piece {
	enum hc_piece_kind kind;
	uint64_t size;	// 0 for the whole
	uint64_t value; // or the address
	uint64_t home;	// of a value: as in struct hc_call, or HC_NO_HOME
};

enum {
	HC_MAX_PIECES = 32
};

struct hc_location {
	unsigned count;
	struct hc_piece pieces[HC_MAX_PIECES];
};

// What an expression may refer to. All but `core` may be left zero.
struct hc_setting {
	const struct hc_core *core;
	const struct hc_call *call;
	Dwarf_Attribute *attribute; // that the expression comes from
	uint64_t bias, frame_base, tls_base;
};

// Evaluates a DWARF location. What cannot be told becomes an unknown piece.
void hc_locate(const struct hc_setting *setting, const Dwarf_Op *ops, size_t count,
	       struct hc_location *out);
// The same for the entry's attribute of this name, as it holds at the frame's instruction. False
// where it has none there.
bool hc_locate_in_frame(const struct hc_setting *frame, Dwarf_Die *die, unsigned name,
			struct hc_location *out);

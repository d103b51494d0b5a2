// SPDX-License-Identifier: MIT
// Where each release of CPython keeps what, for heapcore and the recorder. Offsets are in bytes.
//
// An object's fields are given as in the usual build, whose header is  count | type.  The header of
// the free-threaded build is `extra` bytes longer, and moves every field by as much.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The same in all releases.
enum {
	HC_PY_TYPE = 8,
	HC_PY_HEADER = 16,
	HC_PY_LENGTH = 16, // of a list, tuple, str, bytes, bytearray, dict or deque

	HC_PY_TYPE_NAME = 24,
	HC_PY_TYPE_BASIC_SIZE = 32,
	HC_PY_TYPE_ITEM_SIZE = 40,
	HC_PY_TYPE_DEALLOC = 48,
	HC_PY_TYPE_FLAGS = 168,
	HC_PY_TYPE_WEAK_LIST = 208,
	HC_PY_TYPE_MEMBERS = 240,
	HC_PY_TYPE_BASE = 256,
	HC_PY_TYPE_DICT = 264,
	HC_PY_TYPE_DICT_OFFSET = 288,
	HC_PY_TYPE_SIZE = 400, // at least

	HC_PY_DICT_KEYS = 32,
	HC_PY_DICT_VALUES = 40,
	HC_PY_LIST_ITEMS = 24,
	HC_PY_SET_USED = 24,
	HC_PY_SET_MASK = 32,
	HC_PY_SET_TABLE = 40,
	HC_PY_SET_SMALL_TABLE = 64,
	HC_PY_STR_STATE = 32,
	HC_PY_BYTES_DATA = 32,
	HC_PY_BYTEARRAY_BUFFER = 32,
	HC_PY_BYTEARRAY_START = 40,
	HC_PY_WEAKREF_CALLBACK = 24,
	HC_PY_MODULE_DICT = 16,

	// A deque's block is  left link | 64 items | right link.
	HC_PY_DEQUE_LEFT = 24,
	HC_PY_DEQUE_RIGHT = 32,
	HC_PY_DEQUE_LEFT_INDEX = 40,
	HC_PY_DEQUE_RIGHT_INDEX = 48,
	HC_PY_DEQUE_SPARE_COUNT = 72, // from 3.11, as are the spare blocks
	HC_PY_DEQUE_SPARES = 80,
	HC_PY_DEQUE_MOST_SPARES = 16,
	HC_PY_DEQUE_BLOCK_ITEMS = 64,
	HC_PY_DEQUE_RIGHT_LINK = 8 + 8 * HC_PY_DEQUE_BLOCK_ITEMS,

	HC_PY_OWNED_BY_INTERPRETER = 3, // or more, from 3.12: a frame that only marks a call from C

	HC_PY_THREAD_NEXT = 8,
	HC_PY_THREAD_INTERPRETER = 16,
	HC_PY_MOST_DEAD = 80,
	HC_PY_COLLECTOR_SIZE = 104, // three generations and the permanent one
};

// Bits of a str's state, from `str_kind_bit` on.
enum {
	HC_PY_STR_WIDTH = 7,
	HC_PY_STR_COMPACT = 8,
	HC_PY_STR_ASCII = 16
};

// Bits of a type's flags.
enum {
	HC_PY_INLINE_VALUES = 1 << 2,	  // from 3.13
	HC_PY_MANAGED_WEAK_LIST = 1 << 3, // from 3.12
	HC_PY_MANAGED_DICT = 1 << 4,	  // from 3.11
	HC_PY_HEAP_TYPE = 1 << 9,
	HC_PY_READY = 1 << 12,
	HC_PY_COLLECTED = 1 << 14,
	HC_PY_INT_BIT = 24, // then list, tuple, bytes, str, dict, exception and type
	HC_PY_TYPE_BIT = 31,
};

struct hc_python_layout {
	uint8_t minor, extra;
	uint16_t heap_type_size; // the basic size of `type`, which tells most releases apart
	uint16_t heap_type_name; // then slots, the qualified name and the instances' shared keys
	uint8_t tuple_items, ascii_text, compact_text, function_code, function_closure;
	uint8_t str_kind_bit;

	uint16_t first_interpreter; // in _PyRuntime
	struct {
		uint16_t next, threads, modules, builtins;
		uint16_t collector; // in _PyRuntime for 3.8
		uint32_t size;
	} interpreter;
	struct {
		// In 3.11 and 3.12 `frame` leads to a record on the C stack, and that to the frame.
		uint16_t frame, handle, chunk;
	} thread;
	// Up to 3.10 a frame is an object. Later it lies in a thread's chunk, or in a generator.
	struct {
		uint16_t caller, code, position, top, locals, owner, in_generator, in_object;
	} frame;
	struct {
		uint8_t names, first_line, stack_size, lines, file, name, bytecode;
	} code;
	// From 3.10 to 3.13 an interpreter keeps dead lists, dicts and keys in arrays.
	struct {
		uint32_t items, count;
	} dead[3];
};

// Ends with a row whose `minor` is 0.
extern const struct hc_python_layout hc_python_layouts[];

// How many lines below its first a code object is at this byte of its bytecode.
int64_t hc_python_lines_down(const struct hc_python_layout *layout, const uint8_t *table,
			     size_t size, uint64_t offset);

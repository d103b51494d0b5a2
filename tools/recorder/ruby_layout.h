// SPDX-License-Identifier: MIT
// Where each release of Ruby keeps what heapcore and the recorder read. Offsets are bytes.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The same in all releases.
enum {
	HC_RUBY_BODY_PATH = 64, // a String, or an Array that starts with one
	HC_RUBY_BODY_LABEL = 80,

	// In the flags of a frame.
	HC_RUBY_FRAME_KIND = 0x7fff0001,
	HC_RUBY_FRAME_OF_C_METHOD = 0x55550001,
	HC_RUBY_FRAME_OF_C_BLOCK = 0x66660001,
	HC_RUBY_FRAME_OF_NOTHING = 0x79990001, // lies at the base of a stack, and under a `require`
};

// A page's first word points at its descriptor, which is a block of malloc's:
//
//   page:        descriptor | slot | slot | ... | slot
//   descriptor:  [slot size] slot count ... flags ... first slot | free list | links ... marks
struct hc_ruby_page_format {
	uint32_t size;	   // and alignment
	bool has_one_size; // 40 bytes, which the descriptor does not state
	bool has_pool;	   // of empty pages, which have no slots
	uint16_t first_slot, marks;
};

struct hc_ruby_layout {
	unsigned release; // 31 for 3.1
	const struct hc_ruby_page_format *page;
	uint16_t page_flags;
	uint64_t nil, undefined;
	uint64_t singleton_flag, shared_flag;
	// Up to 3.1 all but `super` lie in a block that the class's word 24 points at.
	struct {
		uint16_t super, variables, methods, constants, subclasses, attached, name, end;
	} class;
	struct {
		uint16_t size, parent, count, kind, too_complex_kind;
	} shape;
	struct {
		uint16_t vm, context, handle, native_thread;
	} thread;
	// An execution context: a thread's or a fiber's stack of frames.
	struct {
		uint16_t fiber, thread, locals, frame_size;
	} context;
	// The body of an instruction sequence.
	struct {
		uint16_t lines, line_size, local_names, local_count, catch_table, caches;
	} iseq;
};

// Newest first.
extern const struct hc_ruby_layout hc_ruby_layouts[];
extern const size_t hc_ruby_layout_count;

// Gives the 8 bytes at an address, or 0.
typedef uint64_t hc_ruby_peek(void *context, uint64_t address);
// The line of a frame's pc in the body of its instruction sequence; 0 where it is unknown.
unsigned hc_ruby_line_at(const struct hc_ruby_layout *layout, uint64_t body, uint64_t pc,
			 hc_ruby_peek *peek, void *context);

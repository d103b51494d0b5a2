// SPDX-License-Identifier: MIT
// The tables that the recorder leaves in a process, as heapcore reads them from a core.
// Every field has the same width and place on every architecture; links are addresses.
//
//   header -> directory[address >> 33] -> leaf[address >> 18 & 0x7fff] -> table of live blocks
//          -> recent blocks, which overrule the tables
//          -> newest stack -> ... -> stack 1
//                (a script's stack -> places -> texts)
//          -> the history of frees
//          -> newest module -> ... -> module 1
//
// A core may be taken between any two instructions, so whatever is linked in is complete first.
// A change to anything here needs a new version, and the reader must keep the old ones.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HCR_MAGIC "heapcore-record"
#define HCR_CHUNK_MARK 0xfeed5eedc0dec0deULL

enum {
	HCR_VERSION = 3,
	HCR_HEADER_ALIGN = 64,
	HCR_MOST_CHUNKS = 256,
	HCR_MOST_MOMENTS = 256,
	HCR_MOST_FRAMES = 128,
	HCR_NAME_SIZE = 224,
	HCR_BUILD_ID_SIZE = 32,
	HCR_LONGEST_TEXT = 2048,

	HCR_ADDRESS_BITS = 48,
	HCR_REGION_BITS = 18,
	HCR_LEVEL_BITS = 15, // the directory and each leaf have this many bits of index
	HCR_RECENT_SLOTS = 512,
	HCR_FREED_BITS = 12, // of an index into the history of frees
	HCR_BUCKET_SLOTS = 5,
	HCR_TABLE_CLASSES = 27,
	HCR_STACK_BITS = 24,
	HCR_SIZE_BITS = 24,

	HCR_ONE_BLOCK = 256,   // counts are in this unit, since a sample stands for a fraction more
	HCR_SAMPLE_EXTRA = 16, // added to a size for sampling, so that empty blocks have a chance
};

// A mapping of the recorder's. It begins with two words: HCR_CHUNK_MARK ^ start, and its size.
struct hcr_chunk {
	uint64_t start, size;
};

// What every version begins with, so that any reader can set the recorder's memory aside.
// It lies early in the library's data.
struct hcr_preamble {
	char magic[16];
	uint64_t self; // its own address; 0 until the recorder has started
	uint64_t version;
	uint64_t data_end; // of the library's variables
	uint64_t chunk_count;
	struct hcr_chunk chunks[HCR_MOST_CHUNKS];
};

// Times are microseconds since the recorder started.
struct hcr_moment {
	uint64_t time;
	uint64_t recorded; // blocks up to then
};

enum hcr_language {
	HCR_PYTHON,
	HCR_RUBY,
	HCR_LANGUAGES
};

// All zeros until a stack has passed through one.
struct hcr_interpreter {
	uint32_t module;
	uint8_t major, minor; // of its release; 0 where it does not say
	uint8_t is_known;     // the recorder has its layout
	uint8_t has_run;      // some block has got its frames
	uint64_t unread; // blocks that a script made without its lock, and that lack its frames
};

struct hcr_header {
	struct hcr_preamble preamble;
	uint64_t sample_interval; // bytes; 0 where every block is recorded
	uint64_t recent, directory, newest_stack, newest_module;
	uint64_t missed; // calls that could not be recorded
	struct hcr_moment latest;
	uint64_t moment_count;
	struct hcr_moment moments[HCR_MOST_MOMENTS]; // spread evenly over the recorded blocks
	// Version 1 ends here, and is otherwise the same.
	uint64_t stack_memory; // the most bytes that stacks may take
	uint64_t shortened;    // blocks recorded with only their innermost frames, for lack of that
	uint64_t dropped;      // blocks not recorded at all, for lack of that
	uint64_t can_be_bypassed; // 1 where the C library's own symbols do not lead to the recorder
	// Version 2 ends here.
	struct hcr_interpreter interpreters[HCR_LANGUAGES];
	uint64_t is_attached; // 1 where it started in a running process, so older blocks have no
			      // entry
	uint64_t frees; // the history of frees; 0 where none is kept
};

// What a stack's innermost frame called.
enum hcr_function {
	HCR_UNKNOWN_FUNCTION,
	HCR_MALLOC,
	HCR_CALLOC,
	HCR_REALLOC,
	HCR_MEMALIGN,
	HCR_ALIGNED_ALLOC,
	HCR_POSIX_MEMALIGN,
	HCR_VALLOC,
	HCR_PVALLOC,
};

// The top 16 bits of a frame are the id of a module, 0 for none, or from version 3 one of these.
// A stack has frames of one of the three kinds only.
enum {
	HCR_LAST_MODULE = 0xfffd,
	// The id of an older stack. There are two such frames: the native part, and the script's.
	HCR_TAG_PART = 0xfffe,
	// The address of an hcr_place. Blocks have such a stack only as a part.
	HCR_TAG_PLACE = 0xffff,
};

// Threads may each have a copy of the same stack.
struct hcr_stack {
	uint64_t previous;
	uint32_t id; // one more than that of the previous
	uint16_t depth;
	uint8_t function; // an hcr_function; always 0 in format 1
	uint8_t writers_flags;
	uint64_t first_time;
	uint64_t count, bytes; // of all that it ever allocated; estimates under sampling
	uint64_t writers_own[3];
	uint64_t frames[]; // innermost first: return addresses, unless their tag says otherwise
};

struct hcr_module {
	uint64_t previous;
	uint32_t id;
	uint32_t is_unloaded;
	uint64_t start, end;
	char name[HCR_NAME_SIZE]; // terminated; the end of the path if that is longer
	// Versions 1 and 2 end here.
	uint64_t bias;
	uint64_t build_id_size; // 0 where it has none
	uint8_t build_id[HCR_BUILD_ID_SIZE];
};

// A line of a script. Its names are copies, since the interpreter may free its own.
struct hcr_place {
	uint64_t writers_own[2];
	uint64_t file, function; // each an hcr_text
	uint32_t line;		 // 0 where unknown
	uint32_t language;
};

struct hcr_text {
	uint64_t writers_own[2];
	uint64_t size; // at most HCR_LONGEST_TEXT
	char bytes[];
};

// A block that was allocated or freed a moment ago. Its table may not know yet.
struct hcr_recent {
	uint64_t inverted_address; // 0 where the slot is empty
	uint64_t entry;		   // 0 where the block was freed
	uint32_t stamp;
	uint32_t writers_own[3];
};

// The last block that was freed among those whose addresses have one hcr_freed_index().
struct hcr_freed {
	uint64_t inverted_address; // 0 where the place is empty
	uint64_t entry;		   // that it had; 0 where that is still in its table, or unknown
	uint64_t caller;	   // where free() returned to, under the key of the address
	uint32_t stack;		   // the id of that call's, or 0
	uint32_t is_reused;	   // the address has been handed out again
};

static inline uint32_t hcr_freed_index(uint64_t address)
{
	return (uint32_t)(address >> 4) * 0x9e3779b1U >> (32 - HCR_FREED_BITS);
}

// A table holds the live blocks that start in one region, in no order, in an array of these.
struct hcr_bucket {
	uint64_t entries[HCR_BUCKET_SLOTS]; // 0 where empty
	uint32_t stamps[HCR_BUCKET_SLOTS];
	uint32_t writers_own;
};

// A leaf's link to a table, from the top: 16 bits for the number of blocks, and the address with
// the table's class in its low 6 bits. 0 for none.
static inline uint64_t hcr_link_address(uint64_t link)
{
	return link & ((1ULL << HCR_ADDRESS_BITS) - sizeof(struct hcr_bucket));
}

static inline unsigned hcr_link_class(uint64_t link)
{
	return link % sizeof(struct hcr_bucket);
}

// 1, 2, 3, 4, 6, 8, 12...
static inline uint32_t hcr_class_buckets(unsigned size_class)
{
	return (2 + (size_class + 1) % 2) << (size_class + 1) / 2 >> 1;
}

// An entry, from the top: a set bit, bits 17 to 3 of the inverted address, the id of the stack,
// and the low bits of the requested size. The set bit keeps it from ever being a pointer.
static inline uint64_t hcr_key(uint64_t inverted_address)
{
	return 0x8000 | (inverted_address >> 3 & 0x7fff);
}

static inline uint64_t hcr_entry(uint64_t key, uint64_t stack, uint64_t size)
{
	return key << 48 | stack << HCR_SIZE_BITS | (size & ((1U << HCR_SIZE_BITS) - 1));
}

static inline uint64_t hcr_entry_key(uint64_t entry)
{
	return entry >> 48;
}

static inline uint64_t hcr_entry_offset(uint64_t entry)
{
	return (~hcr_entry_key(entry) & 0x7fff) << 3;
}

static inline uint32_t hcr_entry_stack(uint64_t entry)
{
	return entry >> HCR_SIZE_BITS & ((1U << HCR_STACK_BITS) - 1);
}

static inline uint32_t hcr_entry_size(uint64_t entry)
{
	return entry & ((1U << HCR_SIZE_BITS) - 1);
}

// A stamp is a time, inverted: 5 bits say by how much the other 27 are shifted.
static inline uint32_t hcr_stamp(uint64_t time)
{
	unsigned shift = time >> 27 ? 37 - __builtin_clzll(time) : 0;

	return ~(uint32_t)(shift << 27 | time >> shift);
}

static inline uint64_t hcr_stamp_time(uint32_t stamp)
{
	return (uint64_t)(~stamp & ((1U << 27) - 1)) << (~stamp >> 27);
}

// Under sampling, requests below this size are recorded by chance, and all others for certain.
static inline uint64_t hcr_sample_limit(uint64_t interval)
{
	return interval / 2 > HCR_SAMPLE_EXTRA ? interval / 2 - HCR_SAMPLE_EXTRA : 0;
}

// How many blocks a recorded one stands for, in units of HCR_ONE_BLOCK.
static inline uint64_t hcr_weight(uint64_t interval, uint64_t size)
{
	if (size >= hcr_sample_limit(interval))
		return HCR_ONE_BLOCK;
	return interval * HCR_ONE_BLOCK / (size + HCR_SAMPLE_EXTRA);
}

static inline uint64_t hcr_weighted(uint64_t weight, uint64_t bytes)
{
	return weight * bytes / HCR_ONE_BLOCK;
}

// The recorder's history of recent frees.
#pragma once

#include <heapcore/record/record.h>

#define HC_NO_STACK UINT32_MAX

// Stacks are indexes into the tables', or HC_NO_STACK.
struct hc_record_free {
	uint32_t allocated_by, freed_by;
	uint64_t caller; // the return address of the call that freed it
	bool is_reused;	 // the address has been handed out again since
};

// False under sampling, for a recorder that was attached, and for formats before 3.
bool hc_record_has_frees(const struct hc_record *record);
// The last time that a block at the address was freed. False where the history has forgotten it.
bool hc_record_find_free(const struct hc_record *record, const struct hc_record_tables *tables,
			 uint64_t address, struct hc_record_free *out);

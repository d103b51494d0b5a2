// The steps that open a core, in order.
#pragma once

#include <heapcore/core/core.h>

typedef HC_VEC(struct hc_bytes) hc_note_blocks;

// Replaces `*fd` by a plain, seekable file where it is packed or a stream.
struct hc_error *hc_core_unpack(int *fd, struct hc_caveats *caveats);
struct hc_error *hc_core_map_file(struct hc_core *core);
struct hc_error *hc_core_read_headers(struct hc_core *core, hc_note_blocks *notes,
				      struct hc_caveats *caveats);
void hc_core_find_holes(struct hc_core *core);
void hc_core_read_notes(struct hc_core *core, const hc_note_blocks *notes,
			struct hc_caveats *caveats);
void hc_core_find_modules(struct hc_core *core);

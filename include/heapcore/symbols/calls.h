// What naming a recorded call stack takes beyond binaries.h.
#pragma once

#include <heapcore/symbols/binaries.h>

// The function of another module that the call before this return address went to, as the caller
// named it. It may have left no frame, if it ended in a tail call. NULL for any other call.
const char *hc_binaries_import_called(struct hc_binaries *binaries, uint64_t return_address,
				      const struct hc_module **home);

// Binaries that know only a library which the process has unloaded, at the place that it had.
// Its file is looked for as any other's, and must have its build-id; NULL where it has none.
// They last as long as `binaries` does.
struct hc_binaries *hc_binaries_of_unloaded(struct hc_binaries *binaries,
					    const struct hc_module *module);

// Which part of each stack is alive.
#pragma once

#include "process/control_blocks.h"

#include <heapcore/process/process.h>

// Fills the process's stacks and dead ranges.
void hc_stacks_find(struct hc_process *process, const hc_control_blocks *blocks,
		    struct hc_caveats *caveats);

// The variables of each frame. An optimized one may be in pieces: in registers, in the slots where
// callees saved those, or gone. Several may share a slot, as an argument does with its source.
#pragma once

#include "naming/variables.h"

void hc_variables_add_frames(struct hc_variables *variables, const struct hc_thread *thread);

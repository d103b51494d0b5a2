// Tells from a block's own bytes whether it is an object, live or dead.
#pragma once

#include "runtime/python/state.h"

// Sets the block's type, or its role if it is dead. Threads may call it at once.
void hc_python_identify(struct hc_python *python, const struct hc_allocation *block);
// Once the buffers are known: corrects which blocks are dead, by what the threads are doing.
void hc_python_settle_the_dead(struct hc_python *python);

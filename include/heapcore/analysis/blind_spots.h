// Places where a core cannot show pointers, and what that means for the verdict on leaks.
#pragma once

#include <heapcore/analysis/analysis.h>

// For answers that show leaks: notes where the binaries suggest that the kernel holds pointers.
void hc_note_kernel_pointers(struct hc_analysis *analysis);

// A sentence on memory that the program uses and the core lacks, and that could hold pointers to
// all that seems lost. NULL where there is none, and where nothing seems lost.
const char *hc_analysis_false_leak_risk(struct hc_analysis *analysis);

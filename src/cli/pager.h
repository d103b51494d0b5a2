// Sends an answer that would not fit the terminal through $PAGER.
#pragma once

#include <heapcore/output/out.h>

// Around each command. Does nothing unless the output is a terminal.
void hc_pager_begin(struct hc_out *out);
void hc_pager_end(struct hc_out *out);

// 0 where the file is no terminal.
unsigned hc_terminal_columns(FILE *file);

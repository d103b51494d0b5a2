// The bytes of memory, as words.
#pragma once

#include <heapcore/shell/command.h>

// Rows of hexadecimal words; or the field "contents", the bytes as one hexadecimal string in which
// an absent byte is "??".
void hc_write_contents(struct hc_session *session, struct hc_range range, bool with_ascii);

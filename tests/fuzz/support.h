// What the fuzz targets share.
#pragma once

#include <heapcore/shell/command.h>

// libFuzzer's interface.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

// An open file in memory with these contents.
int fuzz_file(const uint8_t *data, size_t size);
// A session without a core that reads no binaries. It aborts if an answer holds a control code.
struct hc_session fuzz_session(bool json);

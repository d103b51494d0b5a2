// Whether a thread waits in the kernel, for the table of architectures. See there for the meanings.
#pragma once

#include <heapcore/core/arch.h>

enum hc_activity hc_x86_64_activity(const struct hc_mem *mem, const uint64_t *registers);
enum hc_activity hc_i386_activity(const struct hc_mem *mem, const uint64_t *registers);
enum hc_activity hc_aarch64_activity(const struct hc_mem *mem, const uint64_t *registers);

bool hc_x86_64_was_working(const struct hc_mem *mem, uint64_t sp_at);
bool hc_i386_was_working(const struct hc_mem *mem, uint64_t sp_at);
bool hc_aarch64_was_working(const struct hc_mem *mem, uint64_t sp_at);

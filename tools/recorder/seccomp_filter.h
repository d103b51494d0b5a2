// SPDX-License-Identifier: MIT
// heapcore uses this too, before it loads the recorder into a running process.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>

// Runs a filter as the kernel would. False also where the result is not certain.
__attribute__((visibility("hidden"))) bool hcr_seccomp_allows(const struct sock_filter *code,
							      const struct seccomp_data *call);

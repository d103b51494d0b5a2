// SPDX-License-Identifier: MIT
// The variables that every part uses.
#include "recorder.h"

_Alignas(HCR_HEADER_ALIGN) struct hcr_header hcr_header = {
	.preamble = {.magic = HCR_MAGIC, .version = HCR_VERSION}};
__thread struct hcr_thread hcr_thread __attribute__((tls_model("initial-exec")));
const char *hcr_is_alone = &(const char){false};

// The input is a packed core: zstd, lz4, xz, gzip, or a crash report of apport's.
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct hc_caveats caveats = {0};
	HC_AUTO(hc_core) *core = NULL;

	setenv("HEAPCORE_UNPACK_LIMIT", "4M", false);
	hc_error_destroy(hc_core_open_fd(fuzz_file(data, size), "input", &caveats, &core));
	hc_caveats_deinit(&caveats);
	return 0;
}

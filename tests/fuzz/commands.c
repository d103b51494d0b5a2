// The input is a script, which runs against the core that HEAPCORE_FUZZ_CORE names.
#include "support.h"

#include <sys/resource.h>

// A script may name any path, so no file can be opened while one runs.
static void allow_files(bool allowed)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		abort();
	limit.rlim_cur = allowed ? limit.rlim_max : 0;
	if (setrlimit(RLIMIT_NOFILE, &limit))
		abort();
}

// A sanitizer calls this as its report begins; it needs files to name the frames.
void __sanitizer_on_print(const char *text);
void __sanitizer_on_print(const char *text)
{
	(void)text;
	allow_files(true);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct hc_analysis *analysis;
	struct hc_session session = fuzz_session(size % 2);
	const char *core = getenv("HEAPCORE_FUZZ_CORE");

	if (!analysis && (!core || hc_analysis_open(core, &session.settings->binaries, &analysis)))
		abort();
	FILE *script = fmemopen((void *)data, size, "r");
	if (!script)
		return 0;
	session.analysis = analysis;
	allow_files(false);
	hc_session_run_script(&session, script, "input");
	allow_files(true);
	fclose(script);
	session.analysis = NULL;
	hc_session_deinit(&session);
	return 0;
}

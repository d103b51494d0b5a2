#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

// The number after `prefix` on the first line that starts with it, or UINT64_MAX.
static uint64_t number_in_file(const char *path, const char *prefix)
{
	FILE *file = fopen(path, "re");
	uint64_t number = UINT64_MAX;
	char line[256], *end;

	while (file && fgets(line, sizeof(line), file)) {
		if (!hc_starts_with(line, prefix))
			continue;
		uint64_t value = strtoull(line + strlen(prefix), &end, 10);
		if (end != line + strlen(prefix))
			number = value;
		break;
	}
	if (file)
		fclose(file);
	return number;
}

// The lowest limit on the way from a cgroup up to the root.
static uint64_t cgroup_limit(const char *mount, char *group, const char *file)
{
	uint64_t limit = UINT64_MAX;

	for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
		*end = '\0';
		HC_FREE char *path = hc_format("%s%s/%s", mount, group, file);
		uint64_t own = number_in_file(path, "");
		limit = HC_MIN(limit, own);
	}
	return limit;
}

uint64_t hc_memory_available(void)
{
	uint64_t kibibytes = number_in_file("/proc/meminfo", "MemAvailable:");
	uint64_t available = kibibytes == UINT64_MAX ? UINT64_MAX : kibibytes << 10;
	FILE *groups = fopen("/proc/self/cgroup", "re");
	char line[4096];

	while (groups && fgets(line, sizeof(line), groups)) {
		uint64_t limit = UINT64_MAX;
		char *version1 = strstr(line, ":memory:");
		line[strcspn(line, "\n")] = '\0';
		if (version1)
			limit = cgroup_limit("/sys/fs/cgroup/memory", version1 + strlen(":memory:"),
					     "memory.limit_in_bytes");
		else if (hc_starts_with(line, "0::"))
			limit = cgroup_limit("/sys/fs/cgroup", line + strlen("0::"), "memory.max");
		available = HC_MIN(available, limit);
	}
	if (groups)
		fclose(groups);
	return available;
}

bool hc_fits_in_memory(uint64_t bytes)
{
	enum {
		ALWAYS_FITS = 32 << 20
	};

	return bytes < ALWAYS_FITS || bytes + bytes / 8 < hc_memory_available();
}

bool hc_memory_is_short_for(uint64_t bytes)
{
	uint64_t kibibytes = number_in_file("/proc/self/status", "RssAnon:"),
		 data = number_in_file("/proc/self/status", "VmData:");
	struct rlimit limit;

	if (kibibytes == UINT64_MAX || data == UINT64_MAX)
		return false;
	// Half of what is allowed stays for the lists that grow as work goes on.
	if (!getrlimit(RLIMIT_DATA, &limit) && (data << 10) + bytes > limit.rlim_cur / 2)
		return true;
	return (kibibytes << 10) + bytes > hc_memory_available() / 2;
}

// Downloads by build-id. The client library, and with it all that can reach a network, is loaded
// only on request.
#include "symbols/module.h"

#include <heapcore/util/work.h>

#include <dlfcn.h>
#include <unistd.h>

typedef int finder(void *client, const unsigned char *id, int size, char **path);
typedef int progress_callback(void *client, long done, long total);

struct hc_debuginfod {
	void *client;
	void (*end)(void *client);
	finder *find_executable, *find_debuginfo;
};

static int stop_if_cancelled(void *client, long done, long total)
{
	(void)client, (void)done, (void)total;
	return hc_cancelled();
}

struct hc_error *hc_debuginfod_create(struct hc_debuginfod **out)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	if (!servers || !*servers)
		return hc_error_new("--debuginfod needs the servers' addresses in DEBUGINFOD_URLS");
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
	if (!library)
		return hc_error_new("--debuginfod needs libdebuginfod: %s", dlerror());

	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	void (*set_progress)(void *, progress_callback *) =
		dlsym(library, "debuginfod_set_progressfn");
	struct hc_debuginfod found = {
		.end = dlsym(library, "debuginfod_end"),
		.find_executable = dlsym(library, "debuginfod_find_executable"),
		.find_debuginfo = dlsym(library, "debuginfod_find_debuginfo"),
	};
	if (begin && set_progress && found.end && found.find_executable && found.find_debuginfo)
		found.client = begin();
	if (!found.client)
		return hc_error_new("--debuginfod: libdebuginfod would not start");
	set_progress(found.client, stop_if_cancelled);
	*out = HC_NEW(struct hc_debuginfod);
	**out = found;
	return NULL;
}

void hc_debuginfod_destroy(struct hc_debuginfod *client)
{
	if (client)
		client->end(client->client);
	free(client);
}

char *hc_debuginfod_fetch(struct hc_debuginfod *client, struct hc_bytes id, bool debug_file)
{
	char *path = NULL;

	if (!client || !id.size || id.size > HC_MAX_BUILD_ID || hc_cancelled())
		return NULL;
	finder *find = debug_file ? client->find_debuginfo : client->find_executable;
	int fd = find(client->client, id.data, (int)id.size, &path);
	if (fd < 0)
		return NULL;
	close(fd);
	return path;
}

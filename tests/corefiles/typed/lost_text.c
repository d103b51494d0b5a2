// Lost blocks whose text is not in the obvious place: behind an int, and behind a handle. The first
// handles share their text with the program, so that is not lost.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	COUNT = 100,
	SHARED = 10
};

struct session {
	int id;
	char user[60];
};

char *g_shared[SHARED];

int main(void)
{
	for (int i = 0; i < COUNT; i++) {
		struct session *session = calloc(1, sizeof(*session));
		char **handle = calloc(1, sizeof(*handle));
		session->id = i;
		snprintf(session->user, sizeof(session->user), "user-%d", i);
		if (asprintf(handle, "the text of handle number %d", i) < 0)
			return 1;
		if (i < SHARED)
			g_shared[i] = *handle;
	}
	puts("ready");
	fflush(stdout);
	return pause();
}

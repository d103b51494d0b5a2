// Two chains behind `void *`: one of a known struct, and one that has only its pointers' places.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct alias {
	long lifetime;
	char *short_name, *long_name;
	struct alias *next;
};
void *volatile g_alias, *volatile g_lookalike;

static char *make_text(void)
{
	return strdup("shop.example");
}

static char *make_object(void)
{
	void **object = calloc(3, sizeof(*object));

	*object = (void *)&g_alias;
	return (char *)object;
}

static struct alias *make_chain(char *(*make_name)(void))
{
	struct alias *first = NULL;

	for (int i = 0; i < 20; i++) {
		struct alias *alias = calloc(1, sizeof(*alias));
		*alias = (struct alias){300, make_name(), make_name(), first};
		first = alias;
	}
	return first;
}

int main(void)
{
	char byte;

	g_alias = make_chain(make_text);
	g_lookalike = make_chain(make_object);
	return write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &byte, 1) < 0;
}

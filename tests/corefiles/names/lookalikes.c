// C structs with the very layouts of std::vector, std::string and std::list.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct {
	char *begin, *end, *limit;
} span;

struct {
	char *text;
	size_t length, capacity, flags;
} buffer;

struct link {
	struct link *next, *previous;
	size_t count;
} ring;

int main(void)
{
	span.begin = span.end = malloc(64);
	span.limit = span.begin + 64;
	buffer.text = calloc(1, 64);
	buffer.capacity = 63;
	struct link *node = malloc(sizeof(*node));
	*node = (struct link){&ring, &ring, 0};
	ring = (struct link){node, node, 1};

	char byte;
	puts("ready");
	fflush(stdout);
	return read(0, &byte, 1) < 0;
}

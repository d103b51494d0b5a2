// Waits for each line of its input in the function of stdio that its argument names, and then loses
// a block.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int read_line(const char *function)
{
	static char text[2], *line;
	static size_t size;

	if (!strcmp(function, "fgets"))
		return fgets(text, sizeof(text), stdin) != NULL;
	if (!strcmp(function, "getline"))
		return getline(&line, &size, stdin) > 0;
	if (!strcmp(function, "fread"))
		return fread(text, 1, 1, stdin) == 1;
	if (!strcmp(function, "scanf"))
		return scanf("%c", text) == 1;
	return (strcmp(function, "getchar") ? getc_unlocked(stdin) : getchar()) != EOF;
}

static __attribute__((noinline)) void lose(void)
{
	char *volatile block = malloc(1000);

	(void)block;
	block = NULL;
}

int main(int argc, char **argv)
{
	while (argc == 2 && puts("ready") != EOF && !fflush(stdout) && read_line(argv[1]))
		lose();
	return 0;
}

// Loses one block and waits. It runs on any libc and with any allocator.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *volatile block;

int main(void)
{
	for (int i = 0; i < 2; i++)
		block = malloc(1000);
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}

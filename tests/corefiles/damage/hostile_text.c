// Puts control codes and broken UTF-8 wherever text gets into a core: in blocks, the process's
// name, the path of a mapped file, and glibc's last message.
#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define HOSTILE "plain text \x1b[2J\x1b]0;x\a\"\\\r\n\t\xc2\x9b\xff\xe2\x80\xae</script> more text"

static char *volatile kept;

int main(void)
{
	int fd = open("file \x1b[2J\n\xff\"", O_CREAT | O_RDWR, 0600);

	prctl(PR_SET_NAME, "\x1b[2J\n\xff\"");
	if (fd < 0 || mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		return 1;
	for (int i = 0; i < 100; i++)
		kept = strdup(i % 2 ? HOSTILE : "mostly plain text,\twith a tab\nand a new line");
	__assert_fail(HOSTILE, "hostile.c", 1, "main");
}

// Overflows a block, and then waits in the system call that its argument names.
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

char *volatile blocks[3];

int main(int argc, char **argv)
{
	int ends[2];
	char byte;

	if (argc < 2 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		return 1;
	for (int i = 0; i < 3; i++)
		blocks[i] = malloc(40);
	memset(blocks[0], 'A', 48);
	// A child says so a little later, when the call is under way.
	if (!fork()) {
		usleep(100000);
		_exit(write(STDOUT_FILENO, "ready\n", 6) != 6);
	}
	if (!strcmp(argv[1], "readv"))
		return (int)readv(ends[0], &(struct iovec){&byte, 1}, 1);
	if (!strcmp(argv[1], "recv"))
		return (int)recv(ends[0], &byte, 1, 0);
	return poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1);
}

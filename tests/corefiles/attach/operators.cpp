// For each letter that it reads: 'k' keeps blocks from new, and 'r' replaces them with others.
#include <cstdio>
#include <unistd.h>

struct Order {
	char bytes[320];
};
static Order *volatile orders[100];

__attribute__((noinline)) static void keep()
{
	for (auto &order : orders)
		order = new Order();
}

__attribute__((noinline)) static void replace()
{
	for (auto &order : orders) {
		delete order;
		order = new Order();
	}
}

int main()
{
	std::printf("ready\n");
	for (char letter; !std::fflush(stdout) && read(STDIN_FILENO, &letter, 1) == 1;) {
		letter == 'k' ? keep() : replace();
		std::printf("done\n");
	}
}

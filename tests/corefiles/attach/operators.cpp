// For each letter that it reads: 'k' keeps blocks from new, 'r' replaces them with others, and 't'
// has new throw.
#include <cstdio>
#include <new>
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

static void ask_too_much()
{
	try {
		orders[0] = static_cast<Order *>(operator new(1UL << 62));
		_exit(1);
	} catch (const std::bad_alloc &) {
	}
}

int main()
{
	std::printf("ready\n");
	for (char letter; !std::fflush(stdout) && read(STDIN_FILENO, &letter, 1) == 1;) {
		letter == 'k' ? keep() : letter == 'r' ? replace() : ask_too_much();
		std::printf("done\n");
	}
}

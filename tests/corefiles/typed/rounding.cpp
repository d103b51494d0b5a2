// Nodes of a map in blocks that once held pointers to another container's elements. Each keeps one
// such word behind its value, where malloc rounds the block up.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <unistd.h>
#include <vector>

struct Order {
	long lines[20];
};
struct Customer {
	std::vector<Order *> *orders;
};
struct Position {
	long x, y, z;
};

enum {
	COUNT = 300,
	NODE_BYTES = 64,
	BLOCK_WORDS = 9
};

Customer *g_customers[COUNT];
std::map<long, Position> g_positions;

int main()
{
	for (long i = 0; i < COUNT; i++) {
		Order *order = new Order{};
		g_customers[i] = new Customer{new std::vector<Order *>{order}};
		auto *earlier = static_cast<void *volatile *>(malloc(BLOCK_WORDS * sizeof(void *)));
		earlier[NODE_BYTES / sizeof(void *)] = order;
		free((void *)earlier);
		g_positions[i] = {i, i, i};
	}
	puts("ready");
	fflush(stdout);
	pause();
}

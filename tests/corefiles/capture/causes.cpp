// causes SESSIONS RINGS BUFFERS [WAY]: loses that many of each, says "ready", and waits for the end
// of its input. A session owns two more blocks, and a buffer has $BUFFER bytes, or 1,000. WAY adds:
//   tagged  a block that only a pointer with high tag bits holds
//   stale   a block that only the unused capacity of a vector holds
//   grow    1,000 sessions that stay reachable
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <unistd.h>
#include <vector>

namespace shop
{
struct Session {
	virtual ~Session() = default;
	std::string token = std::string("secret-token-") + std::string(30, 't');
	std::vector<int> history = std::vector<int>(50);
};

struct Ring {
	virtual ~Ring() = default;
	Ring *next = nullptr;
	char padding[40] = {};
};

std::vector<std::unique_ptr<Session>> open_sessions;
auto &spare = *new std::vector<void *>; // outlives the static destructors
volatile uintptr_t disguised;
void *volatile sink;

__attribute__((noinline)) void drop_session()
{
	sink = new Session;
}

__attribute__((noinline)) void drop_ring()
{
	auto *first = new Ring;

	first->next = new Ring;
	first->next->next = first;
	sink = first;
}

__attribute__((noinline)) void drop_buffer()
{
	const char *size = getenv("BUFFER");

	sink = strcpy(static_cast<char *>(calloc(1, size ? atoi(size) : 1000)),
		      "secret <&> \"text\" in a buffer");
}

__attribute__((noinline)) void add(const std::string &way)
{
	if (way == "tagged")
		disguised = reinterpret_cast<uintptr_t>(calloc(1, 300)) | uintptr_t{0xabcd} << 48;
	if (way == "stale") {
		spare.reserve(4);
		spare.push_back(nullptr);
		spare.push_back(calloc(1, 300));
		spare.pop_back();
	}
	for (int i = 0; way == "grow" && i < 1000; i++)
		open_sessions.push_back(std::make_unique<Session>());
}

__attribute__((noinline)) void wipe_stack()
{
	volatile char area[8192];

	for (auto &byte : area)
		byte = 0;
}
} // namespace shop

int main(int count, char **arguments)
{
	void (*const drops[])() = {shop::drop_session, shop::drop_ring, shop::drop_buffer};

	for (int kind = 0; kind < 3 && kind + 1 < count; kind++)
		for (int left = atoi(arguments[kind + 1]); left > 0; left--)
			drops[kind]();
	shop::add(count > 4 ? arguments[4] : "");
	shop::sink = nullptr;
	shop::wipe_stack();
	dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	while (getchar() != EOF)
		continue;
}

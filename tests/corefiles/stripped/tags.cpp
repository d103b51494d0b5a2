// Blocks that only an address in the program tells apart, and lookalikes that must get no name.
#include "recorder/ready.h"

#include <coroutine>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>

void *g_kept[8192];
static size_t kept_count;
std::string g_text(100, 'x');

template <class T> static T *keep(T *block)
{
	g_kept[kept_count++] = block;
	return block;
}

struct Statement {
	virtual ~Statement() = default;
	char text[900];
};
struct Item {
	virtual ~Item() = default;
	long value[5];
};
struct Lexer {
	virtual ~Lexer() = default;
};
struct Field {
	virtual ~Field() = default;
};

enum {
	HEADER = 24
};

static char *with_header(size_t size)
{
	auto *header = static_cast<size_t *>(calloc(1, HEADER + size));
	header[1] = size | 2;
	return keep(reinterpret_cast<char *>(header) + HEADER);
}

static void make_classes()
{
	for (int i = 0; i < 300; i++)
		new (with_header(sizeof(Statement))) Statement;
	for (int i = 0; i < 10; i++) {
		char *slab = keep(static_cast<char *>(calloc(50, sizeof(Item))));
		for (int j = 0; j < 50; j++)
			new (slab + j * sizeof(Item)) Item;
		char *pool = with_header(8192 - 2 * HEADER);
		new (pool) Lexer;
		new (pool + 512) Item;
		new (pool + 1024) Field;
	}
	// Its header is that of an empty string of the old ABI.
	memset(with_header(1 << 20) + 64, 'D', (1 << 20) - 64);
}

struct Operations {
	void (*close)(void *);
};
extern "C" void on_timeout(void *block)
{
	free(block);
}
extern const Operations socket_operations = {on_timeout};

struct Context {
	long kind;
	const char *name;
	void *last;
	char room[1000];
};

static void make_members()
{
	static const char *const words[] = {"alpha", "beta", "gamma", "delta",	"epsilon", "zeta",
					    "theta", "iota", "kappa", "lambda", "sigma",   "omega"};
	static char written[] = "a secret of the process";
	auto make = [](size_t words, size_t index, const void *value) {
		keep(static_cast<const void **>(calloc(words, sizeof(void *))))[index] = value;
	};

	for (int i = 0; i < 120; i++) {
		make(15, 2, &socket_operations);
		make(23, 3, reinterpret_cast<void *>(on_timeout));
		make(31, 1, words[i % 12]);
		make(39, 1, written);
	}
	for (int i = 0; i < 50; i++) {
		auto *context = keep(new Context{1, i < 30 ? "query plans" : "sessions", {}, {}});
		auto *further = static_cast<void **>(calloc(1, 3000));
		further[0] = context;
		further[1] = context->room;
		context->last = further;
	}
}

struct Buffer {
	char *bytes;
	size_t length, capacity, flags[4];
};

static void make_buffers()
{
	const size_t size = 40000;
	static const char16_t wide[] = u"Grüße from a wide string";

	for (int i = 0; i < 20; i++) {
		auto *bytes = static_cast<char *>(calloc(1, size + 1));
		memset(bytes, 'u', size + (i == 7)); // as if left over from earlier use
		keep(new Buffer{bytes, size, size, {}});
		memcpy(keep(calloc(1, 600)), wide, sizeof(wide));
		auto *numbers = keep(static_cast<char16_t *>(calloc(1, 700)));
		for (int j = 0; j < 26; j++)
			numbers[j] = 'a' + j;
	}
}

struct Task {
	struct promise_type {
		Task get_return_object()
		{
			return {};
		}
		std::suspend_never initial_suspend()
		{
			return {};
		}
		std::suspend_never final_suspend() noexcept
		{
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
		}
	};
};

// Keeps the frame, or the compiler may leave it out.
struct Forever : std::suspend_always {
	void await_suspend(std::coroutine_handle<> frame)
	{
		keep(frame.address());
	}
};

long g_total;
Task fetch_page(int number)
{
	co_await Forever{};
	g_total += number;
}
Task send_mail(int number)
{
	co_await Forever{};
	g_total -= number;
}

int main()
{
	make_classes();
	make_members();
	make_buffers();
	for (int i = 0; i < 100; i++)
		fetch_page(i);
	for (int i = 0; i < 3; i++)
		send_mail(i);
	ready();
}

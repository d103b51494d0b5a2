// Objects, owners and stale words, in a graph whose every edge is known.
// Prints "NAME ADDRESS" for the blocks that tests ask about.
#include <pthread.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace zoo
{

struct Animal {
	virtual ~Animal() = default;
};
struct Swimmer {
	virtual ~Swimmer() = default;
	long depth = 3;
};
struct Bird : Animal {
};
struct Duck : Bird, Swimmer {
};
struct alignas(16) Whale : virtual Animal {
};
struct Ghost : Animal {
};
struct Keeper {
	virtual ~Keeper() = default;
	void *notes = nullptr;
	void *spare = nullptr;
};
template <class A, class B> struct Cage : Animal {
};

} // namespace zoo

// Blue -> Orange -> Green -> Green -> Red, and Orange -> a plain block -> a string.
struct Colour {
	virtual ~Colour() = default;
	void *first = nullptr, *second = nullptr;
};
struct Red : Colour {
};
struct Orange : Colour {
};
struct Green : Colour {
};
struct Blue : Colour {
};
struct Lost : Colour {
};

struct Heir {
	virtual ~Heir() = default;
	long unused[2] = {};
};

struct Link {
	long value;
	Link *next;
	long more;
};

std::vector<std::shared_ptr<zoo::Animal>> g_animals;
std::weak_ptr<zoo::Ghost> g_ghost;
std::vector<zoo::Keeper *> g_keepers;
std::vector<void *> g_buffers, g_popped;
std::vector<std::vector<long>> g_rows;
std::list<Red *> g_reds;
std::map<int, int> g_tree;
void *g_single, *g_table[100];
zoo::Animal *g_cage;
Colour *g_blue, *g_reuser;
Link *g_links;
Heir *g_heirs[2];
FILE *g_file;
thread_local void *t_block;

template <class T> static T *tell(const char *name, T *block)
{
	printf("%s %zx\n", name, reinterpret_cast<size_t>(block));
	return block;
}

static void *filled(size_t size, int byte)
{
	return memset(calloc(1, size), byte, size - 1);
}

static void plant_objects()
{
	g_animals.reserve(16);
	for (int i = 0; i < 5; i++)
		g_animals.push_back(std::make_shared<zoo::Duck>());
	for (int i = 0; i < 2; i++)
		g_animals.emplace_back(new zoo::Duck);
	for (int i = 0; i < 3; i++)
		g_animals.push_back(std::make_shared<zoo::Whale>());
	g_animals.emplace_back(new zoo::Bird);
	g_ghost = std::make_shared<zoo::Ghost>();
	g_cage = new zoo::Cage<std::string, unsigned long>;
}

static void plant_owners()
{
	g_keepers.reserve(40);
	g_buffers.reserve(30);
	for (int i = 0; i < 40; i++) {
		g_keepers.push_back(new zoo::Keeper);
		g_keepers.back()->notes = filled(200, 1);
	}
	for (int i = 0; i < 30; i++)
		g_buffers.push_back(filled(300, 2));
	for (void *&entry : g_table)
		entry = filled(400, 3);
	g_single = filled(500, 4);
	g_file = tell("file", fopen("/dev/zero", "r"));
	fgetc(g_file);
}

static void plant_graph()
{
	g_blue = tell("blue", new Blue);
	Colour *orange = tell("orange", new Orange);
	Colour *green = tell("green", new Green), *far = tell("far_green", new Green);
	void **plain = tell("plain", static_cast<void **>(calloc(3, sizeof(void *))));
	g_blue->first = orange;
	orange->first = green;
	orange->second = plain;
	green->first = &far->first;
	far->first = tell("red", new Red);
	plain[1] = tell("note", strdup("a note that only the plain block holds"));

	for (const char *name : {"link3", "link2", "link1"})
		g_links = tell(name, new Link{1, g_links, 1});
	for (const char *name : {"listed1", "listed2"})
		g_reds.push_back(tell(name, new Red));
	for (int i = 0; i < 3; i++)
		g_tree[i] = i;
}

static void plant_lost()
{
	Colour *lost = tell("lost", new Lost);
	lost->first = tell("lost_child", new Lost);
	lost->second = g_blue;
	tell("text", filled(1000, 'T'));
	tell("zeros", calloc(1, 1100));
	void **pointers = tell("pointers", static_cast<void **>(calloc(150, sizeof(void *))));
	for (int i = 0; i < 150; i += 3)
		pointers[i] = g_keepers[i % 40];
}

static void plant_stale()
{
	g_popped.reserve(4);
	g_popped.push_back(tell("popped", filled(600, 5)));
	g_popped.pop_back();
	tell("popped_from", g_popped.data());

	// The row's header stays behind in idle capacity, and an object takes over its block.
	g_rows.reserve(2);
	g_rows.emplace_back(sizeof(Red) / sizeof(long));
	g_rows.pop_back();
	g_reuser = tell("reuser", new Red);

	void *freed = tell("freed", malloc(900));
	g_reuser->first = static_cast<char *>(freed) + 64;
	free(freed);
}

static void *plant(void *)
{
	plant_objects();
	plant_owners();
	plant_graph();
	plant_lost();
	plant_stale();
	return nullptr;
}

int main()
{
	// A thread that has exited leaves no stale words on a live stack.
	pthread_t thread;
	pthread_create(&thread, nullptr, plant, nullptr);
	pthread_join(thread, nullptr);

	void *volatile on_stack = tell("on_stack", calloc(1, 700));
	*static_cast<void **>(on_stack) = tell("behind_stack", calloc(1, 710));
	t_block = tell("in_tls", calloc(1, 720));

	// A destroyed vector and string leave their headers in this frame, and objects take the
	// blocks.
	alignas(16) char room[2][32];
	using Numbers = std::vector<long>;
	(new (room[0]) Numbers(sizeof(Heir) / sizeof(long)))->~Numbers();
	g_heirs[0] = new Heir;
	(new (room[1]) std::string(20, 's'))->~basic_string();
	g_heirs[1] = new Heir;

	printf("ready\n");
	fflush(stdout);
	char byte;
	bool failed = read(0, &byte, 1) < 0;
	free(on_stack);
	return failed;
}

// Plants one kind of container, and prints "PATTERN ADDRESS" for each block that it takes.
// Usage: containers KIND...
// Each kind is built empty, with one element and with many, in every place that a container can
// be: a global, the stack, a block of its own, a member, and a block that is lost.
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <new>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

// The allocator's own record is the truth. Addresses are kept inverted, so that they anchor
// nothing.
static struct {
	uintptr_t hidden;
	const char *pattern;
} planted[1 << 16];
static size_t planted_count;
static const char *pattern_of_one, *pattern_of_array, *pattern_of_pointers;

template <class T> struct Recording {
	using value_type = T;
	Recording() = default;
	template <class U> Recording(const Recording<U> &)
	{
	}
	T *allocate(size_t count)
	{
		T *block = static_cast<T *>(::operator new(count * sizeof(T)));
		const char *pattern = std::is_pointer<T>::value ? pattern_of_pointers
				      : count == 1		? pattern_of_one
								: pattern_of_array;
		planted[planted_count++] = {~reinterpret_cast<uintptr_t>(block), pattern};
		return block;
	}
	void deallocate(T *block, size_t)
	{
		size_t at = planted_count;
		while (planted[--at].hidden != ~reinterpret_cast<uintptr_t>(block)) {
		}
		planted[at] = planted[--planted_count];
		::operator delete(block);
	}
	bool operator==(const Recording &) const
	{
		return true;
	}
	bool operator!=(const Recording &) const
	{
		return false;
	}
};

static const int sizes[] = {0, 1, 2, 700};
alignas(16) static char on_globals[8192];
static char *next_global = on_globals, *next_on_stack;
static void *volatile kept[256];
static size_t kept_count;

template <class Container> struct Member {
	long before[3] = {1, 2, 3};
	Container container;
};

template <class Container> static Container *make_at(char *&room)
{
	Container *container = new (room) Container;
	room += (sizeof(Container) + 15) / 16 * 16;
	return container;
}

template <class Container, class Fill>
__attribute__((noinline)) static void plant(const char *one, const char *array,
					    const char *pointers, Fill fill)
{
	pattern_of_one = one;
	pattern_of_array = array;
	pattern_of_pointers = pointers;
	for (int size : sizes) {
		auto *alone = new Container;
		auto *member = new Member<Container>, *lost = new Member<Container>;
		kept[kept_count++] = alone;
		kept[kept_count++] = member;
		for (Container *container :
		     {make_at<Container>(next_global), make_at<Container>(next_on_stack), alone,
		      &member->container, &lost->container})
			fill(*container, size);
	}
}

using Pair = std::pair<const int, long>;
template <class Char> using Text = std::basic_string<Char, std::char_traits<Char>, Recording<Char>>;

static void plant_kind(const char *kind)
{
	auto is = [&](const char *name) { return !strcmp(kind, "all") || !strcmp(kind, name); };
	auto append = [](auto &container, int size) {
		for (int i = 0; i < size; i++)
			container.push_back(i + 1);
	};
	auto assign = [](auto &container, int size) {
		for (int i = 0; i < size; i++)
			container[i * 7] = i;
	};
	auto insert = [](auto &container, int size) {
		for (int i = 0; i < size; i++)
			container.insert(i / 2);
	};
	auto write = [](auto &text, int size) { text.append(size == 2 ? 16 : size, 'w'); };
	const char *body = _GLIBCXX_USE_CXX11_ABI ? "%LongString" : "%COWStringBody";
	const char *vector = "%VectorBody", *tree = "%MapOrSetNode";
	const char *node = "%UnorderedMapOrSetNode", *buckets = "%UnorderedMapOrSetBuckets";

	if (is("string")) {
		plant<Text<char>>(body, body, body, write);
		plant<Text<wchar_t>>(body, body, body, write);
	}
	if (is("vector")) {
		plant<std::vector<int, Recording<int>>>(vector, vector, vector, append);
		plant<std::vector<bool, Recording<bool>>>(vector, vector, vector, append);
		plant<std::vector<long, Recording<long>>>(
			vector, vector, vector, [](auto &v, int size) { v.reserve(size); });
	}
	if (is("list"))
		plant<std::list<int64_t, Recording<int64_t>>>("%ListNode", "", "",
							      [](auto &l, int size) {
								      for (int i = 0; i < size; i++)
									      l.push_back(-i);
							      });
	if (is("map")) {
		plant<std::map<int, long, std::less<int>, Recording<Pair>>>(tree, "", "", assign);
		plant<std::multiset<int, std::less<int>, Recording<int>>>(tree, "", "", insert);
	}
	if (is("unordered")) {
		using Hash = std::hash<int>;
		using Equal = std::equal_to<int>;
		using Map = std::unordered_map<int, long, Hash, Equal, Recording<Pair>>;
		plant<Map>(node, "", buckets, assign);
		plant<Map>(node, "", buckets, [](auto &map, int size) { map.reserve(size); });
		plant<std::unordered_multiset<int, Hash, Equal, Recording<int>>>(node, "", buckets,
										 insert);
	}
	if (is("deque"))
		plant<std::deque<long, Recording<long>>>(
			"", "%DequeBlock", "%DequeMap", [&](auto &deque, int size) {
				append(deque, size * 9);
				deque.erase(deque.begin(), deque.begin() + size * 2);
			});
}

int main(int argc, char **argv)
{
	alignas(16) char on_stack[sizeof(on_globals)] = {};

	next_on_stack = on_stack;
	for (int i = 1; i < argc; i++)
		plant_kind(argv[i]);
	for (size_t i = 0; i < planted_count; i++)
		printf("%s %zx\n", planted[i].pattern, static_cast<size_t>(~planted[i].hidden));
	printf("ready\n");
	fflush(stdout);
	next_on_stack = nullptr;
	return read(0, on_stack, 1) < 0;
}

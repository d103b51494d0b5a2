// Holds one Item of a distinct type through each kind of libstdc++ container and smart pointer.
#include <unistd.h>

#include <array>
#include <cstdio>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

namespace zoo
{

// Without pointers and all of one size, so that no guess can name it.
template <int N> struct Item {
	long id = N;
};
template <int N> using Own = std::unique_ptr<Item<N>>;

template <int N> Own<N> own()
{
	return std::make_unique<Item<N>>();
}

struct Animal {
	virtual ~Animal() = default;
};

template <typename Food> struct Cat : Animal {
	Own<20> toy = own<20>();
};

struct alignas(16) Wide {
	Own<21> item = own<21>();
};

struct Cage {
	Cat<long> resident;
	Own<22> lock = own<22>();
};

struct Shared {
	Own<23> item = own<23>();
};

struct Keeper {
	std::vector<Own<1>> vector;
	std::deque<Own<2>> deque;
	std::list<Own<3>> list;
	std::forward_list<Own<4>> forward_list;
	std::map<int, Own<5>> map;
	std::multiset<Own<6>> multiset;
	std::unordered_map<std::string, Own<7>> unordered_map;
	std::unordered_set<Own<8>> unordered_set;
	std::optional<Own<9>> optional;
	std::variant<long, Own<10>, Own<11>> variant;
	std::array<Own<12>, 2> array;
	std::pair<int, Own<13>> pair;
	std::tuple<int, Own<14>> tuple;
	std::unique_ptr<Animal> pet;
	std::map<char, Wide> wide;
	std::unique_ptr<Cage> cage;
	std::shared_ptr<Shared> shared;
	std::unique_ptr<Shared[]> many;
	std::string motto;
	std::vector<Cat<long>> litter;
};

struct Label {
	std::string text;
};

struct Ticket {
	long number;
	std::string holder;
	std::vector<int> gates;
};

Keeper *g_keeper;
Label *volatile g_label;
Ticket *volatile g_ticket;

} // namespace zoo

int main()
{
	using namespace zoo;
	Keeper &keeper = *(g_keeper = new Keeper);

	keeper.vector.reserve(16);
	for (int i = 0; i < 100; i++) {
		if (i < 10)
			keeper.vector.push_back(own<1>());
		keeper.deque.push_front(own<2>());
		keeper.list.push_back(own<3>());
		keeper.forward_list.push_front(own<4>());
		keeper.map[i] = own<5>();
		keeper.multiset.insert(own<6>());
		keeper.unordered_map[std::to_string(i)] = own<7>();
		keeper.unordered_set.insert(own<8>());
	}
	keeper.optional = own<9>();
	keeper.variant = own<11>();
	keeper.array[1] = own<12>();
	keeper.pair.second = own<13>();
	std::get<1>(keeper.tuple) = own<14>();
	keeper.pet = std::make_unique<Cat<const unsigned long *>>();
	keeper.wide['w'];
	keeper.cage = std::make_unique<Cage>();
	keeper.shared = std::make_shared<Shared>();
	keeper.many = std::make_unique<Shared[]>(9);
	keeper.motto = "Do not feed the \"animals\"";
	keeper.litter = std::vector<Cat<long>>(3);
	for (int i = 0; i < 20; i++) {
		g_label = new Label{"lost"};
		g_ticket = new Ticket{i, "lost", {1, 2}};
	}
	g_label = nullptr;
	g_ticket = nullptr;
	std::printf("ready %d\n", getpid());
	std::fflush(stdout);
	return std::getchar() == EOF;
}

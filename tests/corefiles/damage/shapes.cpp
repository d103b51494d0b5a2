// A small heap with each of the standard library's containers, for the fuzzer to start from.
#include <cstdio>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unistd.h>
#include <unordered_map>
#include <vector>

struct Shape {
	virtual ~Shape() = default;
	std::string name = std::string(40, 'n');
	std::shared_ptr<Shape> next;
};

struct Shapes {
	std::vector<std::shared_ptr<Shape>> vector;
	std::list<std::string> list;
	std::map<int, std::string> map;
	std::unordered_map<int, Shape> table;
	std::deque<long> deque;

	Shapes()
	{
		for (int i = 0; i < 12; i++) {
			vector.push_back(std::make_shared<Shape>());
			list.emplace_back(20 + i, 'l');
			map[i] = list.back();
			table[i].next = vector.back();
			deque.insert(deque.end(), 20, i);
		}
	}
};

static Shapes kept;

int main()
{
	new Shapes;
	std::puts("ready");
	std::fflush(stdout);
	pause();
}

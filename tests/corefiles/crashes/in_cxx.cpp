// The usual ways for a C++ program to die.
#include "crashes.h"

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

// Containers get their blocks here too. Under AddressSanitizer this goes on to its malloc().
void *operator new(size_t size)
{
	return make("new", size);
}

void *operator new[](size_t size)
{
	return make("array", size);
}

struct Shape {
	virtual ~Shape() = default;
	virtual long area() const = 0;
	long id = 4242;
};

struct Square : Shape {
	long side = 3;
	long area() const override
	{
		return side * side;
	}
};

struct Circle : Shape {
	char room[1500] = {};
	long area() const override
	{
		return room[0];
	}
};

struct Account {
	std::string owner = "somebody with a long name";
	std::vector<long> balances = {1, 2, 3};
	const std::string &name() const
	{
		return owner;
	}
};

struct Row {
	std::string text = "r";
};

static volatile long sink;
static std::vector<Shape *> shapes;

template <typename T> APART static T *hidden(T *pointer)
{
	return static_cast<T *>(opaque(pointer));
}

APART static long total_area()
{
	long total = 0;

	for (Shape *shape : shapes)
		total += shape->area();
	return total;
}

static void virtual_call()
{
	for (int i = 0; i < 6; i++)
		shapes.push_back(new Square);
	delete shapes[4];
	sink = total_area();
}

static void virtual_call_large()
{
	for (int i = 0; i < 3; i++)
		shapes.push_back(new Circle);
	delete shapes[1];
	sink = total_area();
}

static void deleted_twice()
{
	Shape *shape = hidden<Shape>(new Square);

	delete shape;
	delete hidden(shape);
}

static void after_reset()
{
	auto owner = std::make_unique<Account>();
	Account *account = hidden(owner.get());

	owner.reset();
	sink = hidden(account)->name()[0];
}

static void copy_of_stale_string()
{
	auto *holder = new std::pair<const char *, long>("text", 4);

	delete hidden(holder);
	std::string copy(hidden(holder)->first);
	sink = copy[0];
}

static void invalidated_reference()
{
	std::vector<std::unique_ptr<Square>> squares;

	squares.push_back(std::make_unique<Square>());
	auto *first = hidden(&squares[0]);
	squares.push_back(std::make_unique<Square>());
	sink = (*first)->side;
}

static void erase_while_iterating()
{
	std::list<long> numbers = {1, 2, 3, 4, 5};

	for (auto each = numbers.begin(); each != numbers.end(); ++each)
		if (*hidden(&*each) == 3)
			numbers.erase(each);
		else
			sink += *each;
}

static void stale_map_value()
{
	std::map<long, std::unique_ptr<Shape>> by_id;

	for (long i = 0; i < 5; i++)
		by_id[i] = std::make_unique<Square>();
	Shape *shape = hidden(by_id[2].get());
	by_id.erase(2);
	sink = shape->area();
}

static void captured_this()
{
	struct Widget {
		long *counter = new long(0);
		std::function<void()> handler()
		{
			return [this] { ++*counter; };
		}
	};
	auto *widget = new Widget;
	std::function<void()> handler = widget->handler();

	delete hidden(widget);
	(*hidden(&handler))();
}

static void two_owners()
{
	long *number = hidden(new long(5));
	std::shared_ptr<long> first(number), second(hidden(number));
}

static void shallow_copy()
{
	struct Buffer {
		char *bytes = new char[700];
		APART ~Buffer()
		{
			delete[] bytes;
		}
	};
	Buffer first;
	Buffer second = *hidden(&first);
}

static void delete_of_array()
{
	Row *rows = hidden(new Row[10]);

	delete rows;
	sink++;
}

static void array_delete_of_object()
{
	struct Plain {
		long numbers[4] = {};
		~Plain()
		{
			sink++;
		}
	};
	Plain *one = hidden(new Plain);

	delete[] one;
	sink++;
}

static void delete_of_second_base()
{
	struct Named {
		char name[32] = "named";
	};
	struct Counted {
		long count = 0;
	};
	struct Both : Named, Counted {
	};

	delete hidden<Counted>(new Both);
	sink++;
}

static void uncaught_exception()
{
	delete hidden(new Account);
	sink = std::vector<long>(2).at(sink + 5);
}

int main(int count, char **arguments)
{
	static const crash_case cases[] = {
		CASE(virtual_call),	      CASE(virtual_call_large),
		CASE(deleted_twice),	      CASE(after_reset),
		CASE(copy_of_stale_string),   CASE(invalidated_reference),
		CASE(erase_while_iterating),  CASE(stale_map_value),
		CASE(captured_this),	      CASE(two_owners),
		CASE(shallow_copy),	      CASE(delete_of_array),
		CASE(array_delete_of_object), CASE(delete_of_second_base),
		CASE(uncaught_exception),
	};

	return run_case(cases, sizeof(cases) / sizeof(*cases), count > 1 ? arguments[1] : nullptr);
}

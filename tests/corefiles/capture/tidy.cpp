// Loses nothing, while using what a C++ runtime keeps to the end: streams, locales, exceptions,
// thread-local and static objects, and a thread that is never joined.
#include <future>
#include <iostream>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace
{
std::map<int, std::string> *registry;
thread_local std::vector<std::string> scratch;

std::string describe(int number)
{
	std::ostringstream text;

	try {
		throw std::runtime_error(std::string(40, 'e'));
	} catch (const std::exception &error) {
		text << number << error.what();
	}
	scratch.push_back(text.str());
	return scratch.back();
}
} // namespace

int main()
{
	static const auto shared = std::make_shared<std::string>(100, 's');
	static std::promise<void> started;

	registry = new std::map<int, std::string>;
	for (int i = 0; i < 20; i++)
		(*registry)[i] = std::async(std::launch::async, describe, i).get();
	std::thread([held = std::make_unique<std::vector<int>>(1000)] {
		started.set_value();
		std::this_thread::sleep_for(std::chrono::hours(held->size()));
	}).detach();
	started.get_future().wait();
	std::cout << registry->size() + shared->size() << std::endl;
}

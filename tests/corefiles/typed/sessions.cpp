// The standard containers and std::function, for either standard library.
#include <cstdio>
#include <deque>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unistd.h>
#include <unordered_map>
#include <variant>
#include <vector>

struct Session {
	std::string user;
	std::string tag = "short";
	std::vector<int> ids;
	std::function<size_t()> on_close;
};

struct Account {
	std::optional<std::string> note;
	std::variant<int, std::vector<double>> history;
};

std::unordered_map<std::string, std::unique_ptr<Session>> g_sessions;
std::map<int, std::string> g_names;
std::set<int> g_numbers;
std::deque<std::string> g_queue;
std::list<std::string> g_log;
std::forward_list<long> g_chain;
std::vector<std::shared_ptr<Account>> g_accounts;

int main()
{
	for (int i = 0; i < 500; i++) {
		auto session = std::make_unique<Session>();
		session->user = std::string(100, 'u');
		session->ids.resize(50);
		session->on_close = [i, farewell = std::string(300, 'f')] {
			return farewell.size() + i;
		};
		g_sessions["a key that is too long to be short " + std::to_string(i)] =
			std::move(session);
		g_names[i] = std::string(60, 'n');
		g_numbers.insert(i);
		g_queue.push_back(std::string(200, 'q'));
		g_log.push_back(std::string(80, 'l'));
		g_chain.push_front(i);
		g_accounts.push_back(std::make_shared<Account>());
		g_accounts.back()->note = std::string(40, 'a');
		g_accounts.back()->history = std::vector<double>(20);
	}
	g_queue.erase(g_queue.begin(), g_queue.begin() + 10);
	puts("ready");
	fflush(stdout);
	pause();
}

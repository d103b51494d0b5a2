// Abseil's hash maps and B-trees.
#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <cstdio>
#include <memory>
#include <string>
#include <unistd.h>

struct Session {
	int id;
	std::string user;
};

absl::flat_hash_map<int, std::unique_ptr<Session>> g_flat;
absl::btree_map<int, std::string> g_names;
absl::btree_set<int> g_numbers;

int main()
{
	for (int i = 0; i < 2000; i++) {
		g_flat[i].reset(new Session{i, std::string(100, 'u')});
		g_names[i] = std::string(80, 'b');
		g_numbers.insert(i);
	}
	for (int i = 0; i < 100; i++)
		g_flat.erase(i);
	puts("ready");
	fflush(stdout);
	pause();
}

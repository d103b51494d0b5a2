// Boost's multi_index_container with each kind of index, and a bimap, which is built on one.
#include <boost/bimap.hpp>
#include <boost/multi_index/hashed_index.hpp>
#include <boost/multi_index/member.hpp>
#include <boost/multi_index/ordered_index.hpp>
#include <boost/multi_index/random_access_index.hpp>
#include <boost/multi_index/sequenced_index.hpp>
#include <boost/multi_index_container.hpp>
#include <cstdio>
#include <string>
#include <unistd.h>

using namespace boost::multi_index;

struct Session {
	int id;
	int group;
	std::string user;
};

using by_id = member<Session, int, &Session::id>;
using by_group = member<Session, int, &Session::group>;
template <typename... Indices>
using sessions = multi_index_container<Session, indexed_by<Indices...>>;

sessions<ordered_unique<by_id>> g_ordered, g_empty;
sessions<hashed_non_unique<by_group>> g_hashed;
sessions<sequenced<>> g_sequenced;
sessions<random_access<>> g_random;
sessions<sequenced<>, hashed_unique<by_id>, ordered_non_unique<by_group>, random_access<>> g_all;
decltype(g_ordered)::iterator g_cursor;
boost::bimap<int, std::string> g_bimap;

int main()
{
	for (int i = 0; i < 1000; i++) {
		Session session{i, i % 37, std::string(60, 'u')};
		g_ordered.insert(session);
		g_hashed.insert(session);
		g_sequenced.push_back(session);
		g_random.push_back(session);
		g_all.push_back(session);
		g_bimap.insert({i, std::string(60, 'b') + std::to_string(i)});
	}
	g_random.resize(900);
	g_cursor = g_ordered.find(500);
	puts("ready");
	fflush(stdout);
	pause();
}

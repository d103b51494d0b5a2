// A four-thread service with two defects: g_cache has no eviction, and every
// 50th Connection is lost in a shared_ptr cycle with its RetryTimer.
// All other containers are bounded.
//
// Usage: server [REQUESTS_PER_PHASE]      (3 phases)
#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace shop
{

struct Readable {
	virtual ~Readable() = default;
	virtual void on_data(const std::string &data) = 0;
};

struct Expirable {
	virtual ~Expirable() = default;
	virtual void on_timeout() = 0;
};

struct RetryTimer {
	virtual ~RetryTimer() = default;
	std::shared_ptr<Expirable> target; // points inside a Connection; should be weak
};

struct Connection : Readable, Expirable {
	explicit Connection(long id)
	    : peer("client-" + std::to_string(1000000 + id) + ".shop.example")
	{
	}
	void on_data(const std::string &data) override
	{
		input.assign(data.begin(), data.end());
		headers["user-agent"] = std::string(60, 'u');
		headers["cookie"] = std::string(120, 'c');
	}
	void on_timeout() override
	{
		timer.reset();
	}

	std::string peer;
	std::vector<char> input;
	std::map<std::string, std::string> headers;
	std::shared_ptr<RetryTimer> timer;
};

struct Response {
	virtual ~Response() = default;
};

struct Page : Response {
	std::string html = std::string(400, 'p');
};

struct Listing : Response {
	std::vector<long> item_ids = std::vector<long>(100, 7);
};

struct AuditEvent {
	long id;
	std::string text;
};

std::mutex g_state_lock;
std::unordered_map<std::string, std::unique_ptr<Response>> g_cache;
std::list<std::shared_ptr<Expirable>> g_keepalive; // newest 100
std::deque<AuditEvent> g_audit;			   // newest 1000
std::map<long, long> g_hits_by_tenant;		   // 64 keys

__attribute__((noinline)) void arm_retry(const std::shared_ptr<Connection> &connection)
{
	connection->timer.reset(new RetryTimer);
	connection->timer->target = connection;
}

__attribute__((noinline)) void cache_response(long id)
{
	auto &slot = g_cache["/catalog/item?nonce=" + std::to_string(1000000 + id)];
	if (id % 4 == 0)
		slot = std::make_unique<Listing>();
	else
		slot = std::make_unique<Page>();
}

__attribute__((noinline)) void handle(long id, bool keep_alive)
{
	auto connection = std::make_shared<Connection>(id);
	connection->on_data(std::string(2048, 'r'));
	if (!keep_alive)
		arm_retry(connection);

	std::lock_guard<std::mutex> guard(g_state_lock);
	cache_response(id);
	++g_hits_by_tenant[id % 64];
	g_audit.push_back({id, "served " + connection->peer});
	if (g_audit.size() > 1000)
		g_audit.pop_front();
	if (keep_alive)
		g_keepalive.push_back(connection);
	if (g_keepalive.size() > 100)
		g_keepalive.pop_front();
}

class Pool
{
      public:
	explicit Pool(int size)
	{
		while (size--)
			workers_.emplace_back([this] { work(); });
	}
	~Pool()
	{
		{
			std::lock_guard<std::mutex> guard(lock_);
			stopping_ = true;
		}
		wake_.notify_all();
		for (auto &worker : workers_)
			worker.join();
	}
	// Returns once `count` more requests have been handled.
	void serve(long count)
	{
		std::unique_lock<std::mutex> guard(lock_);
		limit_ += count;
		wake_.notify_all();
		idle_.wait(guard, [this] { return done_ == limit_; });
	}

      private:
	void work()
	{
		std::unique_lock<std::mutex> guard(lock_);
		for (;;) {
			wake_.wait(guard, [this] { return stopping_ || next_ < limit_; });
			if (stopping_)
				return;
			long id = next_++;
			guard.unlock();
			handle(id, id % 50 != 0);
			guard.lock();
			if (++done_ == limit_)
				idle_.notify_one();
		}
	}

	std::mutex lock_;
	std::condition_variable wake_, idle_;
	long next_ = 0, done_ = 0, limit_ = 0;
	bool stopping_ = false;
	std::vector<std::thread> workers_;
};

} // namespace shop

int main(int argc, char **argv)
{
	long requests = argc > 1 ? std::atol(argv[1]) : 20000;
	shop::Pool pool(4);
	for (int phase = 0; phase < 3; ++phase) {
		pool.serve(requests);
		std::printf("ready %d\n", getpid());
		std::fflush(stdout);
		char line[256];
		if (!std::fgets(line, sizeof line, stdin))
			break;
	}
}

// A library that loses a block, or with -DHOST the program that calls it.
#include <cstdlib>
#include <string>

namespace vendor
{
void init(int size);
}

#ifdef HOST
int main()
{
	vendor::init(100);
}
#else
namespace vendor
{
template <class T> __attribute__((noinline)) void make(const std::string &name, T size)
{
	void *volatile block = calloc(1, name.size() + size);
	block = nullptr;
}

void init(int size)
{
	make("abc", size);
}
} // namespace vendor
#endif

// Shares variables with linked_library.cpp in the two ways that move them out of the library.
#include "linked.h"
#include "recorder/ready.h"

struct Own {
	long words[17];
};
thread_local Own *t_own;

int main()
{
	fill_library();
	t_own = new Own{{3}};
	if (g_jobs.size() != 100 || !t_trace)
		return 1;
	ready();
}

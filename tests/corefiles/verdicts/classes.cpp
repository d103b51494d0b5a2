// Loses 100 objects of one of two classes that have the same size.
#include <cstring>

struct Session {
	virtual ~Session() = default;
	long fields[3] = {};
};

struct Socket {
	virtual ~Socket() = default;
	long fields[3] = {};
};

void *volatile latest;

int main(int, char **arguments)
{
	for (int i = 0; i < 101; i++) {
		if (strcmp(arguments[1], "Session") == 0)
			latest = new Session;
		else
			latest = new Socket;
	}
}

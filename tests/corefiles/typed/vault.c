// A type that planted.c only declares.
#include <stddef.h>

struct vault {
	long combination;
	unsigned short *pins;
};

struct vault *vault_create(void *(*allocate)(const char *, const char *, size_t))
{
	struct vault *vault = allocate("sure", "struct vault", sizeof(*vault));

	vault->pins = allocate("sure", "unsigned short[]", 600);
	return vault;
}

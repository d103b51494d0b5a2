// Two globals of different types point at one block. Only one of them can be right.
#include <stdio.h>
#include <stdlib.h>

struct leaf {
	long value;
};

struct branch {
	struct leaf *leaf;
};

struct known {
	long value;
};

struct tree {
	struct branch *branch;
	struct known *known;
};

struct pair {
	long first, second;
};

struct tree *g_tree;
struct pair *g_pair;
struct known *g_known;

int main(void)
{
	g_tree = calloc(1, sizeof(*g_tree));
	g_pair = (struct pair *)g_tree;
	g_tree->known = g_known = calloc(1, sizeof(*g_known));
	g_tree->branch = calloc(1, sizeof(*g_tree->branch));
	g_tree->branch->leaf = calloc(1, sizeof(struct leaf));
	printf("%p\n%p\n%p\n%p\nready\n", (void *)g_tree, (void *)g_tree->branch,
	       (void *)g_tree->branch->leaf, (void *)g_known);
	fflush(stdout);
	return getchar() == EOF;
}

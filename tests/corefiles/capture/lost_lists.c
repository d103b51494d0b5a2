// Loses 1,000 lists of one GLib node each. GLib before 2.76 takes these from pages of its own.
#include <stddef.h>

// As in glib.h, whose package the tests do without.
void *g_list_prepend(void *list, void *data);

int main(void)
{
	for (int i = 0; i < 1000; i++)
		g_list_prepend(NULL, NULL);
	return 0;
}

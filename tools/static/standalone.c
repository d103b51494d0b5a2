// Keeps the static build from depending on the host's C library. A static glibc still loads
// libraries for users' names and for character sets, and crashes where they are of another release.
// The linker sends each call of a function X here to __wrap_X; __real_X is the original.
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
void *__wrap_dlopen(const char *name, int flags);
const char *__wrap_dlerror(void);
struct passwd *__wrap_getpwent(void);
void __wrap_setpwent(void);
void __wrap_endpwent(void);
struct passwd *__wrap_getpwnam(const char *name);
struct passwd *__wrap_getpwuid(uid_t id);
char *__wrap_getenv(const char *name);
char *__real_getenv(const char *name);
char *__wrap_setlocale(int category, const char *name);
char *__real_setlocale(int category, const char *name);

void *__wrap_dlopen(const char *name, int flags)
{
	(void)name, (void)flags;
	return NULL;
}

const char *__wrap_dlerror(void)
{
	return "this is the portable build of heapcore, which cannot load a library";
}

// The prompt looks users up to expand "~". Here they come from /etc/passwd alone.
static FILE *users;

struct passwd *__wrap_getpwent(void)
{
	if (!users)
		users = fopen("/etc/passwd", "re");
	return users ? fgetpwent(users) : NULL;
}

void __wrap_endpwent(void)
{
	if (users)
		fclose(users);
	users = NULL;
}

void __wrap_setpwent(void)
{
	__wrap_endpwent();
}

// By its name, or by its id where that is NULL.
static struct passwd *find_user(const char *name, uid_t id)
{
	struct passwd *user;

	__wrap_setpwent();
	do
		user = __wrap_getpwent();
	while (user && (name ? strcmp(user->pw_name, name) != 0 : user->pw_uid != id));
	__wrap_endpwent();
	return user;
}

struct passwd *__wrap_getpwnam(const char *name)
{
	return find_user(name, 0);
}

struct passwd *__wrap_getpwuid(uid_t id)
{
	return find_user(NULL, id);
}

static char *terminal_folders, *locale_folder;

// The host's descriptions of terminals come first: an empty entry stands for ncurses' own folder.
static void find_data(void)
{
	const char *chosen = __real_getenv("TERMINFO_DIRS");
	char program[PATH_MAX];

	if (!realpath("/proc/self/exe", program) &&
	    !realpath((const char *)getauxval(AT_EXECFN), program))
		return;
	*strrchr(program, '/') = '\0';
	if (asprintf(&terminal_folders,
		     "%s:/lib/terminfo:/usr/share/terminfo:%s/../share/heapcore/terminfo",
		     chosen ? chosen : "", program) < 0)
		terminal_folders = NULL;
	if (asprintf(&locale_folder, "%s/../share/heapcore/locale", program) < 0)
		locale_folder = NULL;
}

// Leads ncurses and glibc to the copies that come with heapcore. Setting the variables would
// change the environment of the programs that it runs.
char *__wrap_getenv(const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	bool is_for_terminals = strcmp(name, "TERMINFO_DIRS") == 0;

	if (!is_for_terminals && strcmp(name, "LOCPATH") != 0)
		return __real_getenv(name);
	pthread_once(&once, find_data);
	return is_for_terminals ? terminal_folders : locale_folder;
}

static const char *users_locale(void)
{
	static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};

	for (size_t i = 0; i < sizeof(variables) / sizeof(*variables); i++) {
		const char *value = __real_getenv(variables[i]);
		if (value && *value)
			return value;
	}
	return "C";
}

// Of a locale, only the choice between UTF-8 and ASCII is taken.
char *__wrap_setlocale(int category, const char *name)
{
	if (!name || (category != LC_ALL && category != LC_CTYPE))
		return __real_setlocale(category, NULL);
	if (!*name)
		name = users_locale();
	return __real_setlocale(
		LC_CTYPE, strcasestr(name, "utf-8") || strcasestr(name, "utf8") ? "C.utf8" : "C");
}
// NOLINTEND(bugprone-reserved-identifier)

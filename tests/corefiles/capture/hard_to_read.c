// hard_to_read KIND: memory that a capture cannot simply copy. Nothing is lost.
//   protected     64 blocks each keep the only pointer to another in a PROT_NONE page
//   reservations  24 TiB of untouched mappings, more than a file can be long
//   secret        pointers in memory from memfd_secret
//   userfault, userfault_shared   a mapping that a thread fills on demand; prints "ready" and waits
// It exits with 77 where the kernel lacks what the kind needs.
#include "mapping_kinds.h"

#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum {
	PAGE = 4096,
	SIZE = 1 << 20,
	UNSUPPORTED = 77
};

char *blocks[64];
static int faults;

static void protect_inside_blocks(void)
{
	for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++) {
		blocks[i] = memset(aligned_alloc(PAGE, SIZE), 1, SIZE);
		*(void **)(blocks[i] + 2 * PAGE) = calloc(1, 40);
		protect(blocks[i] + 2 * PAGE, PAGE);
	}
}

static void reserve(void)
{
	for (int i = 0; i < 400; i++) {
		char *mapping = map_private(60ULL << 30);
		protect(mapping, PAGE); // keeps it apart from its neighbour
		plant_roots(mapping + ROOTS_AT);
	}
}

static void keep_secret(void)
{
	int fd = (int)syscall(SYS_memfd_secret, 0);

	if (fd < 0)
		exit(UNSUPPORTED);
	plant_roots(map_descriptor(fd, PAGE, MAP_SHARED));
}

static void *serve_faults(void *unused)
{
	static _Alignas(PAGE) char zeros[PAGE];

	for (struct uffd_msg fault; read(faults, &fault, sizeof(fault)) > 0;)
		ioctl(faults, UFFDIO_COPY,
		      &(struct uffdio_copy){.dst = fault.arg.pagefault.address / PAGE * PAGE,
					    .src = (size_t)zeros,
					    .len = PAGE});
	return unused;
}

static void fill_on_demand(char *mapping)
{
	struct uffdio_register range = {.range = {(size_t)mapping, SIZE},
					.mode = UFFDIO_REGISTER_MODE_MISSING};
	pthread_t server;

	// Only a privileged process may also serve the kernel's faults, which are what could hang.
	faults = (int)syscall(SYS_userfaultfd, 0);
	if (faults < 0)
		faults = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
	if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) ||
	    ioctl(faults, UFFDIO_REGISTER, &range))
		exit(UNSUPPORTED);
	pthread_create(&server, NULL, serve_faults, NULL);
	plant_roots(mapping + ROOTS_AT);
	dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	getchar();
	plant_roots(mapping);
}

int main(int count, char **arguments)
{
	const char *kind = count > 1 ? arguments[1] : "";

	if (!strcmp(kind, "protected"))
		protect_inside_blocks();
	else if (!strcmp(kind, "reservations"))
		reserve();
	else if (!strcmp(kind, "secret"))
		keep_secret();
	else
		fill_on_demand(strstr(kind, "shared") ? map_memfd(SIZE) : map_private(SIZE));
	return 0;
}

#include <heapcore/core/container.h>

#include "core/apport.h"
#include "core/decoder.h"

#include <heapcore/util/files.h>

#include <elf.h>
#include <unistd.h>

enum hc_file_kind hc_sniff_file(const char *path)
{
	uint8_t start[EI_NIDENT + 2] = {0};
	int fd = hc_open_regular(path);

	if (fd < 0)
		return HC_FILE_OTHER;
	ssize_t count = read(fd, start, sizeof(start));
	struct hc_bytes bytes = {start, HC_MAX(count, 0)};
	close(fd);
	if (!memcmp(start, ELFMAG, SELFMAG))
		return start[EI_NIDENT] == ET_CORE ? HC_FILE_CORE : HC_FILE_ELF;
	return hc_decoder_for(bytes) || hc_apport_is_report(bytes) ? HC_FILE_PACKED : HC_FILE_OTHER;
}

// What a file is, by its first bytes.
#pragma once

enum hc_file_kind {
	HC_FILE_OTHER, // also where it cannot be read, or is no regular file
	HC_FILE_CORE,
	HC_FILE_ELF,	// any other
	HC_FILE_PACKED, // compressed, or a crash report
};

enum hc_file_kind hc_sniff_file(const char *path);

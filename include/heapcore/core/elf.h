// The ELF structures that a core and the modules inside it share, in either word size.
#pragma once

#include <heapcore/core/core.h>

#include <elf.h>

// Each widens a 32-bit structure; the caller has checked that its bytes are there.
Elf64_Ehdr hc_elf_header(const uint8_t *bytes, unsigned word);
Elf64_Phdr hc_elf_program_header(const uint8_t *bytes, unsigned word);

static inline size_t hc_elf_header_size(unsigned word)
{
	return word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
}

static inline size_t hc_elf_program_header_size(unsigned word)
{
	return word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
}

// Takes the next note off `rest`. False at the end, and at a malformed note, which stays in `rest`.
bool hc_elf_next_note(struct hc_bytes *rest, struct hc_note *note);

// A library that wraps free(), to be preloaded after the recorder.
void __libc_free(void *block);

void free(void *block)
{
	__libc_free(block);
}

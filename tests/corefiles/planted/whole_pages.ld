/* With pages over 4 KiB, qemu leaves the rest of the last page of .bss out of its cores, and the
   main thread's TLS with it. This leaves no rest. */
SECTIONS { .padding (NOLOAD) : { . += 1; . = ALIGN(65536); } } INSERT BEFORE .comment;

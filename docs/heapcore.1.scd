heapcore(1)

# NAME

heapcore - find leaks, growth and corruption in the heap of a Linux core dump

# SYNOPSIS

*heapcore* [_OPTION_]... _CORE_...++
*heapcore* [_OPTION_]... *--pid* _PID_++
*heapcore* [_OPTION_]... *--run* *--* _PROGRAM_ [_ARGUMENT_]...

# DESCRIPTION

*heapcore* finds each allocation of glibc's malloc, jemalloc, tcmalloc or mimalloc in a core, and tells which are
leaked, who holds the rest, and what damaged the heap. The program needs no
instrumentation. Its binaries and debug information only add names.

With no command, it prints an overview and opens a prompt, or reads commands from
standard input where that is no terminal. _CORE_ may be compressed, or *-* for
standard input. Each command runs on each core in turn; *--diff* and *--report*
take all cores but the last as the earlier ones.

# COMMANDS

Give a command at the prompt, with *-c*, or as the option in parentheses.

## Reports

*overview* [/brief] (*--overview*)
	The process, its crash, how far the core can be trusted, and memory. Then its
	problems, the largest first: leaks, fragmentation and the largest owner.

*leaks* [/limit N] (*--leaks*)
	Group leaked memory by its cause: a block that nothing points at, or a cycle.

*top* [PATH]... [/strict] [/limit N] (*--top*)
	Show who holds the memory, as a tree of owners. Each word of PATH goes deeper.
	With /strict, memory that several owners reach belongs to none.

*browse* (*--browse*)
	Explore owners, leaks, types and memory on a full screen; ? lists the keys.

*diff* EARLIER_FILE... [/limit N] (*--diff*)
	Tell leaking from growing from steady over several cores or snapshots.

*memory* [/limit N] (*--memory*)
	Account for every writable byte, and say what malloc could give back.

*crash* [/limit N] (*--crash*)
	Say why the process died, and which block did it.

*corruption* [/limit N] (*--corruption*)
	Find what damaged the heap.

*sites* [SET] [/depth N] [/inner] [/native] [/switch VALUE]... (*--sites*)
	Group allocations by the call stack that made them. Needs *--record*.
	A site begins at the program's own innermost frame, or at the line of its
	Python or Ruby script. */inner* shows the frames inside libraries, and
	*/native* the interpreter's frames in place of the script's.

*check* (*--check*)
	Fail on leaks, growth or corruption.

## Sets and addresses

A SET is a name such as *used*, *free*, *leaked* or *anchored*; *help sets*,
*help types* and *help switches* list the choices. As an option, each of these
commands takes all its words as one argument. Addresses and the sizes in switches
are hexadecimal; 0n100, 4K, 2M and 1G are decimal.

*count* SET [TYPE] [/switch VALUE]... (*--count*)
	Count a set's members and their bytes.

*summarize* SET [TYPE] [/switch VALUE]... | signatures (*--summarize*)
	Group a set by type, or by size, largest first.

*enumerate* SET [TYPE] [/switch VALUE]... (*--enumerate*)
	Print each member's address.

*list* SET [TYPE] [/switch VALUE]... (*--list*)
	Print each member's address and size.

*show* SET [TYPE] [/switch VALUE]... (*--show*)
	List the members with their contents.

*describe* ADDR | SET [/switch VALUE]... (*--describe*)
	Say what an address, or each member, is.

*explain* ADDR | SET [/switch VALUE]... (*--explain*)
	Say why an allocation is still there.

*dump* ADDR SIZE [/showAscii true]
	Print any memory as words.

## Files

*report* FILE [EARLIER_FILE]... (*--report*)
	Write one self-contained HTML page.

*save* FILE (*--save*)
	Write a small snapshot, for *diff* or *--baseline*.

*export* folded FILE [owners | sites] | pprof FILE [owners | sites] | dot FILE SET [TYPE] [/switch VALUE]...
	Write a profile for pprof or a flame graph, or a set for Graphviz.

## Session

*help* [COMMAND | sets | types | switches | extend]
	List the commands, or explain one.

*source* FILE
	Run the commands in a file.

*redirect* on | off
	Write each answer to a file of its own.

*quit*
	Leave, as Ctrl-D does.

*exit*
	The same as *quit*.

# OPTIONS

Options may follow the core, and are never abbreviated. Their numbers are decimal,
and a _SIZE_ may end in K, M or G.

*-c* _COMMAND_
	Run a command. May be repeated.

*-f* _SCRIPT_
	Run the commands in a file.

*--json*
	Answer in JSON, one object a line.

*--output* _FILE_
	Write answers to a file.

*--with-contents*
	Let the process's data into reports, drawings and the gate's output.

*--threads* _N_
	Use this many threads; by default, one for each processor.

*--color* _WHEN_
	auto, always or never.

*--quiet*
	Print no progress, banner or notes.

*--help*
	Print a summary of the options.

*--version*
	Print the version.

## Binaries

*--exe* _FILE_
	The program's executable, where it has moved.

*--sysroot* _DIR_
	Where the process's file system is.

*--debug-dir* _DIR_
	Where separate debug files are. May be repeated.

*--no-binaries*
	Read the core and no other file.

*--debuginfod*
	Allow look-ups at *DEBUGINFOD_URLS*. Without it, nothing touches the network.

## The gate

*--suppress* _FILE_
	Leaks to accept. May be repeated.

*--baseline* _FILE_
	Fail only on what is new since this snapshot.

*--max-leaked* _SIZE_
	Accept this many leaked bytes.

*--max-growth* _SIZE_
	Fail on more growth since the baseline.

*--strict*
	Fail on doubtful allocations too.

*--junit* _FILE_
	Write a JUnit report.

## Live processes

*--pid* _PID_
	Analyze a running process, which goes on afterwards.

*--every* _TIME_
	With *--pid*, take a snapshot this often, such as 30s or 5m, for *--diff*,
	*--report*, *--check* or *--browse*.

*--times* _N_
	With *--every*, stop after this many snapshots; by default, at Ctrl-C.

*--run*
	Run the program after *--*, and analyze it as it exits or crashes.

*--children*
	With *--run*, analyze its child processes too.

*--record*
	Note where and when each block is allocated: with *--run* from the start, and
	with *--pid* from now on.

*--for* TIME
	With *--record --pid*, record for this long; by default, until Ctrl-C.

*--keep-environment*
	With *--run*, do not set G\_SLICE=always-malloc and RUBY\_FREE\_AT\_EXIT=1,
	nor PYTHONMALLOC=malloc for *--record*.
	A variable that is already set is never changed.

*--max-pause* _TIME_
	The longest pause of a process that goes on, such as 30, 2.5s or 200ms; by
	default, 10 seconds. Past it, the process goes on and the capture fails.

*--save-core* _FILE_
	With *--pid* or *--run*, keep the core.

# EXIT STATUS

*0*
	Answered; for *check*, clean.

*1*
	*check* failed.

*2*
	Bad usage, a command that failed, or a file that is no readable core.

*3*
	Cannot tell: the core is incomplete, or its heap was not understood.

Over several commands or cores, 2 outranks 1, then 3, then 0.

# ENVIRONMENT

*DEBUGINFOD_URLS*
	The servers for *--debuginfod*.

*HEAPCORE_UNPACK_LIMIT*
	The largest size to which a compressed or piped core is unpacked.

*HEAPCORE_RECORD_SAMPLE*, *HEAPCORE_RECORD_DEPTH*, *HEAPCORE_RECORD_STACK_MEMORY*
	The recorder's bytes for each sample, frames for each stack, and room for stacks.

*HEAPCORE_RECORD_FREES*
	With *stacks*, the recorder keeps the whole stack of each recent free, not only its caller.

*TMPDIR*
	Where unpacked and captured cores lie while in use; by default, /var/tmp.

*NO_COLOR*, *TERM*
	No colour where the first is not empty, or the second is "dumb".

*PAGER*
	Shows long answers at the prompt; if empty, nothing does.

*XDG_CACHE_HOME*
	What the binaries' code says about allocation is kept in heapcore under it,
	or else under ~/.cache.

*XDG_STATE_HOME*, *HOME*
	The prompt's history is heapcore/history under the first, or else under
	~/.local/state.

# EXAMPLES

Is it leaking, and who holds the rest?

```
$ heapcore --leaks --top core.1234
```

What grew, as text and as a page?

```
$ heapcore --diff core.1 core.2 core.3
$ heapcore --report heap.html core.1 core.2 core.3
```

Fail a build on a leak, and say where it was allocated:

```
$ heapcore --check --record --run -- ./tests
```

# SEE ALSO

*gdb*(1), *gcore*(1), *core*(5), *malloc_trim*(3)

The full manual is in share/doc/heapcore/docs under the installation's prefix;
reference.md there has the JSON fields.

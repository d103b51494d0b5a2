// Knows the frames of allocators, standard libraries and async runtimes by their names.
#include "analysis/sites/matching.h"
#include "analysis/sites/table.h"

bool hc_site_is_allocator(const char *function)
{
	static const char *const prefixes[] = {
		"operator new",	    "__rust_",
		"__rdl_",	    "__rg_",
		"__rustc::",	    "alloc::alloc::",
		"g_malloc",	    "g_realloc",
		"g_try_malloc",	    "g_slice_alloc",
		"PyMem_",	    "_PyMem_",
		"PyObject_Malloc",  "_PyObject_Malloc",
		"PyObject_Calloc",  "_PyObject_Calloc",
		"PyObject_Realloc", "_PyObject_Realloc",
		"CRYPTO_malloc",    "CRYPTO_zalloc",
		"CRYPTO_realloc",   "zmalloc",
		"zcalloc",	    "zrealloc",
		"xmalloc",	    "xcalloc",
		"xrealloc",	    "xzalloc",
		"xnmalloc",	    "je_",
		"_rjem_",	    "tc_malloc",
		"tc_new",	    "tc_calloc",
		"tc_realloc",	    "tcmalloc::",
	};
	static const char *const parts[] = {"_xmalloc", "_xcalloc", "_xrealloc"};

	return STARTS_WITH_ANY(function, prefixes) || CONTAINS_ANY(function, parts);
}

// Simplified Rust names have lost the path before a standard type, as in "Vec<T>::push".
static bool is_standard_rust(const char *function)
{
	static const char *const types[] = {
		"Vec<",	    "RawVec",	 "VecDeque<", "Box<",	 "Arc<",    "Rc<",
		"HashMap<", "BTreeMap<", "String::",  "String ", "String>", "Global>",
		"T ",	    "[T]",	 "u8 ",	      "str ",
	};

	return STARTS_WITH_ANY(function + strspn(function, "<&"), types);
}

// Executors and reactors, which stand between a program's tasks as a standard library does.
static bool is_async_runtime(const struct hc_site_frame *frame)
{
	static const char *const scopes[] = {"tokio::",		"tokio_util::",
					     "futures_core::",	"futures_util::",
					     "futures_task::",	"futures_executor::",
					     "futures_lite::",	"futures_channel::",
					     "async_std::",	"async_executor::",
					     "async_task::",	"async_io::",
					     "smol::",		"mio::",
					     "boost::asio::",	"asio::",
					     "boost::fibers::", "seastar::",
					     "folly::coro::"};
	static const char *const crates[] = {"/tokio-",		 "/futures-",	 "/async-std-",
					     "/async-executor-", "/async-task-", "/async-io-",
					     "/smol-",		 "/mio-"};
	// A program's own folder may be called "tokio-chat".
	const char *package = frame->file ? strstr(frame->file, "/registry/") : NULL;

	return (frame->function &&
		STARTS_WITH_ANY(frame->function + strspn(frame->function, "<&"), scopes)) ||
	       CONTAINS_ANY(package, crates);
}

bool hc_site_is_runtime(const struct hc_site_frame *frame)
{
	static const char *const modules[] = {"libc.so", "libc-",      "ld-",
					      "ld.so",	 "libpthread", "libstdc++",
					      "libc++",	 "libstd-",    "libheapcore-record"};
	static const char *const folders[] = {
		"/include/c++/",     "/rustc/",		 "/rust/deps/",	    "/rustlib/src/",
		"library/alloc/src", "library/core/src", "library/std/src", "/usr/src/rustc-"};
	static const char *const scopes[] = {
		"std::", "__gnu_cxx::", "alloc::", "core::", "hashbrown::", "<hashbrown::"};

	if (hc_site_is_allocator(frame->function) || STARTS_WITH_ANY(frame->module, modules) ||
	    is_async_runtime(frame))
		return true;
	// The file is the better witness: a program may have a `core` or a `String` of its own.
	if (frame->file)
		return CONTAINS_ANY(frame->file, folders);
	return frame->function &&
	       (STARTS_WITH_ANY(frame->function, scopes) || is_standard_rust(frame->function) ||
		strcmp(frame->function, "_start") == 0);
}

#include <heapcore/symbols/demangle.h>
#include <heapcore/util/text.h>

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

enum {
	LONGEST_MANGLED = 4096,
	LONGEST_DEMANGLED = 16 << 10
};

struct sink {
	struct hc_text text;
	jmp_buf overflow;
};

typedef int demangler(const char *mangled, int options, demangle_callbackref emit, void *context);

static void collect(const char *chars, size_t length, void *context)
{
	struct sink *sink = context;

	if (sink->text.length + length > LONGEST_DEMANGLED)
		longjmp(sink->overflow, 1);
	hc_text_append(&sink->text, chars, length);
}

static bool fill_sink(struct sink *sink, demangler *demangle, const char *mangled, int options)
{
	if (setjmp(sink->overflow))
		return false;
	return demangle(mangled, options, collect, sink);
}

// Back references let a short name expand exponentially, so the output is bounded. NULL on failure.
static char *run_demangler(demangler *demangle, const char *mangled, int options)
{
	struct sink sink = {0};

	if (strlen(mangled) <= LONGEST_MANGLED && fill_sink(&sink, demangle, mangled, options))
		return sink.text.chars;
	free(sink.text.chars);
	return NULL;
}

static bool is_name_char(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

static bool is_default_argument(const char *argument, enum hc_language language)
{
	static const char *const defaults[] = {"std::allocator<",
					       "std::char_traits<",
					       "std::less<",
					       "std::hash<",
					       "std::equal_to<",
					       "std::default_delete<",
					       "(__gnu_cxx::_Lock_policy)",
					       "absl::hash_internal::Hash<",
					       "absl::container_internal::StringHash",
					       "absl::container_internal::StringEq"};

	if (language == HC_LANGUAGE_RUST)
		return !strcmp(argument, "Global") || !strcmp(argument, "RandomState");
	for (size_t i = 0; i < HC_LENGTH(defaults); i++)
		if (hc_starts_with(argument, defaults[i]))
			return true;
	return false;
}

// Takes a C++ phrase that has a plainer spelling, and returns its length or 0.
static size_t respell(const char *rest, struct hc_text *out)
{
	static const char *const phrases[][2] = {
		{"__cxx11::", ""},
		{"__1::", ""},
		{"__ndk1::", ""},
		{"long long unsigned int", "unsigned long long"},
		{"long long int", "long long"},
		{"long unsigned int", "unsigned long"},
		{"long int", "long"},
		{"short unsigned int", "unsigned short"},
		{"short int", "short"},
	};

	// Abseil's namespace for one release.
	if ((hc_starts_with(rest, "absl::lts_2") || hc_starts_with(rest, "absl::debian")) &&
	    strstr(rest + strlen("absl::"), "::")) {
		hc_text_add(out, "absl");
		return strstr(rest + strlen("absl::"), "::") - rest;
	}
	for (size_t i = 0; i < HC_LENGTH(phrases); i++) {
		size_t length = strlen(phrases[i][0]);
		if (!strncmp(rest, phrases[i][0], length) &&
		    !(is_name_char(rest[length - 1]) && is_name_char(rest[length]))) {
			hc_text_add(out, phrases[i][1]);
			return length;
		}
	}
	return 0;
}

// The length of "alloc::vec::" before a type of Rust's standard library, or 0.
static size_t standard_path(const char *rest)
{
	const char *at = rest;

	if (!hc_starts_with(at, "std::") && !hc_starts_with(at, "core::") &&
	    !hc_starts_with(at, "alloc::"))
		return 0;
	while (islower((unsigned char)*at)) {
		while (is_name_char(*at))
			at++;
		if (!hc_starts_with(at, "::"))
			return 0;
		at += 2;
	}
	// A static, such as std::io::stdio::STDOUT, keeps its path.
	size_t capitals = strspn(at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
	return isupper((unsigned char)*at) && islower((unsigned char)at[capitals]) ? at - rest : 0;
}

static void name_strings(struct hc_text *out)
{
	static const char *const names[][2] = {
		{"std::basic_string<char>", "std::string"},
		{"std::basic_string<wchar_t>", "std::wstring"},
		{"std::basic_string_view<char>", "std::string_view"},
	};

	for (size_t i = 0; i < HC_LENGTH(names); i++) {
		size_t length = strlen(names[i][0]);
		if (out->length >= length &&
		    !strcmp(out->chars + out->length - length, names[i][0])) {
			hc_text_truncate(out, out->length - length);
			hc_text_add(out, names[i][1]);
		}
	}
}

// `marks` has the place in `out` of each open bracket, and of each comma inside those.
static void close_bracket(struct hc_text *out, hc_u32s *marks, char bracket,
			  enum hc_language language)
{
	bool may_drop = bracket == '>';

	while (marks->count && out->chars[HC_LAST(marks)] == ',') {
		uint32_t comma = HC_POP(marks);
		may_drop = may_drop && is_default_argument(out->chars + comma + 2, language);
		if (may_drop)
			hc_text_truncate(out, comma);
	}
	marks->count -= marks->count > 0;
	hc_text_append(out, &bracket, 1);
	name_strings(out);
}

char *hc_simplify_name(const char *name, enum hc_language language)
{
	HC_FREE_VEC hc_u32s marks = {0};
	struct hc_text out = {0};
	bool is_rust = language == HC_LANGUAGE_RUST;

	hc_text_add(&out, "");
	for (const char *at = name; *at;) {
		bool starts_word = at == name || !is_name_char(at[-1]);
		size_t taken = 0;
		if (hc_starts_with(at, "[abi:"))
			taken = strcspn(at, "]") + (strchr(at, ']') != NULL);
		else if (starts_word && !is_rust)
			taken = respell(at, &out);
		else if (starts_word && (at == name || at[-1] != ':'))
			taken = standard_path(at);
		if (taken) {
			at += taken;
			continue;
		}
		char c = *at++;
		if (c == '<' || c == '(' || c == ',')
			HC_PUSH(&marks, out.length);
		if (c == ',') {
			hc_text_add(&out, ", ");
			at += *at == ' ';
		} else if (c == ')' || (c == '>' && at - name > 1 && at[-2] != '-')) {
			close_bracket(&out, &marks, c, language);
		} else if (c != ' ' || !*at || !strchr(is_rust ? ">" : ">*&", *at)) {
			hc_text_append(&out, &c, 1);
		}
	}
	return hc_text_take(&out);
}

char *hc_demangle(const char *symbol)
{
	HC_FREE char *bare = hc_strndup(symbol, strcspn(symbol, "@"));
	char *suffix = strstr(bare, ".llvm.");

	if (suffix)
		*suffix = '\0';
	if (bare[0] == '_') {
		HC_FREE char *rust = run_demangler(rust_demangle_callback, bare, DMGL_NO_OPTS);
		if (rust)
			return hc_simplify_name(rust, HC_LANGUAGE_RUST);
		HC_FREE char *cxx = run_demangler(cplus_demangle_v3_callback, bare, DMGL_ANSI);
		if (cxx)
			return hc_simplify_name(cxx, HC_LANGUAGE_CXX);
	}
	// No C name has a dot. Go's have, but never before a digit or one of these words.
	for (char *dot = strchr(bare, '.'); dot && dot != bare; dot = strchr(dot + 1, '.'))
		if (isdigit((unsigned char)dot[1]) || hc_starts_with(dot, ".cold") ||
		    hc_starts_with(dot, ".isra.") || hc_starts_with(dot, ".part.") ||
		    hc_starts_with(dot, ".constprop.") || hc_starts_with(dot, ".lto_priv."))
			return hc_strndup(bare, dot - bare);
	return HC_TAKE(bare);
}

char *hc_demangle_in_full(const char *symbol)
{
	HC_FREE char *bare = hc_strndup(symbol, strcspn(symbol, "@."));

	return run_demangler(cplus_demangle_v3_callback, bare, DMGL_PARAMS | DMGL_ANSI)
		       ?: HC_TAKE(bare);
}

char *hc_demangle_type(const char *mangled)
{
	const char *bare = mangled + (mangled[0] == '*');
	char *name = run_demangler(cplus_demangle_v3_callback, bare,
				   DMGL_TYPES | DMGL_PARAMS | DMGL_ANSI);

	return name ? name : hc_strdup(bare);
}

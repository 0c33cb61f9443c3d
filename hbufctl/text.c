// SPDX-License-Identifier: MIT
/* Making text of names that can hold any byte, and of sizes. */
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "hbufctl.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"
#define LAST_CODE_POINT 0x10ffff

void *need(void *memory)
{
	if (!memory) {
		fputs("hbufctl: out of memory\n", stderr);
		exit(EXIT_FAILURE);
	}
	return memory;
}

void free_indirect(void *variable)
{
	free(*(void **)variable);
}

static char *vformat(const char *pattern, va_list args)
{
	char *text;

	return need(vasprintf(&text, pattern, args) < 0 ? NULL : text);
}

char *format(const char *pattern, ...)
{
	va_list args;
	char *text;

	va_start(args, pattern);
	text = vformat(pattern, args);
	va_end(args);
	return text;
}

/* The length of the character that @bytes starts with, or 0 if it is not one. */
static size_t decode(const char *bytes, wchar_t *c)
{
	ssize_t len = mbrtowc(c, bytes, strnlen(bytes, MB_CUR_MAX), &(mbstate_t){});

	return len > 0 && *c <= LAST_CODE_POINT ? len : 0;
}

/* libc calls these printable, but they can make a terminal reorder the rest of the line. */
static bool sets_direction(wchar_t c)
{
	return wcschr(L"\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069",
		      c);
}

/* Writes the bytes of whatever a terminal would not just show as \xNN, and doubles a backslash. */
char *printable(const char *bytes)
{
	char *text = need(malloc(strlen(bytes) * strlen("\\xNN") + 1)), *end = text;

	while (*bytes) {
		wchar_t c;
		size_t len = decode(bytes, &c);

		if (!len || !iswprint(c) || sets_direction(c)) {
			end += sprintf(end, "\\x%02x", (unsigned char)*bytes++);
			continue;
		}
		if (c == L'\\')
			*end++ = '\\';
		end = mempcpy(end, bytes, len);
		bytes += len;
	}
	*end = '\0';
	return text;
}

/* JSON is UTF-8 whatever the user's locale is. */
char *valid_utf8(const char *bytes)
{
	char *text = need(malloc(strlen(bytes) * strlen(REPLACEMENT_CHARACTER) + 1)), *end = text;
	static locale_t utf8;
	locale_t users;

	utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	if (!utf8)
		fail("JSON needs the C.UTF-8 locale, which libc lacks: install libc's own locales");
	users = uselocale(utf8);
	while (*bytes) {
		wchar_t c;
		size_t len = decode(bytes, &c);

		end = len ? mempcpy(end, bytes, len) : stpcpy(end, REPLACEMENT_CHARACTER);
		bytes += len ?: 1;
	}
	uselocale(users);
	*end = '\0';
	return text;
}

/* Exact where that is short, as in 64M; otherwise to one decimal place. */
char *size_text(uint64_t bytes)
{
	static const char suffixes[] = "KMGTPE";
	uint64_t unit = 1024;
	int power = 0;

	if (bytes < unit)
		return format("%" PRIu64, bytes);
	for (; bytes / unit >= 1024; power++)
		unit *= 1024;
	return format("%.*f%c", bytes % unit != 0, (double)bytes / (double)unit, suffixes[power]);
}

char *time_text(uint64_t ms)
{
	if (ms < 1000)
		return format("%" PRIu64 "ms", ms);
	return ms < 600000 ? format("%.1fs", (double)ms / 1000) :
			     format("%" PRIu64 "min", ms / 60000);
}

void complain(const char *pattern, ...)
{
	char *bytes, *text;
	va_list args;

	va_start(args, pattern);
	bytes = vformat(pattern, args);
	va_end(args);
	text = printable(bytes);
	fprintf(stderr, "hbufctl: %s\n", text);
	free(text);
	free(bytes);
}

void finish_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		fail("cannot write to standard output: %s", strerror(errno));
}

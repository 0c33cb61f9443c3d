// SPDX-License-Identifier: MIT
/* What the stages say, and how they give up. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "demo.h"

static const char *role = "demo";

void set_role(const char *name)
{
	role = name;
}

/* The streams are line-buffered, so the lines of different processes do not mix. */
static void print_line(FILE *stream, const char *format, va_list args)
{
	fprintf(stream, "%s: ", role);
	vfprintf(stream, format, args);
	fputc('\n', stream);
}

void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(stdout, format, args);
	va_end(args);
}

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(stderr, format, args);
	va_end(args);
	exit(EXIT_FAILURE);
}

/* Passes on what an hbuf call returned, unless it failed. */
int check(int result, const char *action)
{
	if (result < 0)
		die("cannot %s: %s", action, hbuf_strerror(result));
	return result;
}

/* A copy of a file's name, to be freed, with \xNN for any byte that is not text. */
char *printable(const char *name)
{
	char *text = calloc(strlen(name) + 1, strlen("\\xNN")), *end = text;

	if (!text)
		die("out of memory");
	while (*name) {
		wchar_t letter;
		int len = mbtowc(&letter, name, strlen(name));

		if (len > 0 && iswprint(letter)) {
			end = mempcpy(end, name, len);
			name += len;
		} else {
			end += sprintf(end, "\\x%02x", (unsigned char)*name++);
		}
	}
	return text;
}

// SPDX-License-Identifier: MIT
/* A pool's parameters as text. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/client.h"

#define SEPARATORS ", \t\r\n"

static const char size_suffixes[] = "KMGT";
static const char *const preset_names[] = { "one", "split", "each" };

enum notation {
	SIZE,
	DECIMAL,
	OCTAL
};

/* One member of struct hbuf_pool_params: @count numbers of @width bytes. */
struct field {
	const char *name;
	enum notation notation;
	size_t offset;
	size_t width;
	size_t count;
};

#define MEMBER(name) (((struct hbuf_pool_params *)0)->name)
#define FIELD(name, notation, element)                                                             \
	{                                                                                          \
#name, notation, offsetof(struct hbuf_pool_params, name), sizeof(MEMBER(element)), \
			sizeof(MEMBER(name)) / sizeof(MEMBER(element))                             \
	}
#define SCALAR(name, notation) FIELD(name, notation, name)
#define ARRAY(name, notation) FIELD(name, notation, name[0])

static const struct field fields[] = {
	SCALAR(size, SIZE),	    SCALAR(max_size, SIZE),
	SCALAR(segment_size, SIZE), SCALAR(quota, SIZE),
	SCALAR(reader_quota, SIZE), SCALAR(align, SIZE),
	SCALAR(align_from, SIZE),   ARRAY(block_size, SIZE),
	ARRAY(arena_of, DECIMAL),   SCALAR(key_mode, OCTAL),
	SCALAR(key_group, DECIMAL), SCALAR(memory_flags, DECIMAL),
	SCALAR(node, DECIMAL),	    {},
};

int hbuf_params_arenas(struct hbuf_pool_params *params, enum hbuf_arenas preset)
{
	if ((unsigned int)preset > HBUF_ARENAS_EACH)
		return -EINVAL;
	for (int type = 0; type < HBUF_TYPES; type++)
		params->arena_of[type] = preset == HBUF_ARENAS_EACH ?
						 type :
						 preset == HBUF_ARENAS_SPLIT && type;
	return 0;
}

static uint64_t load(const struct hbuf_pool_params *params, const struct field *field, size_t i)
{
	const void *at = (const void *)params + field->offset + i * field->width;

	if (field->width == sizeof(uint8_t))
		return *(const uint8_t *)at;
	return field->width == sizeof(uint32_t) ? *(const uint32_t *)at : *(const uint64_t *)at;
}

/* Returns false if the value does not fit. */
static bool store(struct hbuf_pool_params *params, const struct field *field, size_t i,
		  uint64_t value)
{
	void *at = (void *)params + field->offset + i * field->width;

	if (field->width == sizeof(uint8_t))
		*(uint8_t *)at = value;
	else if (field->width == sizeof(uint32_t))
		*(uint32_t *)at = value;
	else
		*(uint64_t *)at = value;
	return load(params, field, i) == value;
}

static void print_number(FILE *out, enum notation notation, uint64_t value)
{
	int power = 0;

	for (; notation == SIZE && value && !(value % 1024) && size_suffixes[power]; power++)
		value /= 1024;
	fprintf(out, notation == OCTAL ? "%#" PRIo64 : "%" PRIu64, value);
	if (power)
		fputc(size_suffixes[power - 1], out);
}

/* The last number of a list stands for the rest. */
static void print_field(FILE *out, const struct hbuf_pool_params *params, const struct field *field)
{
	size_t count = field->count;

	while (count > 1 && load(params, field, count - 1) == load(params, field, count - 2))
		count--;
	if (count == 1 && !load(params, field, 0))
		return;
	fprintf(out, "%s%s", ftell(out) ? "," : "", field->name);
	for (size_t i = 0; i < count; i++) {
		fputc(i ? ':' : '=', out);
		print_number(out, field->notation, load(params, field, i));
	}
}

int hbuf_params_format(const struct hbuf_pool_params *params, char *text, size_t size)
{
	char *whole;
	size_t len;
	FILE *out = open_memstream(&whole, &len);
	int ret;

	if (!out)
		return -ENOMEM;
	for (const struct field *field = fields; field->name; field++)
		print_field(out, params, field);
	if (params->provider[0])
		fprintf(out, "%sprovider=%.*s", ftell(out) ? "," : "",
			(int)sizeof(params->provider), params->provider);

	ret = fclose(out) || !whole ? -ENOMEM : len >= size ? -ERANGE : 0;
	if (!ret)
		memcpy(text, whole, len + 1);
	free(whole);
	return ret;
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

static bool ends_value(char c)
{
	return c == ':' || strchr(SEPARATORS, c);
}

/* Scales *@value by a unit that follows, as in "1.5G" or "64 MiB". Returns where it ends. */
static const char *parse_unit(const char *text, uint64_t *value)
{
	double fraction = 0, weight = 1;
	const char *unit, *suffix;
	uint64_t part;
	int shift = 0;

	if (*text == '.')
		for (text++; isdigit((unsigned char)*text); text++)
			fraction += (*text - '0') * (weight /= 10);

	unit = skip_blanks(text);
	suffix = *unit ? strchr(size_suffixes, toupper((unsigned char)*unit)) : NULL;
	if (suffix) {
		shift = 10 * (suffix - size_suffixes + 1);
		unit += 1 + (tolower((unsigned char)unit[1]) == 'i');
	}
	unit += toupper((unsigned char)*unit) == 'B';
	/* Then it was the next name that began with such a letter, or a wrong unit. */
	if (!ends_value(*unit))
		return fraction ? NULL : text;

	if (*value > UINT64_MAX >> shift || (fraction && !shift))
		return NULL;
	part = (uint64_t)(fraction * (double)(UINT64_C(1) << shift));
	return __builtin_add_overflow(*value << shift, part, value) ? NULL : unit;
}

/* Returns where the number ends, or NULL. */
static const char *parse_number(const char *text, enum notation notation, uint64_t *value)
{
	bool hex = !strncasecmp(text, "0x", 2);
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, notation == OCTAL ? 8 : hex ? 16 : 10);
	if (errno)
		return NULL;
	text = notation == SIZE ? parse_unit(end, value) : end;
	return text && ends_value(*text) ? text : NULL;
}

static const char *parse_numbers(const char *text, const struct field *field,
				 struct hbuf_pool_params *params, const char **fault)
{
	uint64_t value = 0;

	for (size_t i = 0; i < field->count; i++) {
		if (!i || *text == ':')
			text = parse_number(text + !!i, field->notation, &value);
		if (!text || !store(params, field, i, value))
			return NULL;
	}
	*fault = "has too many numbers";
	return *text == ':' ? NULL : text;
}

static bool is_word(const char *text, size_t len, const char *word)
{
	return strlen(word) == len && !strncasecmp(text, word, len);
}

static const char *parse_preset(const char *text, struct hbuf_pool_params *params)
{
	size_t len = strcspn(text, SEPARATORS);

	for (int preset = 0; preset <= HBUF_ARENAS_EACH; preset++)
		if (is_word(text, len, preset_names[preset]))
			return hbuf_params_arenas(params, preset) ? NULL : text + len;
	return NULL;
}

static const char *parse_provider(const char *text, struct hbuf_pool_params *params)
{
	size_t len = strcspn(text, SEPARATORS);

	if (!len || len >= sizeof(params->provider))
		return NULL;
	memset(params->provider, 0, sizeof(params->provider));
	memcpy(params->provider, text, len);
	return text + len;
}

/* Returns where the setting ends; or NULL, with what is wrong with it in *@fault. */
static const char *parse_setting(const char *text, struct hbuf_pool_params *params,
				 const char **fault)
{
	static const char *const expected[] = {
		[SIZE] = "needs a size that fits, such as 4096, 64M or 1.5GiB",
		[DECIMAL] = "needs a whole number that fits",
		[OCTAL] = "needs a mode in octal, such as 0660",
	};
	size_t len = strcspn(text, "=" SEPARATORS);
	const char *value = skip_blanks(text + len);

	*fault = "is not of the form name=value";
	if (*value != '=')
		return NULL;
	value = skip_blanks(value + 1);

	*fault = "needs one, split or each";
	if (is_word(text, len, "arenas"))
		return parse_preset(value, params);
	*fault = "needs a name of up to 15 bytes, such as pages";
	if (is_word(text, len, "provider"))
		return parse_provider(value, params);
	for (const struct field *field = fields; field->name; field++) {
		*fault = expected[field->notation];
		if (is_word(text, len, field->name))
			return parse_numbers(value, field, params, fault);
	}
	*fault = "names no parameter of a pool";
	return NULL;
}

int hbuf_params_parse(struct hbuf_pool_params *params, const char *text, char *why, size_t why_size)
{
	struct hbuf_pool_params parsed = {};
	const char *fault, *next;

	for (; *(text += strspn(text, SEPARATORS)); text = next) {
		char quoted[48] = "";

		next = parse_setting(text, &parsed, &fault);
		if (next)
			continue;
		/* The sentence is for a terminal, so it must carry no control character. */
		for (size_t i = 0; i < sizeof(quoted) - 1 && !strchr(",\r\n", text[i]); i++)
			quoted[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
		if (why)
			snprintf(why, why_size, "'%s' %s.", quoted, fault);
		return -EINVAL;
	}
	*params = parsed;
	return 0;
}

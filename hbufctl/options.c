// SPDX-License-Identifier: MIT
/* The command line. */
#include <ctype.h>
#include <getopt.h>
#include <grp.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "hbufctl.h"

#define DEFAULT_INTERVAL_MS 1000
#define MAX_SECONDS 1e9

#define misuse(pattern, ...) \
	(complain(pattern ". Try 'hbufctl --help'.", ##__VA_ARGS__), exit(EXIT_USAGE))

static const char help[] =
	"Usage: hbufctl [show] [KEY...]          who uses each pool's memory, and what is stuck\n"
	"       hbufctl list [KEY...]            one line for each pool\n"
	"       hbufctl hold KEY                 keep a pool open until SIGINT or SIGTERM\n"
	"       hbufctl send KEY CHANNEL [FILE]  send a file, or standard input\n"
	"       hbufctl recv KEY CHANNEL         write one stream to standard output\n"
	"       hbufctl record KEY CHANNEL FILE  keep one stream in a new MCAP file\n"
	"       hbufctl replay KEY CHANNEL FILE  send it again, with the same timing\n"
	"       hbufctl unlink KEY CHANNEL       remove a channel, or with --queue NAME a queue\n"
	"       hbufctl unlink KEY --table NAME  remove a table\n"
	"       hbufctl run -- COMMAND...        run a command with a server instead of the module\n"
	"       hbufctl serve SOCKET             be such a server until SIGINT or SIGTERM\n"
	"\n"
	"KEY is a pool's key file. With none, show and list find every pool that you can open.\n"
	"\n"
	"show and list:\n"
	"  -j, --json              print JSON, with sizes in bytes\n"
	"  -w, --watch             inspect again every second\n"
	"  -i, --interval SECONDS  likewise, this often\n"
	"  -c, --count N           likewise, N times in all\n"
	"hold, send and replay, which create the pool if there is none:\n"
	"  -s, --size SIZE         its size, such as 64M (the default), 64MiB or 1.5G\n"
	"      --max-size SIZE     the size that it may grow to\n"
	"      --mode MODE         the key file's permissions, in octal (0600)\n"
	"      --group GROUP       the key file's group\n"
	"      --params TEXT       any other parameters, such as quota=8M,align=4K\n"
	"send:\n"
	"      --chunk SIZE        the most in one message (1M, or less in a small pool)\n"
	"      --fast              make it a fast channel\n"
	"send and replay:\n"
	"      --wait              stay until everything has been received\n"
	"      --broadcast         send only to subscribers\n"
	"recv, and record, which always subscribes:\n"
	"  -f, --follow            go on from one stream to the next\n"
	"      --subscribe         get a copy of each message, and take none from others\n"
	"      --queue NAME        likewise, through a named queue\n"
	"      --block             likewise, and make the sender wait rather than lose messages\n"
	"send, recv and record:\n"
	"      --type TYPE         refuse a channel of another type, such as acme.Frame/2\n"
	"those and replay:\n"
	"  -t, --timeout SECONDS   fail if any one wait for the other side lasts this long\n"
	"run and serve:\n"
	"      --memory-limit SIZE the most in all pools (half of the machine's or the cgroup's)\n"
	"      --mode MODE         the socket's permissions, in octal (0600)\n"
	"      --group GROUP       the socket's group\n"
	"\n"
	"With HBUF_SERVER=SOCKET in the environment, programs use that server.\n"
	"The exit status is 0 for success, 1 for a failure and 2 for a wrong command line.\n"
	"hbufctl(1) explains the columns.\n";

/* Those without a short form. */
enum {
	MAX_SIZE = 1,
	MODE,
	GROUP,
	PARAMS,
	CHUNK,
	WAIT,
	BROADCAST,
	FAST,
	SUBSCRIBE,
	QUEUE,
	MEMORY_LIMIT,
	BLOCK,
	TYPE,
	TABLE
};

static const struct option options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "json", no_argument, NULL, 'j' },
	{ "watch", no_argument, NULL, 'w' },
	{ "interval", required_argument, NULL, 'i' },
	{ "count", required_argument, NULL, 'c' },
	{ "size", required_argument, NULL, 's' },
	{ "max-size", required_argument, NULL, MAX_SIZE },
	{ "mode", required_argument, NULL, MODE },
	{ "group", required_argument, NULL, GROUP },
	{ "params", required_argument, NULL, PARAMS },
	{ "chunk", required_argument, NULL, CHUNK },
	{ "wait", no_argument, NULL, WAIT },
	{ "broadcast", no_argument, NULL, BROADCAST },
	{ "fast", no_argument, NULL, FAST },
	{ "follow", no_argument, NULL, 'f' },
	{ "subscribe", no_argument, NULL, SUBSCRIBE },
	{ "queue", required_argument, NULL, QUEUE },
	{ "block", no_argument, NULL, BLOCK },
	{ "type", required_argument, NULL, TYPE },
	{ "table", required_argument, NULL, TABLE },
	{ "memory-limit", required_argument, NULL, MEMORY_LIMIT },
	{ "timeout", required_argument, NULL, 't' },
	{},
};

#define INSPECT_OPTIONS 'j', 'w', 'i', 'c'
#define POOL_OPTIONS 's', MAX_SIZE, MODE, GROUP, PARAMS
#define SEND_OPTIONS POOL_OPTIONS, WAIT, BROADCAST, 't'
#define RECV_OPTIONS 'f', SUBSCRIBE, QUEUE, BLOCK, TYPE, 't'

/* The first is the default. */
static const struct command {
	const char *name;
	command_fn *run;
	const char *synopsis;
	int min_args, max_args;
	char options[ARRAY_SIZE(options)];
} commands[] = {
	{ "show", run_show, "[KEY...]", 0, INT_MAX, { INSPECT_OPTIONS } },
	{ "list", run_list, "[KEY...]", 0, INT_MAX, { INSPECT_OPTIONS } },
	{ "hold", run_hold, "[--size SIZE] KEY", 1, 1, { POOL_OPTIONS } },
	{ "send", run_send, "KEY CHANNEL [FILE]", 2, 3, { SEND_OPTIONS, CHUNK, FAST, TYPE } },
	{ "recv", run_recv, "KEY CHANNEL", 2, 2, { RECV_OPTIONS } },
	{ "record", run_record, "KEY CHANNEL FILE", 3, 3, { RECV_OPTIONS } },
	{ "replay", run_replay, "KEY CHANNEL FILE", 3, 3, { SEND_OPTIONS } },
	{ "unlink", run_unlink, "KEY {CHANNEL | --table NAME}", 1, 2, { QUEUE, TABLE } },
	{ "run", run_run, "-- COMMAND...", 1, INT_MAX, { MEMORY_LIMIT, MODE, GROUP } },
	{ "serve", run_serve, "SOCKET", 1, 1, { MEMORY_LIMIT, MODE, GROUP } },
};

/* For each option, its argument; "" if it takes none; or NULL if it was not given. */
typedef const char *given_options[UCHAR_MAX + 1];

static _Noreturn void print_help(void)
{
	fputs(help, stdout);
	finish_output();
	exit(EXIT_SUCCESS);
}

static const char *option_name(int id)
{
	const struct option *option = options;

	while (option->name && option->val != id)
		option++;
	return option->name;
}

/* getopt's own messages would print the argument as it is. */
static void read_options(int argc, char **argv, given_options given)
{
	/* Once the command that is to be run has begun, options are its own. */
	bool runs = argc > 1 && !strcmp(argv[1], "run");
	const char *letters = runs ? "+:hjwi:c:s:ft:" : ":hjwi:c:s:ft:";
	int id;

	optind += runs;
	while ((id = getopt_long(argc, argv, letters, options, NULL)) >= 0) {
		if (id == 'h')
			print_help();
		if (id == ':')
			misuse("--%s needs a value", option_name(optopt));
		if (id == '?' && optopt && option_name(optopt))
			misuse("--%s takes no value", option_name(optopt));
		if (id == '?' && optopt)
			misuse("there is no option -%c", optopt);
		if (id == '?')
			misuse("there is no option '%s'", argv[optind - 1]);
		given[id] = optarg ?: "";
	}
	if (runs)
		argv[--optind] = argv[1];
}

static const struct command *take_command(struct request *request)
{
	const char *word = request->nr_args ? request->args[0] : NULL;

	for (size_t i = 0; word && i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(word, commands[i].name)) {
			request->args++;
			request->nr_args--;
			return &commands[i];
		}
	}
	if (word && !strcmp(word, "help"))
		print_help();
	if (word && !strchr(word, '/') && access(word, F_OK))
		misuse("'%s' is not a key file, nor a command", word);
	return &commands[0];
}

static uint64_t parse_size(given_options given, int id)
{
	autofree char *setting = format("size=%s", given[id]);
	struct hbuf_pool_params params;

	if (strpbrk(given[id], ",=") || hbuf_params_parse(&params, setting, NULL, 0) ||
	    !params.size)
		misuse("--%s needs a size such as 4096, 64M or 1.5GiB, not '%s'", option_name(id),
		       given[id]);
	return params.size;
}

static uint64_t parse_ms(given_options given, int id)
{
	char *unit;
	double seconds = strtod(given[id], &unit);
	bool in_ms = !strcmp(unit, "ms");

	seconds /= in_ms ? 1000 : 1;
	if (!(seconds >= 0.001 && seconds <= MAX_SECONDS) ||
	    (*unit && !in_ms && strcmp(unit, "s") != 0))
		misuse("--%s needs a time such as 2, 0.5 or 250ms, of 1ms at least, not '%s'",
		       option_name(id), given[id]);
	return (uint64_t)(seconds * 1e6) / 1000;
}

/* Returns 0 unless all of @text is a number from 1 to @max. */
static uint64_t parse_whole(const char *text, int base, uint64_t max)
{
	char *end;
	uint64_t number = strtoull(text, &end, base);

	return isdigit((unsigned char)*text) && !*end && number <= max ? number : 0;
}

static uint32_t parse_group(const char *text)
{
	const struct group *group = getgrnam(text);
	uint32_t gid = group ? group->gr_gid : parse_whole(text, 10, UINT32_MAX - 1);

	if (!gid && !group && strcmp(text, "0") != 0)
		misuse("--group: there is no group '%s'", text);
	return gid;
}

static void parse_pool_options(given_options given, struct request *request)
{
	struct hbuf_pool_params *params = &request->params;
	char why[256];

	if (given[PARAMS] && hbuf_params_parse(params, given[PARAMS], why, sizeof(why))) {
		complain("--params: %s", why);
		exit(EXIT_USAGE);
	}
	if (given['s'])
		params->size = parse_size(given, 's');
	if (given[MAX_SIZE])
		params->max_size = parse_size(given, MAX_SIZE);
	if (given[MODE] && !(params->key_mode = parse_whole(given[MODE], 8, 0777)))
		misuse("--mode needs permissions in octal, such as 0660, not '%s'", given[MODE]);
	if (given[GROUP])
		params->key_group = parse_group(given[GROUP]);
	request->has_params = given[PARAMS] || given['s'] || given[MAX_SIZE] || given[MODE] ||
			      given[GROUP];
}

static void parse_options(given_options given, struct request *request)
{
	request->json = given['j'];
	if (given['w'] || given['c'])
		request->interval_ms = DEFAULT_INTERVAL_MS;
	if (given['i'])
		request->interval_ms = parse_ms(given, 'i');
	if (given['c'] && !(request->count = parse_whole(given['c'], 10, INT64_MAX)))
		misuse("--count needs a whole number above 0, not '%s'", given['c']);

	parse_pool_options(given, request);
	if (given['t'])
		request->timeout_ms = parse_ms(given, 't');
	if (given[CHUNK])
		request->chunk = parse_size(given, CHUNK);
	if (given[MEMORY_LIMIT])
		request->memory_limit = parse_size(given, MEMORY_LIMIT);
	request->wait = given[WAIT];
	request->broadcast = given[BROADCAST];
	request->fast = given[FAST];
	request->follow = given['f'];
	request->subscribe = given[SUBSCRIBE] || given[QUEUE] || given[BLOCK];
	request->queue = given[QUEUE];
	request->block = given[BLOCK];
	request->type = given[TYPE];
	request->table = given[TABLE];
}

/* Before a pool is created, or waited for, in vain. */
static void check_name(const char *what, const char *name)
{
	size_t most = sizeof((struct hbuf_chan_report){}.name) - 1;

	if (name && (!*name || strlen(name) > most))
		misuse("a %s's name has 1 to %zu bytes, unlike '%s'", what, most, name);
}

command_fn *parse_request(int argc, char **argv, struct request *request)
{
	const struct command *command;
	given_options given = {};

	read_options(argc, argv, given);
	request->args = argv + optind;
	request->nr_args = argc - optind;
	command = take_command(request);

	for (const struct option *option = options; option->name; option++)
		if (given[option->val] && !strchr(command->options, option->val))
			misuse("%s has no option --%s", command->name, option->name);
	if (request->nr_args < command->min_args || request->nr_args > command->max_args)
		misuse("too %s arguments for 'hbufctl %s %s'",
		       request->nr_args < command->min_args ? "few" : "many", command->name,
		       command->synopsis);

	parse_options(given, request);
	request->subscribe |= command->run == run_record;
	if (command->run == run_unlink &&
	    (request->table ? request->nr_args > 1 || request->queue : request->nr_args < 2))
		misuse("unlink needs either a channel or --table");
	if (strstr(command->synopsis, "CHANNEL") && request->nr_args > 1)
		check_name("channel", request->args[1]);
	check_name("queue", request->queue);
	check_name("type", request->type);
	check_name("table", request->table);
	return command->run;
}

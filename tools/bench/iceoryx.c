// SPDX-License-Identifier: MIT
#include <err.h>
#include <iceoryx_binding_c/log.h>
#include <iceoryx_binding_c/runtime.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "iceoryx.h"

#define MAX_PORTS 8

static pid_t roudi;

pid_t fork_child(int last_signal)
{
	pid_t child = fork();

	MUST_SYS(child);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, last_signal);
		MUST(freopen("/dev/null", "w", stdout) ? 0 : -errno);
	}
	return child;
}

static void stop_roudi(void)
{
	kill(roudi, SIGTERM);
	waitpid(roudi, NULL, 0);
}

void join_iceoryx(void)
{
	char name[64];

	snprintf(name, sizeof(name), "hbuf-bench-%d", getpid());
	iox_set_loglevel(Iceoryx_LogLevel_Off);
	iox_runtime_init(name);
}

void start_iceoryx(void)
{
	roudi = fork_child(SIGTERM);
	if (!roudi) {
		execlp("iox-roudi", "iox-roudi", "-l", "error", "-c", "tools/bench/roudi.toml",
		       NULL);
		err(1, "iox-roudi");
	}
	/* Registered first, so that it runs after the runtime has said goodbye. */
	atexit(stop_roudi);
	join_iceoryx();
}

iox_pub_t iceoryx_publisher(const char *topic)
{
	static iox_pub_storage_t storage[MAX_PORTS], *next = storage;
	iox_pub_options_t options;

	iox_pub_options_init(&options);
	return iox_pub_init(next++, "hbuf", "bench", topic, &options);
}

iox_sub_t iceoryx_subscriber(const char *topic)
{
	static iox_sub_storage_t storage[MAX_PORTS], *next = storage;
	iox_sub_options_t options;
	iox_sub_t subscriber;

	iox_sub_options_init(&options);
	subscriber = iox_sub_init(next++, "hbuf", "bench", topic, &options);
	while (iox_sub_get_subscription_state(subscriber) != SubscribeState_SUBSCRIBED)
		usleep(10000);
	return subscriber;
}

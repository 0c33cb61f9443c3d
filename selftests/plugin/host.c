// SPDX-License-Identifier: MIT
/* Unloads the plugin that it is given, and then lets a thread that used it exit. */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>

static pthread_barrier_t step;

static void *use_plugin(void *plugin)
{
	int (*plugin_open)(void) = dlsym(plugin, "plugin_open");

	if (plugin_open())
		errx(1, "the plugin failed");
	pthread_barrier_wait(&step);
	pthread_barrier_wait(&step);
	return NULL;
}

int main(int argc, char **argv)
{
	void *plugin = dlopen(argv[1], RTLD_NOW);
	void (*plugin_close)(void);
	pthread_t thread;

	if (!plugin)
		errx(1, "%s", dlerror());
	plugin_close = dlsym(plugin, "plugin_close");
	if (pthread_barrier_init(&step, NULL, 2) ||
	    pthread_create(&thread, NULL, use_plugin, plugin))
		errx(1, "cannot start a thread");
	pthread_barrier_wait(&step);
	plugin_close();
	if (dlclose(plugin))
		errx(1, "%s", dlerror());
	pthread_barrier_wait(&step);
	return pthread_join(thread, NULL);
}

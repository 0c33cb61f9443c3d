// SPDX-License-Identifier: MIT
/* The program for the cases that need no module, with its CPUs and its DPDK. */
#include <err.h>
#include <rte_eal.h>
#include <rte_mempool.h>

#include "native.h"

/* DPDK binds the main thread to one of them. */
static cpu_set_t cpus;

bool has_two_cpus(const char *cases)
{
	if (CPU_COUNT(&cpus) < 2)
		warnx("the %s cases are left out: they need two CPUs", cases);
	return CPU_COUNT(&cpus) >= 2;
}

static int nth_cpu(int nr)
{
	int cpu = 0;

	for (nr %= CPU_COUNT(&cpus); !CPU_ISSET(cpu, &cpus) || nr--;)
		cpu++;
	return cpu;
}

pthread_t start_on_cpu(int nr, void *(*job)(void *arg), void *arg)
{
	pthread_attr_t attr;
	cpu_set_t own = {};
	pthread_t thread;

	CPU_SET(nth_cpu(nr), &own);
	pthread_attr_init(&attr);
	pthread_attr_setaffinity_np(&attr, sizeof(own), &own);
	MUST(-pthread_create(&thread, &attr, job, arg));
	pthread_attr_destroy(&attr);
	return thread;
}

void run_on_two_cpus(void *(*first)(void *count), void *(*second)(void *count), unsigned long count)
{
	pthread_t other = start_on_cpu(1, second, &count);

	pthread_join(start_on_cpu(0, first, &count), NULL);
	pthread_join(other, NULL);
}

void start_dpdk(void)
{
	char cpu[16];
	char *args[] = { "bench", "--no-huge", "--no-pci", "--no-shconf", "--no-telemetry",
			 "-m",	  "1536",      "-l",	   cpu,		  "--log-level=error" };
	static bool started;

	if (started)
		return;
	started = true;
	snprintf(cpu, sizeof(cpu), "%d", nth_cpu(0));
	if (rte_eal_init(RTE_DIM(args), args) < 0)
		errx(1, "DPDK did not start");
}

struct rte_mempool *make_mempool(const char *name, unsigned int count, unsigned int size)
{
	struct rte_mempool *made = rte_mempool_create(name, count, size, 256, 0, NULL, NULL, NULL,
						      NULL, SOCKET_ID_ANY,
						      RTE_MEMPOOL_F_NO_IOVA_CONTIG);

	if (!made)
		errx(1, "DPDK has no memory for its pool '%s'", name);
	return made;
}

/* With any argument, it runs the server's cases instead. */
int main(int argc, char **argv)
{
	MUST_SYS(sched_getaffinity(0, sizeof(cpus), &cpus));
	if (argc > 1) {
		bench_server_call();
		bench_server_latency();
		return 0;
	}
	bench_tables();
	bench_threads();
	bench_latency();
	bench_stream();
	bench_allocators();
	bench_refusals();
	return 0;
}

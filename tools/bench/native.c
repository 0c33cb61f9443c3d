// SPDX-License-Identifier: MIT
#include "native.h"

int main(void)
{
	bench_tables();
	bench_threads();
	/* These come last, as DPDK binds this thread to one CPU. */
	bench_allocators();
	bench_refusals();
	return 0;
}

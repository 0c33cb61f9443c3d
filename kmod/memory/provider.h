/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The providers of pool memory, by name. */
#ifndef HBUF_PROVIDER_H
#define HBUF_PROVIDER_H

#include "core/base/base.h"

extern const struct hbuf_provider hbuf_pages_provider;
extern const struct hbuf_provider hbuf_contig_provider;
extern const struct hbuf_provider hbuf_memfd_provider;

const struct hbuf_provider *hbuf_provider_get(const char *name);
void hbuf_provider_put(const struct hbuf_provider *provider);
int hbuf_provider_resolve(struct hbuf_pool_config *config);
int hbuf_provider_check(const struct hbuf_provider *provider,
			const struct hbuf_pool_config *config, const struct file *file);

#endif

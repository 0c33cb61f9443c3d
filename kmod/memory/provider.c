// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/module.h>
#include <linux/nodemask.h>
#include <linux/nospec.h>

#include "core/command/command.h"
#include "memory/provider.h"

struct hbuf_registration {
	struct list_head link;
	const struct hbuf_provider *provider;
};

static const struct hbuf_provider *const hbuf_own_providers[] = {
	&hbuf_pages_provider,
	&hbuf_contig_provider,
	&hbuf_memfd_provider,
};

/* Those of other modules. */
static LIST_HEAD(hbuf_providers);
static DEFINE_MUTEX(hbuf_providers_lock);

/* @name need not end in a NUL if it fills a config's field. */
static const struct hbuf_provider *hbuf_provider_find(const char *name)
{
	struct hbuf_registration *entry;

	lockdep_assert_held(&hbuf_providers_lock);
	for (int i = 0; i < ARRAY_SIZE(hbuf_own_providers); i++)
		if (!strncmp(hbuf_own_providers[i]->name, name, HBUF_MAX_PROVIDER_NAME))
			return hbuf_own_providers[i];
	list_for_each_entry(entry, &hbuf_providers, link)
		if (!strncmp(entry->provider->name, name, HBUF_MAX_PROVIDER_NAME))
			return entry->provider;
	return NULL;
}

static bool hbuf_provider_valid(const struct hbuf_provider *provider)
{
	if (!provider->name || !provider->name[0] ||
	    strlen(provider->name) >= HBUF_MAX_PROVIDER_NAME)
		return false;
	/* Some kernels let io_uring register only the mappings of shmem and hugetlbfs. */
	if ((provider->caps & HBUF_CAP_FIXED_IO) && !provider->mmap)
		return false;
	return provider->commit && provider->release && !(provider->caps & ~HBUF_PROVIDER_CAPS) &&
	       IS_ALIGNED(provider->max_segment_size, HBUF_MAX_ALIGN) &&
	       provider->max_segment_size <= HBUF_MAX_SEGMENT_SIZE;
}

/**
 * hbuf_provider_register() - let pools be created with a module's own memory
 * @provider: must last as long as its owner is loaded
 *
 * Anyone who can open /dev/hbuf can then ask for it; its create() may refuse them.
 *
 * Context: may sleep.
 * Return: 0, -EINVAL if @provider makes no sense, -EBUSY if its name is taken, or -ENOMEM.
 */
int hbuf_provider_register(const struct hbuf_provider *provider)
{
	struct hbuf_registration *entry;
	int ret = 0;

	if (!hbuf_provider_valid(provider))
		return -EINVAL;
	entry = kmalloc(sizeof(*entry), GFP_KERNEL);
	if (!entry)
		return -ENOMEM;
	entry->provider = provider;

	mutex_lock(&hbuf_providers_lock);
	if (hbuf_provider_find(provider->name))
		ret = -EBUSY;
	else
		list_add(&entry->link, &hbuf_providers);
	mutex_unlock(&hbuf_providers_lock);
	if (ret)
		kfree(entry);
	return ret;
}
EXPORT_SYMBOL_GPL(hbuf_provider_register);

/**
 * hbuf_provider_unregister() - let no more pools be created with a provider
 * @provider: as it was registered
 *
 * Pools that have it go on using it. In its owner's exit function there are none.
 *
 * Context: may sleep.
 */
void hbuf_provider_unregister(const struct hbuf_provider *provider)
{
	struct hbuf_registration *entry, *next;

	mutex_lock(&hbuf_providers_lock);
	list_for_each_entry_safe(entry, next, &hbuf_providers, link) {
		if (entry->provider == provider) {
			list_del(&entry->link);
			kfree(entry);
		}
	}
	mutex_unlock(&hbuf_providers_lock);
}
EXPORT_SYMBOL_GPL(hbuf_provider_unregister);

/* Returns the provider with a reference to its module, or NULL. */
const struct hbuf_provider *hbuf_provider_get(const char *name)
{
	const struct hbuf_provider *provider;

	mutex_lock(&hbuf_providers_lock);
	provider = hbuf_provider_find(name);
	if (provider && !try_module_get(provider->owner))
		provider = NULL;
	mutex_unlock(&hbuf_providers_lock);
	return provider;
}

void hbuf_provider_put(const struct hbuf_provider *provider)
{
	module_put(provider->owner);
}

/* hbk_config_resolve(), with segments no larger by default than the provider can make them. */
int hbuf_provider_resolve(struct hbuf_pool_config *config)
{
	const struct hbuf_provider *provider = hbuf_provider_get(config->provider);

	if (provider) {
		config->segment_size = config->segment_size ?: provider->max_segment_size;
		hbuf_provider_put(provider);
	}
	return hbk_config_resolve(config);
}

/* Whether @provider can make the pool that a resolved @config and @file, or NULL, ask for. */
int hbuf_provider_check(const struct hbuf_provider *provider,
			const struct hbuf_pool_config *config, const struct file *file)
{
	bool on_node = config->memory_flags & HBUF_MEMF_NODE;
	u64 needs = (config->max_size > config->size ? HBUF_CAP_GROW : 0) |
		    (config->memory_flags & HBUF_MEMF_DMA32 ? HBUF_CAP_DMA32 : 0) |
		    (on_node ? HBUF_CAP_NODE : 0);

	if (needs & ~provider->caps)
		return -EOPNOTSUPP;
	if (provider->takes_file != !!file)
		return -EINVAL;
	if (on_node && (config->node >= nr_node_ids ||
			!node_state(array_index_nospec(config->node, nr_node_ids), N_MEMORY)))
		return -EINVAL;
	if (provider->max_segment_size && config->segment_size > provider->max_segment_size)
		return -EFBIG;
	return 0;
}

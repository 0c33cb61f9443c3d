// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A fence can outlast every dma-buf of its buffer. The work that it stands for
 * goes on, so the next export must show it, and the memory must not be reused.
 */
#include <linux/module.h>

#include "dma/dma.h"
#include "dma/resv.h"

/* Nothing is allocated or waited for under the lock, which all pools share. */
static DEFINE_MUTEX(hbuf_resvs_lock);
static struct rb_root hbuf_resvs = RB_ROOT;

static int hbuf_resv_compare(const void *buf, const struct rb_node *node)
{
	const void *other = rb_entry(node, struct hbuf_resv, node)->buf;

	return buf < other ? -1 : buf > other;
}

static int hbuf_resv_order(struct rb_node *new, const struct rb_node *node)
{
	return hbuf_resv_compare(rb_entry(new, struct hbuf_resv, node)->buf, node);
}

static void hbuf_resv_free(struct hbuf_resv *resv)
{
	dma_resv_fini(&resv->base);
	mutex_destroy(&resv->exports_lock);
	hbk_record_free(resv->budget, resv, sizeof(*resv));
}

static void hbuf_resv_signalled(struct dma_fence *fence, struct dma_fence_cb *callback)
{
	queue_work(hbuf_unpin_queue, &container_of(callback, struct hbuf_resv, callback)->work);
}

/* Returns false if no fence is pending. */
static bool hbuf_resv_await(struct hbuf_resv *resv)
{
	struct dma_resv_iter cursor;
	struct dma_fence *fence;

	dma_resv_iter_begin(&cursor, &resv->base, DMA_RESV_USAGE_BOOKKEEP);
	dma_resv_for_each_fence_unlocked(&cursor, fence) {
		if (!dma_fence_add_callback(fence, &resv->callback, hbuf_resv_signalled)) {
			resv->awaited = dma_fence_get(fence);
			__module_get(THIS_MODULE);
			break;
		}
	}
	dma_resv_iter_end(&cursor);
	return resv->awaited;
}

/* Frees @resv if it has neither a user nor a pending fence. */
static void hbuf_resv_unlock_and_reap(struct hbuf_resv *resv)
{
	bool idle = !resv->users && !resv->awaited && !hbuf_resv_await(resv);
	struct hbk_pin pin = resv->last_pin;

	if (idle)
		rb_erase(&resv->node, &hbuf_resvs);
	mutex_unlock(&hbuf_resvs_lock);
	if (idle) {
		hbuf_resv_free(resv);
		hbk_unpin(&pin);
	}
}

static void hbuf_resv_work(struct work_struct *work)
{
	struct hbuf_resv *resv = container_of(work, struct hbuf_resv, work);
	struct dma_fence *fence;

	mutex_lock(&hbuf_resvs_lock);
	fence = resv->awaited;
	resv->awaited = NULL;
	hbuf_resv_unlock_and_reap(resv);
	dma_fence_put(fence);
	/* Unloading waits for the queue. */
	module_put(THIS_MODULE);
}

/* Uses the one that @buf has. If there is none, adds @new, which may be NULL. */
static struct hbuf_resv *hbuf_resv_use(const struct hbk_buf *buf, struct hbuf_resv *new)
{
	struct hbk_pin last_pin = {};
	struct hbuf_resv *resv;
	struct rb_node *node;

	mutex_lock(&hbuf_resvs_lock);
	if (new)
		node = rb_find_add(&new->node, &hbuf_resvs, hbuf_resv_order);
	else
		node = rb_find(buf, &hbuf_resvs, hbuf_resv_compare);
	resv = node ? rb_entry(node, struct hbuf_resv, node) : new;
	if (resv) {
		resv->users++;
		swap(last_pin, resv->last_pin);
	}
	mutex_unlock(&hbuf_resvs_lock);

	if (last_pin.buf)
		hbk_unpin(&last_pin);
	return resv;
}

/* The caller keeps @pin until hbuf_resv_put(). */
struct hbuf_resv *hbuf_resv_get(const struct hbk_pin *pin)
{
	struct hbuf_resv *new, *resv = hbuf_resv_use(pin->buf, NULL);

	if (resv)
		return resv;
	new = hbk_record_zalloc(&pin->pool->budget, sizeof(*new));
	if (IS_ERR(new))
		return new;
	new->budget = &pin->pool->budget;
	dma_resv_init(&new->base);
	mutex_init(&new->exports_lock);
	INIT_WORK(&new->work, hbuf_resv_work);
	new->buf = pin->buf;

	resv = hbuf_resv_use(pin->buf, new);
	if (resv != new)
		hbuf_resv_free(new);
	return resv;
}

/* Releases @pin too; if this is the last user, once all fences have signalled. */
void hbuf_resv_put(struct hbuf_resv *resv, struct hbk_pin *pin)
{
	bool last;

	mutex_lock(&hbuf_resvs_lock);
	last = !--resv->users;
	if (last)
		resv->last_pin = *pin;
	hbuf_resv_unlock_and_reap(resv);
	if (!last)
		hbk_unpin(pin);
}

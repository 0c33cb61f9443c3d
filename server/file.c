// SPDX-License-Identifier: MIT
/* The life of a client or a hold, which is that of its connection. */
#include <poll.h>

#include "file.h"

struct hbd_file *hbd_file_create(int connection)
{
	struct hbd_file *file = kmalloc(sizeof(*file), HBK_GFP);

	if (!file)
		return NULL;
	*file = (struct hbd_file){
		.connection = connection,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	kref_init(&file->kref);
	return file;
}

static void put_object(const struct hbd_object *object)
{
	if (object->pollables)
		hbd_pollables_put(object->pollables);
	if (object->key)
		hbd_key_put(object->key);
}

static void free_file(struct kref *kref)
{
	struct hbd_file *file = container_of(kref, struct hbd_file, kref);

	put_object(&file->object);
	pthread_cond_destroy(&file->changed);
	kfree(file);
}

void hbd_file_put(struct hbd_file *file)
{
	kref_put(&file->kref, free_file);
}

static void end_object(const struct hbd_object *object)
{
	if (object->hold)
		hbk_hold_destroy(object->hold);
	if (object->client) {
		/* The name goes first: whoever sees this death may want it for a new pool. */
		hbd_key_unuse(object->key);
		hbk_client_close(object->client);
	}
	hbd_refresh_woken();
}

void hbd_file_close(struct hbd_file *file)
{
	struct hbk_client *client;

	pthread_mutex_lock(&file->lock);
	file->state = HBD_FILE_CLOSING;
	client = file->object.client;
	pthread_mutex_unlock(&file->lock);
	/* If an attach has yet to make the client, no call will ever wait on that. */
	if (client)
		hbk_client_shut_down(client);

	pthread_mutex_lock(&file->lock);
	while (file->calls)
		pthread_cond_wait(&file->changed, &file->lock);
	pthread_mutex_unlock(&file->lock);

	end_object(&file->object);
	if (file->object.key)
		hbd_key_remove_connection(file->object.key, file->connection);

	pthread_mutex_lock(&file->lock);
	file->state = HBD_FILE_CLOSED;
	pthread_cond_broadcast(&file->changed);
	pthread_mutex_unlock(&file->lock);
	close(file->connection);
}

bool hbd_file_enter(struct hbd_file *file, struct hbd_object *object)
{
	struct hbd_key *key = __atomic_load_n(&file->object.key, __ATOMIC_ACQUIRE);
	bool open;

	/* First, since one of those deaths may be this file's, which waits for its calls. */
	if (key)
		hbd_key_await_deaths(key);
	pthread_mutex_lock(&file->lock);
	open = file->state == HBD_FILE_OPEN;
	file->calls += open;
	*object = file->object;
	pthread_mutex_unlock(&file->lock);
	return open;
}

void hbd_file_leave(struct hbd_file *file)
{
	pthread_mutex_lock(&file->lock);
	if (!--file->calls && file->state != HBD_FILE_OPEN)
		pthread_cond_broadcast(&file->changed);
	pthread_mutex_unlock(&file->lock);
}

void hbd_file_sync(struct hbd_file *file)
{
	struct pollfd connection = { .fd = file->connection, .events = POLLRDHUP };

	pthread_mutex_lock(&file->lock);
	while (file->state != HBD_FILE_CLOSED && poll(&connection, 1, 0) > 0)
		pthread_cond_wait(&file->changed, &file->lock);
	pthread_mutex_unlock(&file->lock);
}

/*
 * Takes over the client or the hold, and what it has of its key, even on failure. Adding the
 * file's connection to that key had the result @ret.
 */
static int install(struct hbd_file *file, struct hbd_object *object, int ret)
{
	if (!ret && object->client) {
		object->pollables = hbd_pollables_create(object->client);
		ret = object->pollables ? 0 : -ENOMEM;
	}
	if (ret) {
		end_object(object);
		hbd_key_remove_connection(object->key, file->connection);
		put_object(object);
		return ret;
	}

	pthread_mutex_lock(&file->lock);
	file->object.client = object->client;
	file->object.pollables = object->pollables;
	file->object.hold = object->hold;
	__atomic_store_n(&file->object.key, object->key, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&file->lock);
	return 0;
}

int hbd_file_attach(struct hbd_file *file, struct hbuf_ioc_attach *args, int key_fd)
{
	struct hbd_object object = {};
	int ret;

	pthread_mutex_lock(&file->lock);
	ret = file->attaching || file->object.key ? -EISCONN : 0;
	file->attaching |= !ret;
	pthread_mutex_unlock(&file->lock);
	if (ret)
		return ret;

	object.client = hbd_key_attach(args, key_fd, file->connection, &object.key);
	ret = PTR_ERR_OR_ZERO(object.client) ?: install(file, &object, 0);

	pthread_mutex_lock(&file->lock);
	file->attaching = false;
	pthread_mutex_unlock(&file->lock);
	return ret;
}

int hbd_file_clone(struct hbd_file *file, const struct hbd_object *parent, bool rdonly)
{
	struct hbd_object object = { .key = parent->key,
				     .client = hbk_client_clone(parent->client, rdonly) };

	if (IS_ERR(object.client))
		return PTR_ERR(object.client);
	hbd_key_get(object.key);
	hbd_key_use(object.key);
	return install(file, &object, hbd_key_add_connection(object.key, file->connection));
}

int hbd_file_hold(struct hbd_file *file, const struct hbd_object *parent)
{
	struct hbd_object object = { .key = parent->key, .hold = hbk_hold_create(parent->client) };

	if (IS_ERR(object.hold))
		return PTR_ERR(object.hold);
	hbd_key_get(object.key);
	return install(file, &object, hbd_key_add_connection(object.key, file->connection));
}

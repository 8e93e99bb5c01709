// SPDX-License-Identifier: GPL-2.0-only
/* Listeners: one for each device and service id, which some consumers share. */
#include "id.h"

/* Guards the set of listeners, and their sharers. */
static DEFINE_MUTEX(cm_listen_mutex);
static u64 cm_assigned_services;

static struct cm_key cm_service_key(struct ib_device *device, u64 service_id)
{
	return (struct cm_key){ service_id, device->index, CM_SPACE_SERVICE };
}

struct cm_id *cm_listener_find(struct ib_device *device, u64 service_id)
{
	struct cm_key key = cm_service_key(device, service_id);

	return cm_index_find(&key);
}

static int cm_listen(struct cm_id *id, __be64 service_id)
{
	struct cm_listener *listener __free(kfree) = kzalloc(sizeof(*listener), GFP_KERNEL);
	struct cm_key key;
	int err;

	lockdep_assert_held(&cm_listen_mutex);

	if (!listener)
		return -ENOMEM;
	if (service_id == IB_CM_ASSIGN_SERVICE_ID)
		service_id |= cpu_to_be64(cm_assigned_services++);
	else if ((service_id & IB_SERVICE_ID_AGN_MASK) == IB_CM_ASSIGN_SERVICE_ID)
		return -EINVAL;
	key = cm_service_key(id->pub.device, be64_to_cpu(service_id));

	guard(spinlock_irqsave)(&id->lock);
	if (cm_allows(id, CM_IN_LISTEN)) {
		err = cm_index_claim(id, &key);
		if (err)
			return err == -EEXIST ? -EBUSY : err;
		id->pub.service_id = service_id;
		listener->sharers = 1;
		cm_backlog_init(listener, id);
		id->listener = no_free_ptr(listener);
	}
	return cm_step(id, &(struct cm_step){ CM_IN_LISTEN });
}

/* One consumer is done with @id.  True if that leaves it to be destroyed. */
bool cm_listener_leave(struct cm_id *id)
{
	if (!id->listener)
		return true;

	guard(mutex)(&cm_listen_mutex);
	WRITE_ONCE(id->listener->sharers, id->listener->sharers - 1);
	if (id->listener->sharers)
		return false;
	/* Now, so that nobody joins a listener that is closing. */
	scoped_guard(spinlock_irq, &id->lock)
		cm_index_release(id, CM_KEY_ID);
	return true;
}

/**
 * ib_cm_listen - make an idle id a listener
 * @cm_id: the id
 * @service_id: what to listen for, or IB_CM_ASSIGN_SERVICE_ID to be given one
 *
 * Each request comes with a new id that has this one's handler and context, and
 * belongs to the consumer unless the handler returns non-zero.
 *
 * Context: May sleep.
 * Return: 0; -EBUSY if the service is taken; -EINVAL if the id is not idle, or
 * the service is in the assigned range; or -ENOMEM.
 */
int ib_cm_listen(struct ib_cm_id *cm_id, __be64 service_id)
{
	guard(mutex)(&cm_listen_mutex);
	return cm_listen(to_cm_id(cm_id), service_id);
}
EXPORT_SYMBOL(ib_cm_listen);

static struct ib_cm_id *cm_listener_join(struct cm_id *id, ib_cm_handler handler)
{
	lockdep_assert_held(&cm_listen_mutex);

	if (id->pub.cm_handler != handler || id->pub.context)
		return ERR_PTR(-EINVAL);

	WRITE_ONCE(id->listener->sharers, id->listener->sharers + 1);
	return &id->pub;
}

/**
 * ib_cm_insert_listen - listen, sharing the listener if there is one
 * @device: the device
 * @cm_handler: the callback, which all sharers must have in common
 * @service_id: what to listen for
 *
 * Context: May sleep.
 * Return: the listener, which each sharer destroys once; or an ERR_PTR() of
 * -EINVAL if the service is another consumer's, or of -ENOMEM.
 */
struct ib_cm_id *ib_cm_insert_listen(struct ib_device *device, ib_cm_handler cm_handler,
				     __be64 service_id)
{
	struct ib_cm_id *shared;
	struct cm_id *id = NULL;
	int err;

	guard(mutex)(&cm_listen_mutex);
	if (service_id != IB_CM_ASSIGN_SERVICE_ID)
		id = cm_listener_find(device, be64_to_cpu(service_id));
	if (id) {
		shared = cm_listener_join(id, cm_handler);
		cm_id_put(id);
		return shared;
	}

	id = cm_id_create(device, cm_handler, NULL);
	if (IS_ERR(id))
		return ERR_CAST(id);
	err = cm_listen(id, service_id);
	if (err) {
		cm_id_destroy(id, 0);
		return ERR_PTR(err);
	}
	return &id->pub;
}
EXPORT_SYMBOL(ib_cm_insert_listen);

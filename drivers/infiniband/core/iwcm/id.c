// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of an id.  Destroying one ends its events at once, but the provider
 * may keep the memory until its own side of the connection has ended.
 */
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "iwcm.h"
#include "portmap.h"

static struct kmem_cache *id_cache;
static atomic_t nr_ids;

static const struct rdma_layer iwcm_layer = {
	.name		= KBUILD_MODNAME,
	.states		= iwcm_state_names,
	.inputs		= iwcm_input_names,
	.nr_states	= IWCM_NR_STATES,
	.nr_inputs	= IWCM_NR_INPUTS,
};

static void iwcm_id_free(struct kref *ref)
{
	kmem_cache_free(id_cache, container_of(ref, struct iwcm_id, ref));
	if (atomic_dec_and_test(&nr_ids))
		wake_up_var(&nr_ids);
}

/* Any context. */
void iwcm_id_put(struct iwcm_id *id)
{
	kref_put(&id->ref, iwcm_id_free);
}

static void iwcm_provider_get(struct iw_cm_id *cm_id)
{
	struct iwcm_id *id = to_iwcm_id(cm_id);

	kref_get(&id->ref);
	atomic_inc(&id->provider_refs);
}

static void iwcm_provider_put(struct iw_cm_id *cm_id)
{
	struct iwcm_id *id = to_iwcm_id(cm_id);

	if (atomic_dec_and_test(&id->provider_refs))
		iwcm_siw_released(id);
	iwcm_id_put(id);
}

struct iwcm_id *iwcm_id_alloc(struct ib_device *device, gfp_t gfp)
{
	struct iwcm_id *id = kmem_cache_zalloc(id_cache, gfp);

	if (!id)
		return NULL;

	id->cm.device = device;
	id->cm.event_handler = iwcm_upcall;
	id->cm.add_ref = iwcm_provider_get;
	id->cm.rem_ref = iwcm_provider_put;
	kref_init(&id->ref);
	mutex_init(&id->call_mutex);
	spin_lock_init(&id->lock);
	rdma_mailbox_init(&id->box, &iwcm_mailbox_ops, iwcm_wq);
	INIT_DELAYED_WORK(&id->timer, iwcm_step_timer);
	rdma_letter_init(&id->opening.letter);
	rdma_letter_init(&id->established.letter);
	rdma_letter_init(&id->closed.letter);
	id->trail.layer = &iwcm_layer;
	atomic_inc(&nr_ids);
	return id;
}

/* Also runs in the id's own callback, when that returns an error. */
void iwcm_id_destroy(struct iwcm_id *id)
{
	/* If the owner and a failing callback race, the first one does it. */
	if (iwcm_step_may_sleep(id, IWCM_IN_DESTROY, &(struct iwcm_args){}))
		return;

	rdma_mailbox_close(&id->box);
	cancel_delayed_work_sync(&id->timer);
	iwcm_portmap_release(id);
	iwcm_id_put(id);
}

static struct rdma_flight iwcm_id_describe(struct iwcm_id *id)
{
	return (struct rdma_flight){
		.layer	= &iwcm_layer,
		.local	= (struct sockaddr *)&id->cm.local_addr,
		.peer	= (struct sockaddr *)&id->cm.remote_addr,
		.device	= id->cm.device->name,
	};
}

/* Report trouble that the consumer will not hear of.  Any context. */
void iwcm_id_report(struct iwcm_id *id, enum rdma_reason reason, int code)
{
	struct rdma_flight flight = iwcm_id_describe(id);

	guard(spinlock_irqsave)(&id->lock);
	flight.stage = iwcm_state_names[id->state];
	flight.listening = id->state == IWCM_LISTENING;
	flight.trail = &id->trail;
	rdma_flight_report(&flight, reason, code, NULL);
}

/* Report a request that the consumer will never see.  Any context. */
void iwcm_id_report_refusal(struct iwcm_id *child, enum rdma_reason reason,
			    int code)
{
	struct rdma_flight flight = iwcm_id_describe(child);

	flight.stage = "receiving a request";
	flight.passive = true;
	rdma_flight_report(&flight, reason, code, NULL);
}

int __init iwcm_ids_init(void)
{
	id_cache = KMEM_CACHE(iwcm_id, 0);
	return id_cache ? 0 : -ENOMEM;
}

void iwcm_ids_exit(void)
{
	/* A provider that still holds an id will call back into this module. */
	wait_var_event(&nr_ids, !atomic_read(&nr_ids));
	kmem_cache_destroy(id_cache);
}

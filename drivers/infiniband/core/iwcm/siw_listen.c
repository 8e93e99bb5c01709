// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keep a listener alive on siw.
 *
 * If a peer closes its TCP connection before siw has accepted it, as a port scan
 * does, siw closes the listening socket in its place.  It sends no event, and
 * only gives back its reference on the id.  That is our cue to listen again.
 * A listener has no other use for its timer, so the timer does the work.
 */
#include <linux/nsproxy.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "iwcm.h"

#define RETRY_DELAY HZ

/* siw opens its socket in the caller's namespace, and a worker is in the initial one. */
void iwcm_siw_note_listener(struct iwcm_id *id)
{
	lockdep_assert_held(&id->call_mutex);

	id->may_listen_again = net_eq(current->nsproxy->net_ns, &init_net);
}

static void iwcm_listen_later(struct iwcm_id *id, unsigned long delay)
{
	guard(spinlock_irqsave)(&id->lock);
	if (id->state == IWCM_LISTENING)
		mod_delayed_work(iwcm_wq, &id->timer, delay);
}

/* The provider has given back its last reference.  Any context. */
void iwcm_siw_released(struct iwcm_id *id)
{
	if (iwcm_has_quirk(id, RDMA_QUIRK_LOSES_LISTENER))
		iwcm_listen_later(id, 0);
}

/*
 * True if siw has dropped the listener @id, and so must not be told to stop.  It
 * leaves behind a list that leads to freed memory, and would use it again.
 */
bool iwcm_siw_clear_dropped(struct iwcm_id *id)
{
	lockdep_assert_held(&id->call_mutex);

	if (!iwcm_has_quirk(id, RDMA_QUIRK_LOSES_LISTENER) || atomic_read(&id->provider_refs))
		return false;
	kfree(id->cm.provider_data);
	id->cm.provider_data = NULL;
	return true;
}

static void iwcm_listen_again(struct iwcm_id *id)
{
	int ret = -EXDEV;

	guard(mutex)(&id->call_mutex);
	/* Only calls end a listener, so its state now holds. */
	if (id->state != IWCM_LISTENING || !iwcm_siw_clear_dropped(id))
		return;
	if (id->may_listen_again) {
		ret = id->cm.device->ops.iw_create_listen(&id->cm, id->backlog);
		if (ret)
			iwcm_listen_later(id, RETRY_DELAY);
	}
	iwcm_id_report(id, ret ? RDMA_REASON_IW_LISTENER_LOST : RDMA_REASON_IW_LISTENER_RENEWED,
		       ret);
}

/* The timer has fired.  False if it was not ours. */
bool iwcm_siw_timer(struct iwcm_id *id)
{
	scoped_guard(spinlock_irq, &id->lock)
		if (id->state != IWCM_LISTENING)
			return false;
	iwcm_listen_again(id);
	return true;
}

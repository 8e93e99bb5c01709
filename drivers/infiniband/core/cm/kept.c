// SPDX-License-Identifier: GPL-2.0-only
/*
 * The last message that an id made, which it may have to send again.  An established
 * id holds no copy: an RTU, DREQ or DREP with no private data is built afresh.
 */
#include "id.h"

static bool cm_kind_can_be_bare(enum cm_kind kind)
{
	return kind == CM_RTU || kind == CM_DREQ || kind == CM_DREP;
}

bool cm_can_rebuild(const struct cm_msg *msg)
{
	return cm_kind_can_be_bare(msg->kind) && !msg->data_len;
}

/*
 * @mad is NULL if the message can be rebuilt.  A handshake has its buffer from the start.
 * After that, a lack of memory costs only the private data of a repeat, or a LAP's MRA.
 */
void cm_keep(struct cm_id *id, enum cm_kind kind, const struct cm_mad *mad)
{
	lockdep_assert_held(&id->lock);

	if (!mad) {
		kfree(id->kept);
		id->kept = NULL;
	} else if (id->kept) {
		*id->kept = *mad;
	} else {
		id->kept = kmemdup(mad, sizeof(*mad), GFP_ATOMIC | __GFP_NOWARN);
	}
	id->kept_kind = id->kept || cm_kind_can_be_bare(kind) ? kind : CM_NO_MSG;
}

void cm_kept_copy(struct cm_id *id, struct cm_mad *mad)
{
	lockdep_assert_held(&id->lock);

	if (id->kept)
		*mad = *id->kept;
	else
		cm_compose(id, &(struct cm_msg){ .kind = id->kept_kind }, mad);
}

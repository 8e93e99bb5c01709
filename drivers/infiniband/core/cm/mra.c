// SPDX-License-Identifier: GPL-2.0-only
#include "path.h"

/**
 * ib_prepare_cm_mra - ask the peer to wait for our answer, should it repeat itself
 * @cm_id: an id that has received a REQ, a REP or a LAP
 *
 * Context: Any.
 * Return: 0, or -EINVAL with nothing changed.
 */
int ib_prepare_cm_mra(struct ib_cm_id *cm_id)
{
	return cm_send_mra(to_cm_id(cm_id), IB_CM_MRA_PATIENCE, true, NULL, 0);
}
EXPORT_SYMBOL(ib_prepare_cm_mra);

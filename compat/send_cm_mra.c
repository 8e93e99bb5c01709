// SPDX-License-Identifier: GPL-2.0-only
/* An export that ib_cm has since lost. */
#include "../drivers/infiniband/core/cm/path.h"

/**
 * ib_send_cm_mra - ask the peer to wait for our answer
 * @cm_id: an id that has received a REQ, a REP or a LAP
 * @service_timeout: how long, as an IBA time; with IB_CM_MRA_FLAG_DELAY the MRA
 *	is sent only if the peer repeats itself
 * @private_data: for the peer, or NULL
 * @private_data_len: its length
 *
 * Context: Any.
 * Return: 0, -EINVAL, or the send's error, with nothing changed.
 */
int ib_send_cm_mra(struct ib_cm_id *cm_id, u8 service_timeout, const void *private_data,
		   u8 private_data_len)
{
	return cm_send_mra(to_cm_id(cm_id), service_timeout, service_timeout & IB_CM_MRA_FLAG_DELAY,
			   private_data, private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_mra);

/* SPDX-License-Identifier: GPL-2.0-only */
/* The port spaces of a namespace. */
#ifndef _CMA_PORT_H
#define _CMA_PORT_H

#include "id.h"

int cma_port_claim(struct cma_id *id);
int cma_port_stop_sharing(struct cma_id *id);
void cma_port_release(struct cma_id *id);
void cma_port_set_address(struct cma_id *id, union cma_addr *field,
			  const struct sockaddr *value);
struct cma_id *cma_port_search(struct net *net, u64 service_id,
			       bool (*match)(struct cma_id *id, const void *arg),
			       const void *arg, bool nowait);

#endif /* _CMA_PORT_H */

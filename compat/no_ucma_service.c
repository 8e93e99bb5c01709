// SPDX-License-Identifier: GPL-2.0-only
/* Takes the place of ucma/service.c.  Only the query can be reached. */
#include "../drivers/infiniband/core/ucma/ucma.h"

int ucma_resolve_service(struct ucma_call *call)
{
	return -ENOSYS;
}

int ucma_query_services(struct ucma_call *call)
{
	return -ENOSYS;
}

bool ucma_write_event_valid(union ucma_in *in)
{
	return false;
}

int ucma_write_event(struct ucma_call *call)
{
	return -ENOSYS;
}

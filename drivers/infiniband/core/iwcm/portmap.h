/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The client of iwpmd.  An iWARP adapter has its own TCP stack but shares the
 * host's addresses, so the daemon reserves a host port for each RDMA port, and
 * asks the peer's daemon which one it chose.
 */
#ifndef _IWCM_PORTMAP_H
#define _IWCM_PORTMAP_H

#include <linux/socket.h>

#define IWCM_PM_ANSWER_TIMEOUT (10UL * HZ)

struct iwcm_id;

/* portmap.c */
void iwcm_portmap_init(void);
void iwcm_portmap_exit(void);
int iwcm_portmap_listen(struct iwcm_id *id);
int iwcm_portmap_connect(struct iwcm_id *id);
void iwcm_portmap_connect_ended(struct iwcm_id *id, int status);
void iwcm_portmap_translate(struct iwcm_id *listener, struct iwcm_id *child);
void iwcm_portmap_release(struct iwcm_id *id);

/* portmap_peers.c */
#define IWCM_MAX_PEERS 4096

int iwcm_peers_add(const struct sockaddr_storage *mapped_local,
		   const struct sockaddr_storage *mapped_remote,
		   const struct sockaddr_storage *remote);
bool iwcm_peers_take(const struct sockaddr_storage *mapped_local,
		     struct sockaddr_storage *remote);
void iwcm_peers_clear(void);
bool iwcm_addr_equal(const struct sockaddr_storage *a,
		     const struct sockaddr_storage *b);
void iwcm_addr_adopt(struct sockaddr_storage *to,
		     const struct sockaddr_storage *from);

/* portmap_silent.c */
#define IWCM_MAX_SILENT 1024

unsigned long iwcm_silent_patience(const struct sockaddr_storage *peer);
void iwcm_silent_confirm(const struct sockaddr_storage *peer);
void iwcm_silent_doubt(const struct sockaddr_storage *peer);
void iwcm_silent_forget(const struct sockaddr_storage *peer);
void iwcm_silent_clear(void);

#endif /* _IWCM_PORTMAP_H */

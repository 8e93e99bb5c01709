/* SPDX-License-Identifier: GPL-2.0-only */
/* Path records and address vectors. */
#ifndef _CM_PATH_H
#define _CM_PATH_H

#include "rx.h"

int cm_av_from_path(struct cm_av *av, struct cm_device *dev, struct sa_path_rec *path,
		    const struct ib_gid_attr *sgid_attr);
enum rdma_network_type cm_rx_network(const struct cm_rx *rx);
bool cm_av_peek_back(struct cm_rx *rx);
int cm_av_resolve_back(struct cm_rx *rx);
bool cm_av_would_stall_qp1(const struct cm_av *av);
void cm_av_drop_gid(struct cm_av *av);
void cm_av_release(struct cm_av *av);
int cm_av_alloc(struct cm_av **av, struct cm_device *dev, struct sa_path_rec *path);
void cm_av_free(struct cm_av **av);

void cm_path_to_wire(struct cm_wire_path *wire, struct sa_path_rec *path, u8 ack_delay);
void cm_paths_from_req(struct cm_rx *rx);
void cm_path_from_lap(struct cm_rx *rx, const struct cm_qp *qp);
u16 cm_req_data_dlid(const struct cm_rx *rx);
void cm_path_show_port_gid(struct cm_port *port, struct sa_path_rec *path);

#endif /* _CM_PATH_H */

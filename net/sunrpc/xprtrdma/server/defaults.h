/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _RPCRDMA_DEFAULTS_H
#define _RPCRDMA_DEFAULTS_H

extern const unsigned int rpcrdma_default_credits;

#endif /* _RPCRDMA_DEFAULTS_H */

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Before any DAT, a dtest client asks the server over plain TCP where to
 * connect.  The answer is "lid:qpn:scope:ipv4:provider", padded with zeroes.
 */
#include <linux/in.h>
#include <net/sock.h>

#include "rendezvous.h"

#define DTEST_TCP_PORT		15828
#define DTEST_ANSWER_SIZE	128

static int dtest_socket(struct socket **sock, long timeout)
{
	int err = sock_create_kern(&init_net, AF_INET, SOCK_STREAM, IPPROTO_TCP, sock);

	if (err)
		return err;
	sock_set_reuseaddr((*sock)->sk);
	(*sock)->sk->sk_rcvtimeo = timeout;
	(*sock)->sk->sk_sndtimeo = timeout;
	return 0;
}

static int dtest_answer(struct socket *sock, const char *provider)
{
	char answer[DTEST_ANSWER_SIZE] = {};
	struct kvec vec = { answer, sizeof(answer) };
	struct msghdr msg = { .msg_flags = MSG_NOSIGNAL };
	struct sockaddr_in local;
	int err;

	err = kernel_getsockname(sock, (struct sockaddr *)&local);
	if (err < 0)
		return err;
	/* dtest prints the address as it lies in the memory of a PC. */
	snprintf(answer, sizeof(answer), "0000:00000000:00000000:%08x:%s",
		 swab32(ntohl(local.sin_addr.s_addr)), provider);
	err = kernel_sendmsg(sock, &msg, &vec, 1, sizeof(answer));
	return err == sizeof(answer) ? 0 : -EIO;
}

/* Tell one client to open @provider and connect to the address that it called. */
int dtest_rendezvous_serve(const char *provider, long timeout)
{
	struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(DTEST_TCP_PORT) };
	struct socket *listener, *sock;
	int err;

	err = dtest_socket(&listener, timeout);
	if (err)
		return err;
	err = kernel_bind(listener, (void *)&any, sizeof(any)) ?:
	      kernel_listen(listener, 1) ?: kernel_accept(listener, &sock, 0);
	if (!err) {
		err = dtest_answer(sock, provider);
		sock_release(sock);
	}
	sock_release(listener);
	return err;
}

/* Ask *@server, and replace it with the address in its answer. */
int dtest_rendezvous_ask(__be32 *server, long timeout)
{
	struct sockaddr_in to = {
		.sin_family = AF_INET,
		.sin_port = htons(DTEST_TCP_PORT),
		.sin_addr.s_addr = *server,
	};
	char answer[DTEST_ANSWER_SIZE + 1] = {};
	struct kvec vec = { answer, DTEST_ANSWER_SIZE };
	struct msghdr msg = {};
	struct socket *sock;
	u32 address;
	int err;

	err = dtest_socket(&sock, timeout);
	if (err)
		return err;
	err = kernel_connect(sock, (void *)&to, sizeof(to), 0) ?:
	      kernel_recvmsg(sock, &msg, &vec, 1, vec.iov_len, MSG_WAITALL);
	sock_release(sock);
	if (err < 0)
		return err;
	if (sscanf(answer, "0000:00000000:00000000:%x:", &address) != 1 || !address)
		return -EPROTO;
	*server = htonl(swab32(address));
	return 0;
}

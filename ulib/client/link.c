// SPDX-License-Identifier: MIT
/* Choosing between the module and a server. */
#include <stdlib.h>

#include "client/client.h"

/* Makes a link that has yet to be attached to a pool. With no @server, the environment decides. */
int hbl_link_open(struct hbl_link *link, const char *server)
{
	server = server ?: secure_getenv("HBUF_SERVER");
	return server && *server ? hbl_server_open(link, server) : hbl_kernel_open(link);
}

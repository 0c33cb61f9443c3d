/* SPDX-License-Identifier: MIT */
#ifndef HBD_SOCKET_H
#define HBD_SOCKET_H

/* These take over a connection that has just been accepted. */
void hbd_serve(int connection);
void hbd_refuse(int connection, int error);

#endif

/* SPDX-License-Identifier: MIT */
/* Keeping pthread_cancel() from acting in the middle of a call. */
#ifndef HBL_CANCEL_H
#define HBL_CANCEL_H

#include <pthread.h>

static inline int hbl_disable_cancel(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void hbl_restore_cancel(const int *state)
{
	pthread_setcancelstate(*state, NULL);
}

/*
 * A declaration, which lasts to the end of its block. Whatever reaches open(), close(),
 * read(), another cancellation point or a user's callback must do so under one.
 */
#define HBL_NO_CANCEL                                                                 \
	__attribute__((__cleanup__(hbl_restore_cancel), __unused__)) int no_cancel_ = \
		hbl_disable_cancel()

#endif

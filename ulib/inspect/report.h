/* SPDX-License-Identifier: MIT */
/* From the records of HBUF_IOC_INSPECT to a struct hbuf_report. */
#ifndef HBL_REPORT_H
#define HBL_REPORT_H

#include "client/client.h"

/* Asks @link for the pool that @args names, and finds the room for its records. */
int hbl_inspect_link(struct hbl_link *link, struct hbuf_ioc_inspect args,
		     struct hbuf_report **report);

#endif

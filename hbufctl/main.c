// SPDX-License-Identifier: MIT
/* hbufctl: who is using my memory? Documentation/reference/hbufctl.rst is its manual. */
#include <locale.h>

#include "hbufctl.h"

int main(int argc, char **argv)
{
	struct request request = {};
	int status;

	/* Only to know which characters the terminal can show: numbers look the same everywhere. */
	setlocale(LC_CTYPE, "");
	status = parse_request(argc, argv, &request)(&request);
	finish_output();
	return status;
}

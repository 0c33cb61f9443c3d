// SPDX-License-Identifier: MIT
/*
 * A camera, a detector and an overlay feed a recorder and previews. Each role is a
 * process, and they may start in any order, and be killed and restarted at any time.
 */
#include <stdio.h>
#include <string.h>

#include "camera.h"

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	if (argc == 4 && !strcmp(argv[1], "capture"))
		capture(argv[2], argv[3], false);
	else if (argc == 4 && !strcmp(argv[1], "import"))
		capture(argv[2], argv[3], true);
	else if (argc == 3 && !strcmp(argv[1], "detect"))
		detect(argv[2]);
	else if (argc == 3 && !strcmp(argv[1], "overlay"))
		overlay(argv[2]);
	else if (argc == 4 && !strcmp(argv[1], "record"))
		record(argv[2], argv[3]);
	else if (argc == 3 && !strcmp(argv[1], "preview"))
		preview(argv[2]);
	else
		errx(2, "usage: camera capture KEY DEVICE | import KEY DEVICE | detect KEY | "
			"overlay KEY | record KEY FILE | preview KEY");
	return 0;
}

# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Makes an entry for the user's own kernel, out of links to its files. A part of
# tools/build/cache.

# The x86 boot protocol has a pointer to the kernel's version.
image_release()
{
	local offset

	[[ $(od -An -tx1 -j $((0x202)) -N4 "$1" 2>/dev/null) == " 48 64 72 53" ]] || return 1
	offset=$(od -An -tu2 -j $((0x20e)) -N2 "$1")
	dd if="$1" iflag=skip_bytes skip=$((offset + 0x200)) bs=256 count=1 status=none |
		tr '\0' ' ' | awk 'NR == 1 { print $1 }'
}

# find_own_kernel PATH sets own_image, own_release, own_modules and own_headers.
find_own_kernel()
{
	local path built_for

	path=$(user_path "$1")
	own_image=$path
	[[ -d $path ]] && own_image=$path/arch/x86/boot/bzImage
	[[ -e $own_image ]] ||
		die "KERNEL '$1' is neither a kernel's image nor a tree with arch/x86/boot/bzImage"
	[[ -r $own_image ]] || die "cannot read '$own_image'; give KERNEL a readable copy"
	own_release=$(image_release "$own_image") || die "'$own_image' is not an x86 kernel's bzImage"

	if [[ -d $path ]]; then
		own_modules=$path own_headers=$path
	else
		# The image is in the boot/ of some root, or among its modules, or a copy.
		for own_modules in {"${path%/*/*}",}{,/usr}/lib/modules/"$own_release" ''; do
			[[ -d $own_modules ]] && break
		done
		[[ $own_modules ]] || die "there is no lib/modules/$own_release for KERNEL '$1'"
		own_headers=$own_modules/build
	fi

	[[ ${HBUF_KDIR-} ]] && own_headers=$(user_path "$HBUF_KDIR")
	[[ -f $own_headers/Makefile ]] ||
		die "Linux $own_release has no headers in '$own_headers'; install them, or give KDIR=path"
	built_for=$(cut -sd '"' -f2 "$own_headers/include/generated/utsrelease.h" 2>/dev/null) || true
	[[ $built_for == "$own_release" ]] ||
		die "the headers in '$own_headers' are for Linux ${built_for:-unknown}, not $own_release"
}

# A kernel that has been built again gets a new entry.
own_kernel_sum()
{
	stat -Lc '%n %Y' -- "$own_image" "$own_headers/Makefile" "$own_modules/modules.order" 2>&1 |
		cksum | cut -d' ' -f1
}

fill_own_kernel()
{
	local modules=$PWD/root/lib/modules/$own_release

	"$TOOLS/build/need-packages" module
	echo "$own_release" >release
	ln -s "$own_image" vmlinux
	ln -s "$own_headers" build
	mkdir -p "$modules"
	(cd "$own_modules" && find . -name '*.ko' -o -name '*.ko.*z' -o -name '*.ko.zst') |
		while read -r file; do
			mkdir -p "$modules/${file%/*}"
			ln -s "$own_modules/$file" "$modules/$file"
		done
	cp "$own_modules"/modules.{order,builtin*} "$modules"
	depmod -b root "$own_release"
}

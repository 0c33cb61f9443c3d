# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # the script that sources this file sets entry
#
# Fills the cache's entries for kernels and their headers. A part of tools/build/cache.
# Each fill_ function works in the current directory, which then becomes $entry.

# download_headers PACKAGE gets all that it takes to build modules for a kernel.
download_headers()
{
	local parts

	mapfile -t parts < <(apt_depends "$1" '^linux-(kbuild-|base-[0-9]|headers-.*-common(-rt)?$)')
	apt_get download "$1" "${parts[@]}"
}

# download_kernel VERSION FLAVOUR. Exact names change with each of Debian's updates,
# so they come from the metapackages. The image is named after the headers, which
# keeps the two in step.
download_kernel()
{
	local meta headers

	# A release's own kernel has no version in its metapackage's name.
	for meta in "linux-headers-$2" "linux-headers-$1-$2"; do
		headers=$(apt_depends "$meta" "^linux-headers-${1/./\\.}\\.") || continue
		download_headers "$headers" && apt_get download "${headers/headers/image}"
		return
	done
	echo "apt offers no Linux $1 for $2"
	return 1
}

# backport_release NAME prints its latest update. Images are signed, and so
# arrive, some time after the rest.
backport_release()
{
	local version=${1/./\\.}

	[[ $1 == newest ]] && version='[0-9]+'
	comm -12 <(apt_cache pkgnames linux-binary- | cut -d- -f3- | sort) \
		<(apt_cache pkgnames linux-headers- | cut -d- -f3- | sort) |
		grep -E "^${version}[.+][^-]*-amd64\$" | sort -V | tail -n 1
}

# Decompressing under emulation would double the time to boot. The x86 boot
# protocol says where in a bzImage the compressed kernel lies.
extract_vmlinux()
{
	local image=$1 sectors offset length decompress

	sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$image")
	read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$image")
	offset=$(((sectors + 1) * 512 + offset))
	case $(od -An -tx1 -j "$offset" -N2 "$image") in
	" fd 37") decompress=xz ;;
	" 28 b5") decompress=zstd ;;
	" 1f 8b") decompress=gzip ;;
	*) die "$image is compressed in an unknown way" ;;
	esac
	# The last four bytes are the uncompressed size.
	dd if="$image" iflag=skip_bytes,count_bytes skip="$offset" \
		count=$((length - 4)) bs=1M status=none | "$decompress" -dc
}

# link_headers RELEASE. Their Makefile names the common headers as if installed.
link_headers()
{
	local headers=root/usr/src/linux-headers-$1

	sed -i "s|\([ =]\)/usr/src/|\1$entry/root/usr/src/|" "$headers/Makefile"
	ln -s "$headers" build
}

unpack_kernel()
{
	local image release

	unpack_debs root
	[[ -e root/lib ]] || ln -s usr/lib root/lib
	release=$(basename root/lib/modules/*)
	echo "$release" >release
	image=$(find root -type f -name 'vmlinuz*')
	if [[ $release == *-arm64 ]]; then
		gzip -dcf "$image" >vmlinux
	else
		extract_vmlinux "$image" >vmlinux
	fi
	depmod -b root "$release"
	link_headers "$release"
}

fill_kernel()
{
	local kernel=("$1" amd64)

	[[ $1 == rt ]] && kernel=(6.12 rt-amd64)
	"$TOOLS/build/need-packages" module
	say "unpacking Debian's Linux ${kernel[*]} into $CACHE"
	[[ $1 == 6.1 && $(debian_release) != bookworm ]] && use_other_apt amd64 bookworm
	[[ $1 == 6.1 ]] || use_apt_with_linux_6_12
	with_apt_lists download_kernel "${kernel[@]}" || die "could not download Linux $1"
	unpack_kernel
	rm -rf apt
}

# Its modules need the compiler that built it, and that needs a newer libc than the host's.
fill_backport()
{
	local release compiler packages

	"$TOOLS/build/need-packages" module backport
	say "unpacking Linux $1 from $BACKPORTS_OF-backports, and its compiler, into $CACHE"
	use_other_apt amd64 "$BACKPORTS_OF"{,-backports}
	release=$(backport_release "$1") ||
		die "$BACKPORTS_OF-backports has no Linux $1; try KERNEL=newest"
	quietly download_headers "linux-headers-$release"
	quietly apt_get download linux-{binary,modules}-"$release"
	unpack_kernel

	compiler=$(apt_depends "linux-headers-$release" '^gcc-[0-9]+')
	mapfile -t packages < <(apt_closure "${compiler%-for-host}-x86-64-linux-gnu" libelf1t64 |
		grep -vE '^lib[a-z]+san[0-9]')
	quietly apt_get download "${packages[@]}"
	unpack_debs toolchain
	ln -s x86_64-linux-gnu-as toolchain/usr/bin/as
	relocate toolchain toolchain/usr/{bin,libexec} root/usr/lib/linux-kbuild-*
	rm -r apt
}

fill_debug()
{
	"$TOOLS/build/need-packages" module debug-kernel
	say "building the debug kernel into $CACHE, once; it takes two cores a quarter of an hour"
	unpack_source
	"$TOOLS/vm/build-debug-kernel" "$SOURCE"
	rm -rf "$SOURCE"
}

fill_arm64_kernel()
{
	"$TOOLS/build/need-packages" module
	say "unpacking Debian's Linux 6.1 arm64 into $CACHE"
	use_other_apt arm64 bookworm
	quietly download_kernel 6.1 arm64 || die "could not download Linux for arm64"
	# Kbuild's programs for the host serve every architecture.
	rm linux-kbuild-*.deb
	use_other_apt amd64 bookworm
	quietly apt_get download linux-kbuild-6.1
	unpack_kernel
	rm -r apt
}

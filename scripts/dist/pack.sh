#!/bin/sh
# pack.sh TREE VERSION OUT: writes TREE's archives and their checksums into OUT.
# $NFPM is the command that runs nfpm.
set -eu
umask 022
VERSION=$2 ARCH=$(go env GOARCH) os=$(go env GOOS)
export VERSION ARCH
name=convoy-$VERSION-$os-$ARCH
config=$PWD/scripts/dist/nfpm.yaml
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/$name"
tar -cf - -C "$1" . | tar -xf - -C "$work/$name" # cp would break the hard links
rm -rf "$3"
mkdir -p "$3"
out=$(cd "$3" && pwd)
cd "$work"

create_archive() {
	if [ "$os" = linux ]; then
		tar -cf - --owner=0 --group=0 --numeric-owner --sort=name "$@"
	else
		tar -cf - --uid 0 --gid 0 --numeric-owner --no-xattrs "$@"
	fi
}

# The executables share much of their code, which xz's 64 MiB window can exploit and gzip's 32 KiB window cannot.
# Use one thread, because each additional thread starts with an empty window.
compress_xz() { xz -9 -T1 "$@"; }

create_archive "$name" >"$name.tar"
gzip -9nc "$name.tar" >"$out/$name.tar.gz"
compress_xz -c "$name.tar" >"$out/$name.tar.xz"

if [ "$os" = linux ]; then
	mv "$name" usr
	# Use Debian's paths, and compress the manual as Debian does.
	mv usr/share/zsh/site-functions usr/share/zsh/vendor-completions
	mv usr/share/doc/convoy usr/share/doc/convoy-agents
	gzip -9nr usr/share/man
	$NFPM package --config "$config" --packager deb --target copies.deb >/dev/null
	# nfpm stores and counts each hard link as a copy, so the files are packed again.
	ar x copies.deb debian-binary control.tar.gz
	mkdir control
	tar -xf control.tar.gz -C control
	sed -i "s/^Installed-Size:.*/Installed-Size: $(du -ks usr | cut -f1)/" control/control
	create_archive -C control . >control.tar
	create_archive ./usr >data.tar
	compress_xz control.tar data.tar
	ar rcD "$out/convoy-agents_${VERSION}_$ARCH.deb" debian-binary control.tar.xz data.tar.xz
fi

cd "$out"
if [ "$os" = linux ]; then sha256sum convoy*; else shasum -a 256 convoy*; fi >SHA256SUMS
ls -l

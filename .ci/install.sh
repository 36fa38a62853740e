#!/usr/bin/env bash
# Installs from each download and from a clone, outside the checkout, and runs the
# README's quick start on each as a user with no privileges and an empty home.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
work_directory=$(mktemp -d /tmp/convoy-install.XXXXXX)
trap 'rm -rf "$work_directory"' EXIT
chmod 755 "$work_directory"

exit_with_error() {
	echo "install.sh: $*" >&2
	exit 1
}

# Extract the first indented block of the README's "Quick start" section.
awk '/^## / { in_section = $0 == "## Quick start" }
	in_section && /^    / { print substr($0, 5); in_block = 1; next }
	in_block && NF { exit }' README.md >"$work_directory/quick-start"
grep -q convoy "$work_directory/quick-start" || exit_with_error 'README.md has no quick start'

# verify_installation PREFIX: checks the versions and manual pages in PREFIX, and runs the quick start.
verify_installation() {
	local prefix=$1 home main name user=()
	home=$(mktemp -d "$work_directory/home.XXXXXX")
	if ((EUID == 0)); then
		chown nobody "$home"
		user=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
	fi
	user+=(env -i -C "$home" HOME="$home" PATH="$prefix/bin:/usr/bin:/bin" LANG=C.UTF-8)
	echo "-- $prefix"
	for main in cmd/convoy*/; do
		name=$(basename "$main")
		[[ $("${user[@]}" "$name" --version) == "$name "*"(commit $(git rev-parse --short=7 HEAD)"* ]] || exit_with_error "$name has the wrong version"
		[[ $("${user[@]}" man -w 1 "$name") == "$prefix"/* ]] || exit_with_error "man does not find $name"
	done
	"${user[@]}" timeout 120 bash -euxo pipefail "$work_directory/quick-start" </dev/null
	# The quick start must have done its work.
	"${user[@]}" convoy-ls runs | jq -es 'length > 0 and all(.outcome == "succeeded")' >/dev/null || exit_with_error 'the quick start ran nothing, or failed'
}

make dist
(cd dist && sha256sum --check SHA256SUMS)
mkdir "$work_directory/tarball"
tar -xf dist/*.tar.gz -C "$work_directory/tarball" --strip-components=1
if readelf --program-headers "$work_directory"/tarball/bin/* | grep INTERP; then
	exit_with_error 'a command in the tarball needs a shared library'
fi
verify_installation "$work_directory/tarball"
cmp <(gzip -dc dist/*.tar.gz) <(xz -dc dist/*.tar.xz)

dpkg-deb --extract dist/*.deb "$work_directory/deb"
verify_installation "$work_directory/deb/usr"

git clone --quiet . "$work_directory/clone"
make -C "$work_directory/clone" install DESTDIR="$work_directory/staged" PREFIX=/opt/convoy
mv "$work_directory/clone" "$work_directory/moved" # nothing installed may depend on it
verify_installation "$work_directory/staged/opt/convoy"
make -C "$work_directory/moved" uninstall DESTDIR="$work_directory/staged" PREFIX=/opt/convoy
[[ -z $(find "$work_directory/staged" ! -type d) ]] || exit_with_error 'make uninstall left files'

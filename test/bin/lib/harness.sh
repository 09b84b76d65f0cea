# shellcheck shell=bash
# What every command in test/bin starts with: a clean environment, messages,
# and a scratch directory that takes its servers with it when the command ends.
#
#   PG_CONFIG          the PostgreSQL to build for and run
#   CC, COPT           the compiler, and further flags for it
#   IDEMKEY_BUILD_DIR  where builds are kept (default: .build in the checkout)
#   IDEMKEY_IN_PLACE   if 1, install into that PostgreSQL instead of a copy of
#                      it; for throwaway installations that cannot be moved
#   IDEMKEY_EDITION    if "portable", the adapters and faults test that edition
#   IDEMKEY_EXTRAS     a DESTDIR tree of further extensions, to add to the copy
#   IDEMKEY_SANITIZE   if set, build with AddressSanitizer and UBSan
#   IDEMKEY_SERVERS    where the PostgreSQL versions from conda-forge are kept
#   TMPDIR             where the scratch directory goes

set -euo pipefail
shopt -s nullglob
umask 022

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)

note() {
	printf '%s\n' "$*" >&2
}

die() {
	note "error: $*"
	exit 2
}

have() {
	command -v "$1" >/dev/null
}

extension_version() {
	sed -n "s/^default_version = '\(.*\)'/\1/p" "$root/idemkey.control"
}

# Runs a command, showing its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) || {
		note "$output"
		return 1
	}
}

# Nothing inherited may lead a client to another server, or steer our makes.
clear_environment() {
	local name
	for name in "${!PG@}"; do
		[[ $name == PG_CONFIG ]] || unset "$name"
	done
	unset MAKEFLAGS MAKELEVEL MFLAGS DESTDIR
	export PG_CONFIG=${PG_CONFIG:-pg_config} PYTHONDONTWRITEBYTECODE=1
}

remove_scratch() {
	trap '' HUP INT TERM PIPE
	stop_servers
	rm -rf "$scratch"
}

make_scratch() {
	local parent=${TMPDIR:-/tmp}

	# It holds sockets, whose paths are limited to about 100 bytes.
	[[ $parent =~ ^/[[:alnum:]_./-]{0,50}$ ]] ||
		die "set TMPDIR to a short absolute path without spaces or punctuation, not \"$parent\""
	scratch=$(mktemp -d "${parent%/}/idemkey.XXXXXX")
	trap remove_scratch EXIT
	chmod 711 "$scratch"
	export PGHOST=$scratch IDEMKEY_CACHE_DIR=$scratch/cache
}

source "$root/test/bin/lib/packages.sh"
source "$root/test/bin/lib/build.sh"
source "$root/test/bin/lib/stage.sh"
source "$root/test/bin/lib/server.sh"
source "$root/test/bin/lib/sanitize.sh"

clear_environment
make_scratch

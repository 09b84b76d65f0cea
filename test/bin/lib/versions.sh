# shellcheck shell=bash
# Other major versions of PostgreSQL, from conda-forge.

# provide_version MAJOR: prints the path of its pg_config.  These servers cannot
# be moved, and the checkout may be closed to the user that runs them.
provide_version() {
	local servers=${IDEMKEY_SERVERS:-/var/tmp/idemkey-servers-$EUID}

	mkdir -p "$servers"
	[[ -O $servers && ! -L $servers ]] ||
		die "$servers is not a directory of this user's: set IDEMKEY_SERVERS to one"
	if [[ ! -e $servers/pg$1/conda-meta/history || ! -x $servers/pg$1/bin/pg_config ]]; then
		have micromamba || die "PostgreSQL $1 is installed with micromamba, which is not on the PATH"
		note "Installing PostgreSQL $1 in $servers"
		quietly micromamba create --yes --prefix "$servers/pg$1" --override-channels --channel conda-forge \
			"postgresql=$1" || die "could not install PostgreSQL $1"
	fi
	echo "$servers/pg$1/bin/pg_config"
}

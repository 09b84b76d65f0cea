# shellcheck shell=bash
# Throwaway servers.  Each lives in a private directory under $scratch/clusters
# and listens only on a socket there.

clusters_owner=nobody

# PostgreSQL refuses to run as root, and its user may be unable to read our
# working directory.
as_server_user() {
	if ((EUID == 0)); then
		(cd / && setpriv --reuid="$clusters_owner" --regid="$(id -g "$clusters_owner")" --clear-groups "$@")
	else
		"$@"
	fi
}

# Sets $clusters to a directory that only the servers' user can enter.
make_clusters_directory() {
	clusters=$scratch/clusters
	install -d -m 700 "$clusters"
	((EUID != 0)) || chown "$clusters_owner:" "$clusters"
}

# start_server [SETTING=VALUE...]: starts a new cluster and points libpq at it.
# Its log is $server_log.
start_server() {
	local home
	make_clusters_directory
	home=$(as_server_user mktemp -d "$clusters/XXXXXX")
	server_log=$home/server.log

	quietly as_server_user "$bindir/initdb" --pgdata="$home/data" --username=postgres \
		--auth=trust --encoding=UTF8 --no-locale --no-sync ||
		die "could not create a cluster in $home"
	printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$home'" "port = 5432" "$@" \
		>>"$home/data/postgresql.conf"
	quietly as_server_user "$bindir/pg_ctl" start --pgdata="$home/data" --log="$server_log" 8<&- ||
		die "the server did not start: $(cat "$server_log")"
	export PGHOST=$home PGPORT=5432 PGUSER=postgres
}

# Stops every server under $scratch, whoever started it.
stop_servers() {
	local pid_file
	for pid_file in "$scratch"/clusters/*/data/postmaster.pid; do
		as_server_user "$bindir/pg_ctl" stop --pgdata="${pid_file%/*}" --mode=immediate &>/dev/null || true
	done
}

# install_portable DATABASE: makes the database, and has its owner install the portable edition.
install_portable() {
	"$bindir/psql" -Xqd postgres -v ON_ERROR_STOP=1 <<-END
		SELECT 'CREATE ROLE database_owner LOGIN' WHERE to_regrole('database_owner') IS NULL \\gexec
		CREATE DATABASE $1 OWNER database_owner;
	END
	"$bindir/psql" -Xqd "$1" -U database_owner -v ON_ERROR_STOP=1 -f "$root/sql/portable/install.sql" ||
		die "could not install the portable edition"
}

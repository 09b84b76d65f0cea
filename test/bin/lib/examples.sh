# shellcheck shell=bash
# The drivers and tools of the clients in docs/examples.

jdbc_driver=/usr/share/java/postgresql.jar
go_libraries=/usr/share/gocode

need_drivers() {
	need golang-go have go
	need default-jdk-headless have javac
	need libpostgresql-jdbc-java test -e "$jdbc_driver"
	need golang-github-jackc-pgx-v4-dev test -d "$go_libraries/src/github.com/jackc/pgx/v4"
	need golang-github-google-uuid-dev test -d "$go_libraries/src/github.com/google/uuid"
}

# Sets $examples to a copy of the examples that can find their drivers.
stage_examples() {
	examples=$scratch/examples
	cp -R "$root/docs/examples" "$examples"
	export CLASSPATH=$jdbc_driver GO111MODULE=off GOPATH=$go_libraries
}

# shellcheck shell=bash
# The drivers and tools of the clients in docs/examples.

source "$root/test/bin/lib/conda.sh"

jdbc_driver=/usr/share/java/postgresql.jar
go_libraries=/usr/share/gocode

need_drivers() {
	need_programs npm
	need golang-go have go
	need default-jdk-headless have javac
	need libpostgresql-jdbc-java test -e "$jdbc_driver"
	need golang-github-jackc-pgx-v4-dev test -d "$go_libraries/src/github.com/jackc/pgx/v4"
	need golang-github-google-uuid-dev test -d "$go_libraries/src/github.com/google/uuid"
}

# Sets $examples to a copy of the examples that can find their drivers, and
# $examples_python to a Python with SQLAlchemy 2.
stage_examples() {
	examples=$scratch/examples
	examples_python=$(provide_environment examples python python=3.12 'psycopg>=3.1' 'sqlalchemy>=2' mypy)
	cp -R "$root/docs/examples" "$examples"
	quietly npm ci --prefix "$examples/node" --prefer-offline --ignore-scripts --no-audit ||
		die "could not install the Node example's packages"
	export CLASSPATH=$jdbc_driver GO111MODULE=off GOPATH=$go_libraries
}

# shellcheck shell=bash
# Building the packages in src/adapters, and the tools and frameworks that go with them.

source "$root/test/bin/lib/conda.sh"

need_ruby_gems() {
	local gem
	need_programs ruby
	for gem; do
		need "ruby-$gem" gem list --installed --exact "$gem"
	done
}

# copy_folder FROM TO: copies what is not built or installed.
copy_folder() {
	mkdir -p "$2"
	tar -C "$1" --exclude={node_modules,dist,__pycache__} -cf - . | tar -C "$2" -xf -
}

npm_in() {
	(cd "$1" && quietly npm "${@:2}" --prefer-offline --no-audit) || die "\"npm $2\" failed in $1"
}

# Prints the path of a Python that has the frameworks.
provide_python() {
	local uvicorn
	uvicorn=$(provide_environment frameworks uvicorn python=3.13 pip python-build hatchling mypy 'psycopg>=3.1' \
		psycopg2 psycopg-pool asyncpg greenlet 'sqlalchemy>=2' alembic 'django>=5.2' djangorestframework \
		'gunicorn>=25.1' 'fastapi-core>=0.121' python-multipart uvicorn httpx) || exit
	echo "${uvicorn%/*}/python"
}

# Sets $adapters to a copy of the adapters, with the Node package's tools, and
# $adapters_python to a Python that has the frameworks.
stage_adapters() {
	adapters=$scratch/source/src/adapters
	# shellcheck disable=SC2034 # it is for the caller
	adapters_python=$(provide_python)
	copy_folder "$root/src/adapters" "$adapters"
	copy_folder "$root/sql/portable" "$scratch/source/sql/portable"
	npm_in "$adapters/node" ci --ignore-scripts
}

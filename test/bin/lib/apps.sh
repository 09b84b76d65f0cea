# shellcheck shell=bash
# Building the adapters' packages, and installing them into the applications of
# test/adapters, outside the checkout.

source "$root/test/bin/lib/adapters.sh"
source "$root/test/bin/lib/rails.sh"

apps=$scratch/apps

install_node_package() {
	npm_in "$adapters/node" pack
	npm_in "$apps/node" ci --ignore-scripts
	npm_in "$apps/node" install --ignore-scripts --no-save "$adapters"/node/pg-idemkey-*.tgz
	ln -s "$adapters/node/node_modules/typescript" "$apps/node/node_modules"
	# Generating a client needs no engine, so Prisma must not download one.
	(cd "$apps/node" && CHECKPOINT_DISABLE=1 PRISMA_SCHEMA_ENGINE_BINARY=/bin/false \
		quietly npx prisma generate --schema=schema.prisma) || die "could not generate the Prisma client"
}

install_python_package() {
	quietly "$adapters_python" -m build --no-isolation "$adapters/python" || die "could not build the wheel"
	quietly "$adapters_python" -m pip install --no-index --target="$apps/site" "$adapters"/python/dist/*.whl ||
		die "could not install the wheel"
}

install_ruby_package() {
	quietly gem build -C "$adapters/ruby" pg-idemkey.gemspec || die "could not build the gem"
	GEM_PATH=$apps/gems:$(gem environment path)
	export GEM_PATH
	GEM_HOME=$apps/gems quietly gem install --local --no-document "$adapters"/ruby/*.gem ||
		die "could not install the gem"
	cp -R "$apps"/gems/gems/pg-idemkey-*/sig "$apps"
}

# Also stages the extension, and exports what test/adapters/shop.py reads.
stage_apps() {
	need_server
	need_pytest
	need_programs npm puma rake chromium
	need_ruby_gems railties activerecord activejob actionpack pg
	install_packages

	stage_extension
	stage_adapters
	copy_folder "$root/test/adapters" "$apps"
	install_node_package
	install_python_package
	install_ruby_package
	IDEMKEY_APPS_NODE=$(provide_environment node24 node nodejs=24)
	IDEMKEY_APPS_RAILS=${IDEMKEY_APPS_RAILS:-$(provide_rails)}
	export IDEMKEY_APPS=$apps IDEMKEY_PACKAGES=$adapters IDEMKEY_APPS_PYTHON=$adapters_python IDEMKEY_APPS_NODE IDEMKEY_APPS_RAILS
}

EXTENSION = idemkey
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

PG_CONFIG ?= pg_config

# These goals set themselves up, so they must not need PGXS to be there yet.
HARNESS_GOALS = demo test adapters runners examples faults versions bench dist deb bundle distcheck bundlecheck

ifneq ($(filter-out $(HARNESS_GOALS) script style format,$(or $(MAKECMDGOALS),all)),)

sources_in = $(sort $(wildcard $(addsuffix /*.c,$(1) $(1:=/*) $(1:=/*/*))))

# Keyed writes are one library.  The linter and rehearsal are another, loaded on demand.
MODULE_big = idemkey
OBJS = src/idemkey.o $(patsubst %.c,%.o,$(call sources_in,src/key src/ledger src/once src/write src/outside src/guard))
MODULES = idemkey_lint
LINT_OBJS = $(patsubst %.c,%.o,$(call sources_in,src/lint src/rehearsal))
DATA = $(wildcard sql/$(EXTENSION)--*)
PG_CPPFLAGS = -Isrc -MMD -MP

# The command shares the tables of rules and of layouts with the library.
COMMAND = src/cli/$(EXTENSION)
COMMAND_SOURCES = $(call sources_in,src/cli) src/lint/report/rule_table.c \
	$(patsubst %,src/lint/source/%.c,runners paths markers)
COMMAND_SQL = $(wildcard src/cli/*/sql/*.sql)
COMMAND_OBJS = $(COMMAND_SOURCES:.c=.client.o) $(COMMAND_SQL:.sql=.client.o)

DEPENDENCIES = $(OBJS:.o=.d) $(LINT_OBJS:.o=.d) $(COMMAND_OBJS:.o=.d)
EXTRA_CLEAN = $(LINT_OBJS) $(COMMAND) $(COMMAND_OBJS) $(DEPENDENCIES) .build

REGRESS = $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --outputdir=. --encoding=UTF8 --no-locale --load-extension=$(EXTENSION)
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = $(REGRESS_OPTS:--dbname=%=)

# Leave out the tests that the running server is not equipped for.
ifneq ($(filter installcheck,$(MAKECMDGOALS)),)
ask_server = $(shell '$(shell $(PG_CONFIG) --bindir)/psql' -XAtw -d postgres -c "$(1)" 2>/dev/null)
ifeq ($(call ask_server,SELECT count(*) FROM pg_available_extensions WHERE name = 'pgtap'),0)
$(info NOTICE: leaving out the tap_* tests, because pgTAP is not installed)
REGRESS := $(filter-out tap_%,$(REGRESS))
endif
ifeq ($(call ask_server,SHOW max_prepared_transactions),0)
$(info NOTICE: leaving out the prepared* specs, because max_prepared_transactions is 0)
ISOLATION := $(filter-out prepared%,$(ISOLATION))
endif
endif

# Nothing here gains from being inlined by the JIT, so do not require clang.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
-include $(DEPENDENCIES)

$(MODULES)$(DLSUFFIX): $(LINT_OBJS)
	$(LINK.shared) -o $@ $(LINT_OBJS) $(LDFLAGS) $(LDFLAGS_SL) $(SHLIB_LINK)

# Version scripts are for ELF.
ifeq ($(filter aix cygwin darwin win32,$(PORTNAME)),)
SHLIB_LINK += -Wl,--version-script=src/exports.map
$(shlib) $(MODULES)$(DLSUFFIX): src/exports.map
endif

# PGXS would link a PROGRAM from the library's objects, so the command has rules of its own.
COMMAND_CPPFLAGS = -DFRONTEND -I$(includedir) -DIDEMKEY_VERSION='"$(EXTVERSION)"' \
	-DIDEMKEY_BINDIR='"$(bindir)"' -DIDEMKEY_LIBRARY='"$(MODULES)$(DLSUFFIX)"'

# The command needs libseccomp to keep migrations off the network.  Only Linux has it.
SECCOMP_LIBS = $(or $(shell $(CC) $(CPPFLAGS) -E -include seccomp.h -x c /dev/null >/dev/null 2>&1 && echo -lseccomp -pthread),\
	$(warning there is no seccomp.h, so "idemkey --run" will need --allow-network))

%.client.o: %.c $(EXTENSION).control
	$(CC) $(CFLAGS) $(CPPFLAGS) $(COMMAND_CPPFLAGS) -c -o $@ $<

%.client.o: %.sql src/cli/base/embed.awk
	awk -v name=$(notdir $*)_sql -f src/cli/base/embed.awk $< | $(CC) $(CFLAGS) -c -o $@ -x c -

# Debian keeps the static libraries in pkglibdir, and libdir may have another version's.
$(COMMAND): $(COMMAND_OBJS)
	$(CC) $(CFLAGS) $^ -L$(pkglibdir) $(LDFLAGS) $(LDFLAGS_EX) -lpgcommon -lpgport $(libpq) $(SECCOMP_LIBS) $(filter -lintl -lm,$(LIBS)) -o $@

all: $(COMMAND)
install: install-command
uninstall: uninstall-command

.PHONY: install-command uninstall-command

install-command: $(COMMAND)
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(INSTALL_PROGRAM) $(COMMAND) '$(DESTDIR)$(bindir)'

uninstall-command:
	rm -f '$(DESTDIR)$(bindir)/$(EXTENSION)'

endif

.PHONY: $(HARNESS_GOALS) script style format

$(HARNESS_GOALS):
	@PG_CONFIG='$(PG_CONFIG)' $(wildcard test/bin/$@ src/packaging/$@) $(ARGS)

# The install script is the modules' declarations, joined in this order.  Those
# from tenants.sql on pin search_path, and so cannot name the type unqualified.
# The update script takes what is new from the same files.  The same goal makes
# the manual's table of rules.
OUT = .
LAST_RELEASE = 0.2.0
SCRIPT_PARTS = src/install/schema.sql src/key/key.sql src/ledger/ledger.sql src/write/write.sql \
	src/outside/effect.sql src/write/release.sql src/once/claim_state.sql src/lint/engine/lint.sql \
	src/once/tenants.sql src/once/remote.sql \
	src/ledger/policy.sql src/ledger/namespace.sql src/ledger/merge.sql src/ledger/rename.sql \
	src/ledger/restore.sql src/ledger/schedule.sql src/ledger/outbox.sql src/outside/queue.sql src/outside/worker.sql src/outside/follow_up.sql \
	src/ledger/views.sql src/ledger/health.sql src/ledger/distribute.sql src/write/adapters.sql \
	src/guard/guard.sql src/guard/guard_children.sql \
	src/rehearsal/compare.sql src/rehearsal/replay.sql src/install/access.sql src/install/privileges.sql

# The portable edition takes some of those parts too.  tle.sql has a copy of its script.
portable = $(patsubst %,src/portable/%.sql,$(1))
PORTABLE_PARTS = $(call portable,begin citus/node argument fingerprint key ledger) \
	src/once/tenants.sql src/once/remote.sql src/portable/access.sql \
	$(patsubst %,src/ledger/%.sql,ledger policy namespace merge rename restore outbox views health) \
	$(call portable,facts record trust refusal once work guard commit claim status target value insert batch) \
	$(call portable,segment statement cache reference execute) \
	$(call portable,advance effect queue operate) src/outside/worker.sql src/outside/follow_up.sql \
	src/write/adapters.sql src/guard/guard.sql src/guard/guard_children.sql src/install/access.sql \
	$(call portable,$(addprefix citus/,privileges route commit take views distribute)) src/ledger/distribute.sql $(call portable,end)

script:
	@awk -v version=$(EXTVERSION) -f src/portable/script.awk src/ledger/defaults.h src/ledger/record.h \
		src/outside/states.c $(PORTABLE_PARTS) > $(OUT)/sql/portable/install.sql
	@sed -e 's/@VERSION@/$(EXTVERSION)/' -e '/^@SCRIPT@$$/r $(OUT)/sql/portable/install.sql' -e '/^@SCRIPT@$$/d' \
		src/portable/tle.sql > $(OUT)/sql/portable/tle.sql
	@awk -f src/install/script.awk src/ledger/defaults.h $(SCRIPT_PARTS) > $(OUT)/sql/$(EXTENSION)--$(EXTVERSION).sql
	@awk -f src/install/script.awk src/ledger/defaults.h $(SCRIPT_PARTS) src/install/update.sql \
		> $(OUT)/sql/$(EXTENSION)--$(LAST_RELEASE)--$(EXTVERSION).sql
	@awk -f src/lint/report/rules.awk src/lint/report/rules.def > $(OUT)/docs/rules/README.md

style:
	@PG_CONFIG='$(PG_CONFIG)' test/bin/style

format:
	@PG_CONFIG='$(PG_CONFIG)' test/bin/style --fix

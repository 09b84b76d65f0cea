/*
 * runners.c
 *		The table of migration runners.
 *
 * docs/layouts.md gives the source of each fact in the table.
 */
#include "c.h"

#include "lint/source/runners.h"

static const char *const flyway_detects[] = {
	"create index concurrently",
	"create unique index concurrently",
	"drop index concurrently",
	"create database",
	"drop database",
	"create tablespace",
	"drop tablespace",
	"create subscription",
	"drop subscription",
	"alter system",
	"reindex schema",
	"reindex database",
	"reindex system",
	"vacuum",
	"discard all",
	NULL,
};

static const char *const supabase_detects[] = {
	"begin", "start transaction", "commit", "end", "abort", NULL,
};

static const char *const supabase_runs_apart[] = {
	"create index concurrently",
	"create unique index concurrently",
	"drop index concurrently",
	"reindex index concurrently",
	"reindex table concurrently",
	"reindex schema concurrently",
	"reindex database concurrently",
	"alter system",
	"cluster",
	"vacuum",
	NULL,
};

/*
 * A path belongs to the first runner that has a pattern for it.  A runner with
 * no patterns names its files as others do, and is identified by its markers or
 * its folder.  Of two runners' markers in a file, the earlier runner's count.
 */
const Runner runners[] = {
	{
		.name = "diesel",
		.names = {{"#*/up.sql", PATH_UP}, {"#*/down.sql", PATH_DOWN}},
		.order = ORDER_DIGITS,
		.transaction = RUNNER_WRAPS,
		.one_query = true,
		.sidecar = {.sibling = "metadata.toml",
					.transaction_key = "run_in_transaction"},
		.form = {.bare_advice =
					 "Put run_in_transaction = false in its metadata.toml."},
	},
	{
		.name = "Prisma",
		.names = {{"#*/migration.sql", PATH_UP}},
		.order = ORDER_NAMES,
		.transaction = RUNNER_NONE,
		.one_query = true,
	},
	{
		.name = "Prisma-7.4",
		.order = ORDER_NAMES,
		.transaction = RUNNER_NONE,
	},
	{
		.name = "Flyway",
		.names = {{"V#__*.sql", PATH_UP},
				  {"V#.sql", PATH_UP},
				  {"B#__*.sql", PATH_BASELINE},
				  {"U#__*.sql", PATH_DOWN},
				  {"U#.sql", PATH_DOWN},
				  {"R__*.sql", PATH_REPEATABLE}},
		.keeps_order = true,
		.transaction = RUNNER_WRAPS,
		.detected = flyway_detects,
		.refuses_mixed = true,
		.sidecar = {.suffix = ".conf",
					.transaction_key = "executeInTransaction"},
		.form = {.bare_advice =
					 "Put executeInTransaction=false in this file's .conf."},
	},
	{
		.name = "golang-migrate",
		.names = {{"#*.up.sql", PATH_UP}, {"#*.down.sql", PATH_DOWN}},
		.keeps_order = true,
		.transaction = RUNNER_NONE,
		.one_query = true,
	},
	{
		.name = "goose",
		.markers =
			{{"+goose Up", MARKER_UP, EVIDENCE_STRONG},
			 {"+goose Down", MARKER_DOWN, EVIDENCE_STRONG},
			 {"+goose StatementBegin", MARKER_STATEMENT_BEGIN, EVIDENCE_STRONG},
			 {"+goose StatementEnd", MARKER_STATEMENT_END, EVIDENCE_STRONG},
			 {"+goose NO TRANSACTION", MARKER_NO_TRANSACTION, EVIDENCE_STRONG}},
		.keeps_order = true,
		.transaction = RUNNER_WRAPS,
		.form = {.begin = "-- +goose Up",
				 .bare = "-- +goose NO TRANSACTION\n-- +goose Up",
				 .before_body = "-- +goose StatementBegin",
				 .after_body = "-- +goose StatementEnd"},
	},
	{
		.name = "dbmate",
		.markers = {{"migrate:up", MARKER_UP, EVIDENCE_STRONG, PLACE_MARGIN},
					{"migrate:down", MARKER_DOWN, EVIDENCE_STRONG,
					 PLACE_MARGIN}},
		.order = ORDER_NAMES,
		.transaction = RUNNER_WRAPS,
		.transaction_per_section = true,
		.refuses_commit = true,
		.one_query = true,
		.transaction_option = "transaction:false",
		.form = {.begin = "-- migrate:up",
				 .bare = "-- migrate:up transaction:false",
				 .end = "-- migrate:down"},
	},
	{
		.name = "sql-migrate",
		.markers = {{"+migrate Up", MARKER_UP, EVIDENCE_STRONG, PLACE_MARGIN},
					{"+migrate Down", MARKER_DOWN, EVIDENCE_STRONG,
					 PLACE_MARGIN},
					{"+migrate StatementBegin", MARKER_STATEMENT_BEGIN,
					 EVIDENCE_STRONG, PLACE_MARGIN},
					{"+migrate StatementEnd", MARKER_STATEMENT_END,
					 EVIDENCE_STRONG, PLACE_MARGIN}},
		.transaction = RUNNER_WRAPS,
		.transaction_option = "notransaction",
		.form = {.begin = "-- +migrate Up",
				 .bare = "-- +migrate Up notransaction",
				 .before_body = "-- +migrate StatementBegin",
				 .after_body = "-- +migrate StatementEnd"},
	},
	{
		.name = "sqlx",
		.markers = {{"no-transaction", MARKER_NO_TRANSACTION, EVIDENCE_STRONG,
					 PLACE_FIRST_LINE},
					{"Add migration script here", MARKER_HEADER,
					 EVIDENCE_STRONG},
					{"Add up migration script here", MARKER_HEADER,
					 EVIDENCE_STRONG}},
		.transaction = RUNNER_WRAPS,
		.one_query = true,
		.form = {.bare = "-- no-transaction"},
	},
	{
		.name = "Drizzle",
		.sign = "meta/_journal.json",
		.markers = {{"> statement-breakpoint", MARKER_BREAKPOINT,
					 EVIDENCE_STRONG, PLACE_ANYWHERE}},
		.transaction = RUNNER_WRAPS,
		.shares_transaction = true,
		.one_query = true,
		.form = {.separator = "--> statement-breakpoint"},
	},
	{
		.name = "Liquibase",
		.markers = {{"liquibase formatted sql", MARKER_HEADER, EVIDENCE_STRONG},
					{"changeset", MARKER_CHANGESET},
					{"rollback", MARKER_ROLLBACK},
					{"liquibase rollback", MARKER_ROLLBACK},
					{"ignoreLines", MARKER_IGNORE}},
		.transaction = RUNNER_WRAPS,
		.transaction_per_section = true,
		.transaction_option = "runInTransaction:false",
		.form = {.begin = "--liquibase formatted sql\n--changeset author:id",
				 .bare = "--liquibase formatted sql\n"
						 "--changeset author:id runInTransaction:false",
				 .body_option = "splitStatements:false"},
	},
	{
		.name = "Atlas",
		.sign = "atlas.sum",
		.markers = {{"atlas:txmode none", MARKER_NO_TRANSACTION,
					 EVIDENCE_STRONG, PLACE_HEADER},
					{"atlas:txmode", MARKER_HEADER, EVIDENCE_STRONG},
					{"atlas:nolint", MARKER_HEADER, EVIDENCE_STRONG}},
		.order = ORDER_NAMES,
		.keeps_order = true,
		.transaction = RUNNER_WRAPS,
		.form = {.bare = "-- atlas:txmode none\n\n"},
	},
	{
		.name = "tern",
		.sign = "tern.conf",
		.markers = {{"create above / drop below", MARKER_DOWN, EVIDENCE_STRONG},
					{"tern: disable-tx", MARKER_BARE_SECTION, EVIDENCE_STRONG,
					 PLACE_MARGIN}},
		.keeps_order = true,
		.transaction = RUNNER_WRAPS,
		.form = {.bare = "---- tern: disable-tx ----"},
	},
	{
		.name = "Supabase",
		.folder = "supabase/migrations/",
		.markers = {{"pg-delta: transaction=false", MARKER_NO_TRANSACTION,
					 EVIDENCE_STRONG, PLACE_FIRST_LINE}},
		.order = ORDER_NAMES,
		.keeps_order = true,
		.transaction = RUNNER_IMPLICIT,
		.detected = supabase_detects,
		.apart = supabase_runs_apart,
		.form = {.bare = "-- pg-delta: transaction=false"},
	},
	{
		.name = "node-pg-migrate",
		.markers = {{"Up Migration", MARKER_UP, EVIDENCE_WEAK},
					{"Down Migration", MARKER_DOWN}},
		.keeps_order = true,
		.transaction = RUNNER_WRAPS,
		.shares_transaction = true,
		.one_query = true,
		.form = {.begin = "-- Up Migration"},
	},
	{
		.name = "Sqitch",
		.transaction = RUNNER_NONE,
	},
	{
		.name = "pg_dump",
		.markers = {{"PostgreSQL database dump", MARKER_HEADER, EVIDENCE_WEAK},
					{"PostgreSQL database cluster dump", MARKER_HEADER,
					 EVIDENCE_WEAK}},
		.transaction = RUNNER_ASSUMED,
	},
	{
		.name = "plain",
		.names = {{"#*_down.sql", PATH_DOWN},
				  {"#*-down.sql", PATH_DOWN},
				  {"#*.undo.sql", PATH_DOWN},
				  {"#*.rollback.sql", PATH_DOWN},
				  {"v#*_down.sql", PATH_DOWN},
				  {"v#*-down.sql", PATH_DOWN},
				  {"v#*.undo.sql", PATH_DOWN},
				  {"v#*.rollback.sql", PATH_DOWN},
				  {"V#*_down.sql", PATH_DOWN},
				  {"V#*-down.sql", PATH_DOWN},
				  {"V#*.undo.sql", PATH_DOWN},
				  {"V#*.rollback.sql", PATH_DOWN},
				  {"#*.sql", PATH_UP},
				  {"v#*.sql", PATH_UP},
				  {"V#*.sql", PATH_UP}},
		.transaction = RUNNER_ASSUMED,
	},
	{NULL},
};

const Runner *const plain_runner = &runners[lengthof(runners) - 2];

const Runner *
runner_named(const char *name)
{
	for (const Runner *runner = runners; runner->name; runner++)
		if (pg_strcasecmp(runner->name, name) == 0)
			return runner;
	return NULL;
}

/*
 * transaction.c
 *		concurrently-in-transaction and transaction-control: statements that
 *		conflict with the transaction that they run in.
 */
#include "postgres.h"

#include "lint/fix/fix.h"
#include "lint/fix/repeatable.h"
#include "lint/fix/runner_files.h"
#include "lint/fix/snippet.h"
#include "lint/model/describe.h"
#include "lint/rules/detectors.h"

/*
 * State for the current file, or for the part of it in one runner transaction
 */
typedef struct TransactionState
{
	bool started;
	bool wrapped;  /* will the runner commit this part? */
	bool ended;	   /* has the file itself ended the runner's transaction? */
	bool in_block; /* was a block open before this statement? */
	Site *begin;   /* the file's own BEGIN, while it is open */
	Site *commit;  /* a COMMIT of the runner's block, not yet reported */
} TransactionState;

/* If the statement is a CREATE INDEX with a name, return the index. */
static const Object *
built_index(const Step *step)
{
	foreach_ptr (const Change, change, step->changes)
		if (IsA(step->source->tree, IndexStmt) &&
			change->kind == CHANGE_CREATE && !change->unnamed)
			return change->object;
	return NULL;
}

/* Would another rule report the statement even outside a transaction block? */
static bool
has_other_hazard(const Step *step)
{
	foreach_ptr (const Change, change, step->changes)
		if (change->kind == CHANGE_DROP &&
			(change->object->kind != OBJECT_INDEX ||
			 ((TableIndex *) change->object)->unique))
			return true;
	foreach_ptr (TableLock, lock, step->locks)
		if (step->work != NIL && lock_stops_writers(lock->mode))
			return true;
	return false;
}

/* Return the fix for a statement that cannot run in a transaction block. */
static const char *
outside_block_fix(const Deploy *deploy, const Step *step)
{
	const Object *index = built_index(step);
	Fix fix = fix_begin();

	if (index && object_is_new(deploy->model, &object_table(index)->object))
	{
		fix_comment(&fix, "The table is new, so leave CONCURRENTLY out.");
		return fix.text.data;
	}

	fix_comment(&fix, "Give the statement a file of its own%s.",
				has_other_hazard(step) ? ", with no transaction" : "");
	if (index != NULL)
		fix_sql(&fix, "%s", fix_index_build(deploy, index->name));
	else if (!has_other_hazard(step))
	{
		fix_no_transaction(&fix);
		fix_sql(&fix, "%s;", snippet_sql(snippet_of(step->source->text)));
	}
	return fix.text.data;
}

/* Explain why a transaction block is open, as a clause for a message. */
static const char *
block_cause(const Deploy *deploy, const TransactionState *state)
{
	const Script *script = &deploy->migration->script;

	if (state->begin != NULL)
		return psprintf("line %d begins one", state->begin->place.line);
	if (script->transaction == TRANSACTION_ON)
		return "this file is taken to run in one";
	if (script->runner->transaction == RUNNER_ASSUMED)
		return "this file is taken to run in one, since its runner is not known";
	if (state->wrapped && !state->ended)
		return psprintf("%s runs this file in one", script->runner->name);
	if (script->runner->unsplit != NULL)
		return psprintf(
			"%s cannot parse all of this file, and so sends its statements together, which makes one",
			script->runner->name);
	return psprintf("%s sends this file's statements together, which makes one",
					script->runner->name);
}

/* Is the statement a concurrent build of an index? */
static bool
waits_for_snapshots(const Step *step)
{
	return !IsA(step->source->tree, DropStmt) &&
		   !IsA(step->source->tree, AlterTableStmt) &&
		   strstr(step->outside_block, "CONCURRENTLY") != NULL;
}

/* Report a statement that must run outside a transaction block, but cannot. */
static void
check_outside_block(Deploy *deploy, const Step *step,
					const TransactionState *state)
{
	const Script *script = &deploy->migration->script;

	if (step->source->nested)
		report(deploy, current_site(deploy), RULE_CONCURRENTLY_IN_TRANSACTION,
			   outside_block_fix(deploy, step),
			   "%s cannot run inside a DO block.", step->outside_block);
	else if (state->in_block)
		report(deploy, current_site(deploy), RULE_CONCURRENTLY_IN_TRANSACTION,
			   outside_block_fix(deploy, step),
			   "%s cannot run inside a transaction block, and %s.",
			   step->outside_block, block_cause(deploy, state));
	else if (step->source->place.line == script->mixed_line)
		report(
			deploy, current_site(deploy), RULE_CONCURRENTLY_IN_TRANSACTION,
			outside_block_fix(deploy, step),
			"%s cannot run inside a transaction block, and %s refuses a file that mixes such a statement with others.",
			step->outside_block, script->runner->name);
	else if (script->runner->lock_setting != NULL && !script->is_recorded &&
			 !(deploy->migration->allowances & ALLOWS_CONCURRENTLY) &&
			 waits_for_snapshots(step))
		report(
			deploy, current_site(deploy), RULE_WILL_NOT_RUN,
			"-- " FIX_RUNNER_LOCK,
			"%s waits for every open transaction, and by default %s keeps one open for its lock. So the deploy hangs here.",
			step->outside_block, script->runner->name)
			->is_doubtful =
			!(deploy->migration->allowances & FORBIDS_CONCURRENTLY);
}

/* Return the advice for a file that ends transactions itself. */
static const char *
own_transactions_fix(const Deploy *deploy)
{
	const Runner *runner = deploy->migration->script.runner;
	const char *marker = runner->form.bare;
	Fix fix = fix_begin();

	fix_comment(&fix, "Remove it, or split the file here.");
	if (!runner_can_go_bare(runner))
		return fix.text.data;
	fix_comment(
		&fix,
		"A file that ends transactions itself must run without the runner's%s.",
		runner_may_send_whole(runner) ? ", and have only one statement" : "");
	if (runner->form.bare_advice != NULL)
		fix_comment(&fix, "%s", runner->form.bare_advice);
	if (marker == NULL)
		return fix.text.data;
	return psprintf("%s\n%s", fix.text.data,
					fix_as_quotation("Begin it with:", marker));
}

/* Report a COMMIT or ROLLBACK in a DO block, if it would fail there. */
static void
check_nested_end(Deploy *deploy, const Step *step,
				 const TransactionState *state, const char *command)
{
	if (state->in_block)
		report(deploy, current_site(deploy), RULE_TRANSACTION_CONTROL,
			   own_transactions_fix(deploy),
			   "%s in a DO block fails inside a transaction block, and %s.",
			   command, block_cause(deploy, state));
	else if (step->source->handled != NIL)
		report(deploy, current_site(deploy), RULE_TRANSACTION_CONTROL,
			   "-- Move it out of the block that has the EXCEPTION clause.",
			   "%s fails inside a block that has an exception handler.",
			   command);
}

/*
 * Check COMMIT, ROLLBACK or PREPARE.  We only remember a COMMIT of the runner's
 * transaction, since it is harmless unless more statements follow.
 */
static void
check_end(Deploy *deploy, const Step *step, TransactionState *state,
		  const TransactionStmt *end)
{
	const Runner *runner = deploy->migration->script.runner;
	bool commits = end->kind == TRANS_STMT_COMMIT;
	bool runners = state->wrapped && state->in_block && !state->ended;

	if (step->source->nested)
	{
		check_nested_end(deploy, step, state, commits ? "COMMIT" : "ROLLBACK");
		return;
	}

	if (runners && commits && !end->chain && runner->refuses_commit)
		report(
			deploy, current_site(deploy), RULE_TRANSACTION_CONTROL,
			own_transactions_fix(deploy),
			"This COMMIT ends the runner's transaction, so %s then fails with "
			"\"unexpected transaction status idle\".",
			runner->name);
	else if (runners && commits)
		state->commit = current_site(deploy);
	else if (runners)
		report(deploy, current_site(deploy), RULE_TRANSACTION_CONTROL,
			   own_transactions_fix(deploy),
			   "This ends the runner's transaction without committing it, so "
			   "the file can be recorded as applied when part of it was not.");
	state->ended = true;
	if (!end->chain)
		state->begin = NULL;
}

/* Note a BEGIN, or check a statement that ends a transaction. */
static void
check_control(Deploy *deploy, const Step *step, TransactionState *state,
			  const TransactionStmt *control)
{
	switch (control->kind)
	{
		case TRANS_STMT_BEGIN:
		case TRANS_STMT_START:
			if (state->begin == NULL && !step->source->nested)
				state->begin = current_site(deploy);
			break;
		case TRANS_STMT_COMMIT:
		case TRANS_STMT_ROLLBACK:
		case TRANS_STMT_PREPARE:
			check_end(deploy, step, state, control);
			break;
		default:
			break;
	}
}

/*
 * Report the remembered COMMIT, unless this statement is only SET or more
 * transaction control, which cannot leave the file half applied.
 */
static void
check_after_commit(Deploy *deploy, const Step *step, TransactionState *state)
{
	const Node *tree = step->source->tree;

	if (IsA(tree, TransactionStmt) || IsA(tree, VariableSetStmt))
		return;
	report(deploy, state->commit, RULE_TRANSACTION_CONTROL,
		   own_transactions_fix(deploy),
		   "This COMMIT ends the runner's transaction early. If line %d or a "
		   "later one fails, what came before stays applied, and the file is "
		   "not recorded.",
		   step->source->place.line);
	state->commit = NULL;
}

/* Reset the state for a file, or for a part that has its own transaction. */
static void
begin_part(TransactionState *state, bool wrapped, bool in_block)
{
	*state = (TransactionState){
		.started = true, .wrapped = wrapped, .in_block = in_block};
}

/* Report a BEGIN that is still open, unless the runner will commit it. */
static void
end_part(Deploy *deploy, void *arg)
{
	TransactionState *state = arg;

	if (state->begin != NULL && !state->wrapped)
		report(deploy, state->begin, RULE_TRANSACTION_CONTROL,
			   "-- End the file with this.\nCOMMIT;",
			   "This transaction is never committed, so its work is lost when "
			   "the connection closes.");
	*state = (TransactionState){0};
}

/* Track the open transaction, and check a step against it. */
static void
transaction_step(Deploy *deploy, const Step *step, void *arg)
{
	TransactionState *state = arg;
	const Script *script = &deploy->migration->script;
	const SourceStatement *source = step->source;

	if (!state->started)
		begin_part(state, script->wrapped, script->atomic);
	if (source->by_runner)
	{
		end_part(deploy, state);
		begin_part(state, step->session->in_block && !source->in_one_query,
				   step->session->in_block);
		return;
	}
	if (source->kind != SOURCE_STATEMENT)
		return;

	if (state->commit != NULL)
		check_after_commit(deploy, step, state);
	if (step->outside_block != NULL)
		check_outside_block(deploy, step, state);
	else if (IsA(source->tree, TransactionStmt))
		check_control(deploy, step, state, (TransactionStmt *) source->tree);

	if (!source->nested)
		state->in_block = step->session->in_block;
}

const Detector transaction_detector = {.state_size = sizeof(TransactionState),
									   .step = transaction_step,
									   .end_file = end_part};

/*
 * invalid_index_kept.c
 *		invalid-index-kept: CREATE INDEX CONCURRENTLY IF NOT EXISTS, which
 *		accepts the invalid index that a failed build left.
 *
 * Unlike the findings of rerun.c, this one is not withdrawn if an earlier
 * statement would fail on a second run.  The user must fix that failure in
 * order to retry the build, and then meets this problem.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "lint/fix/repeatable.h"
#include "lint/model/resolver.h"
#include "lint/query/clause.h"
#include "lint/report/memo.h"
#include "lint/rules/detectors.h"

typedef struct IndexNote
{
	bool mended; /* has the file dropped it first? */
	Finding *finding;
} IndexNote;

typedef struct Builds
{
	Memo *notes;		  /* by name */
	bool read_validity;	  /* has the current DO block read indisvalid? */
	bool checks_validity; /* has a block acted on that? */
} Builds;

/* Find or make the note on the index of this name. */
static IndexNote *
note_of(Deploy *deploy, Builds *builds, const char *name)
{
	return memo_enter(&builds->notes, deploy->context, NULL, name,
					  sizeof(IndexNote));
}

/*
 * Report a concurrent build with IF NOT EXISTS, unless the file removes an
 * invalid index first.
 */
static void
check_build(Deploy *deploy, Builds *builds, const IndexStmt *index)
{
	IndexNote *note;

	if (!index->concurrent || !index->if_not_exists || builds->checks_validity)
		return;
	note = note_of(deploy, builds, index->idxname);
	if (note->mended)
		return;

	note->finding = report(
		deploy, current_site(deploy), RULE_INVALID_INDEX_KEPT,
		fix_index_build(deploy, index->idxname),
		"If the build fails, index %s stays behind, invalid. The next run finds "
		"the name and reports success, but no query uses the index%s.",
		quote_identifier(index->idxname),
		index->unique ? " and it may not stop duplicates" : "");
	note->finding->is_minor = !index->unique;
}

/* Does a tree read pg_index.indisvalid? */
static bool
reads_validity(Node *tree)
{
	foreach_ptr (Node, reference, clause_collect(tree, T_ColumnRef))
		if (word_among(clause_column(reference), "indisvalid"))
			return true;
	return false;
}

/*
 * Look for a DO block that finds invalid indexes, and then runs dynamic SQL,
 * which we take to drop them.  A plain DROP INDEX is seen by its name.
 */
static void
watch_block(Builds *builds, const SourceStatement *source)
{
	if (!source->nested)
		builds->read_validity = false;
	else if (source->kind == SOURCE_OPAQUE)
		builds->checks_validity |= builds->read_validity ||
								   reads_validity((Node *) source->conditions);
	else if (source->kind == SOURCE_STATEMENT && is_query(source->tree))
		builds->read_validity |= reads_validity(source->tree);
}

static void
invalid_index_step(Deploy *deploy, const Step *step, void *state)
{
	Builds *builds = state;
	Node *tree = step->source->tree;
	ListCell *cell;

	watch_block(builds, step->source);
	if (step->source->kind != SOURCE_STATEMENT)
		return;

	if (IsA(tree, IndexStmt))
		check_build(deploy, builds, (IndexStmt *) tree);

	else if (IsA(tree, DropStmt) &&
			 ((DropStmt *) tree)->removeType == OBJECT_INDEX)
	{
		foreach (cell, ((DropStmt *) tree)->objects)
			note_of(deploy, builds, strVal(llast(lfirst(cell))))->mended = true;
	}
	else if (IsA(tree, ReindexStmt) &&
			 ((ReindexStmt *) tree)->kind == REINDEX_OBJECT_INDEX)
	{
		IndexNote *note =
			note_of(deploy, builds, ((ReindexStmt *) tree)->relation->relname);

		note->mended = true;
		if (note->finding)
			note->finding->withdrawn = true;
	}
}

static void
invalid_index_end_file(Deploy *deploy, void *state)
{
	*(Builds *) state = (Builds){0};
}

const Detector invalid_index_kept_detector = {
	.state_size = sizeof(Builds),
	.step = invalid_index_step,
	.end_file = invalid_index_end_file,
};

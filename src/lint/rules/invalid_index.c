/*
 * invalid_index.c
 *		invalid-index-kept: a concurrent build that skips an existing name.
 *
 * This is never shielded.  The run that matters follows a failed build, and
 * whatever else is in the file must have been made repeatable to get here.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "lint/rules/checks.h"
#include "lint/rules/rerun.h"

typedef struct IndexNote
{
	bool mended; /* the file drops or rebuilds it */
	Finding *finding;
} IndexNote;

typedef struct Builds
{
	Memo *notes;		  /* by name */
	bool checks_validity; /* the file has looked for invalid indexes itself */
} Builds;

static IndexNote *
note_of(Review *review, Builds *builds, const char *name)
{
	return memo_enter(&builds->notes, review->context, NULL, name,
					  sizeof(IndexNote));
}

static void
check_build(Review *review, Builds *builds, const IndexStmt *index)
{
	IndexNote *note;

	if (!index->concurrent || !index->if_not_exists || builds->checks_validity)
		return;
	note = note_of(review, builds, index->idxname);
	if (note->mended)
		return;

	note->finding = report(
		review, review_site(review), RULE_INVALID_INDEX_KEPT,
		fix_index_build(review),
		"If the build fails, index %s stays behind, invalid. The next run finds "
		"the name and reports success, but no query uses the index%s.",
		quote_identifier(index->idxname),
		index->unique ? " and it may not stop duplicates" : "");
}

static void
invalid_index_step(Review *review, const Step *step, void *state)
{
	Builds *builds = state;
	Node *tree = step->source->tree;
	ListCell *cell;

	if (step->source->kind != SOURCE_STATEMENT)
		return;

	if (IsA(tree, IndexStmt))
		check_build(review, builds, (IndexStmt *) tree);
	else if (IsA(tree, DoStmt) && strstr(step->source->text, "indisvalid"))
		builds->checks_validity = true;
	else if (IsA(tree, DropStmt) &&
			 ((DropStmt *) tree)->removeType == OBJECT_INDEX)
	{
		foreach (cell, ((DropStmt *) tree)->objects)
			note_of(review, builds, strVal(llast(lfirst(cell))))->mended = true;
	}
	else if (IsA(tree, ReindexStmt) &&
			 ((ReindexStmt *) tree)->kind == REINDEX_OBJECT_INDEX)
	{
		IndexNote *note =
			note_of(review, builds, ((ReindexStmt *) tree)->relation->relname);

		if (note->finding)
			note->finding->withdrawn = true;
	}
}

static void
invalid_index_end_file(Review *review, void *state)
{
	*(Builds *) state = (Builds){0};
}

const Check invalid_index_check = {
	.state_size = sizeof(Builds),
	.step = invalid_index_step,
	.end_file = invalid_index_end_file,
};

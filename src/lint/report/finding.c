/*
 * finding.c
 *		Keeping the findings of a deploy until it ends.
 *
 * Until then a detector can withdraw any finding, or add one to an earlier
 * statement.  Messages and fixes are most of a finding's size, so we put those
 * in a tuplesort, which spills to disk and returns them in file order.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "lint/model/lookup.h"
#include "lint/model/step_phase.h"
#include "lint/report/finding.h"
#include "lint/report/strings.h"

/* The columns of the sort.  Those before TEXT_SITE are its key. */
enum
{
	TEXT_FILE,
	TEXT_LINE,
	TEXT_COLUMN,
	TEXT_RULE,
	TEXT_SITE,
	TEXT_FINDING,
	TEXT_MESSAGE,
	TEXT_FIX,
	TEXT_WIDTH
};

#define TEXT_KEYS TEXT_SITE

/* A message lists this many more lines with its cause, and counts the rest. */
#define MOST_LINES 8

/* Likewise for its pieces of evidence */
#define MOST_EVIDENCE 2

/* Likewise for the bytes of a recorded statement */
#define MOST_SENT 400

typedef struct FindingTexts
{
	Tuplesortstate *sort;
	TupleTableSlot *slot;
	MemoryContext scratch; /* reset after each finding */
} FindingTexts;

/* Return the descriptor of the sort's rows. */
static TupleDesc
describe_texts(void)
{
	TupleDesc columns = CreateTemplateTupleDesc(TEXT_WIDTH);

	for (int i = 0; i < TEXT_WIDTH; i++)
	{
		Oid type = i < TEXT_KEYS ? INT4OID : INT8OID;

		TupleDescInitBuiltinEntry(columns, i + 1, "",
								  i < TEXT_MESSAGE ? type : TEXTOID, -1, 0);
	}
	return columns;
}

/* Prepare to collect findings.  Call this in the deploy's memory context. */
void
findings_begin(Deploy *deploy)
{
	FindingTexts *texts = palloc(sizeof(FindingTexts));
	TupleDesc columns = describe_texts();
	AttrNumber keys[TEXT_KEYS];
	Oid operators[TEXT_KEYS];
	Oid collations[TEXT_KEYS] = {InvalidOid};
	bool nulls_first[TEXT_KEYS] = {false};

	for (int i = 0; i < TEXT_KEYS; i++)
	{
		keys[i] = i + 1;
		operators[i] = Int4LessOperator;
	}
	texts->sort =
		tuplesort_begin_heap(columns, TEXT_KEYS, keys, operators, collations,
							 nulls_first, work_mem, NULL, 0);
	texts->slot = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
	texts->scratch = AllocSetContextCreate(deploy->context, "lint finding",
										   ALLOCSET_DEFAULT_SIZES);
	deploy->texts = texts;
}

/*
 * Make a site that is not a statement.  Only an ignore-file directive can
 * silence its findings.
 */
Site *
site_at(Deploy *deploy, const Migration *migration, Place place)
{
	MemoryContext caller = MemoryContextSwitchTo(deploy->context);
	Site *site = arena_alloc(&deploy->arena, sizeof(Site));

	*site = (Site){.migration = migration, .place = place};
	deploy->sites = lappend(deploy->sites, site);
	MemoryContextSwitchTo(caller);
	return site;
}

/* Say what the user must do before any fix for the step applies, or NULL. */
static const char *
caveat_of(const Step *step)
{
	if (step->source->nested || step->source->conditions != NIL)
		return "Take the statement out of its block, if it need not be there. Then:";
	if (step->name_is_taken)
		return "An index of this name exists, so the statement fails. With a free name:";
	return step->may_be_absent ? "If the table exists:" : NULL;
}

/* Return the start of a statement, as one line. */
static char *
start_of(const char *statement)
{
	const char *end =
		statement + pg_mbcliplen(statement, strlen(statement), MOST_SENT);
	StringInfoData line;

	initStringInfo(&line);
	for (const char *p = statement; p < end; p++)
	{
		if (!scanner_isspace(*p))
			appendStringInfoChar(&line, *p);
		else if (!scanner_isspace(p[1]))
			appendStringInfoChar(&line, ' ');
	}
	appendStringInfoString(&line, *end != '\0' ? " ..." : ";");
	return line.data;
}

/* The site of the statement that is being checked */
Site *
current_site(Deploy *deploy)
{
	const SourceStatement *source = deploy->step->source;
	MemoryContext caller;

	if (deploy->site != NULL)
		return deploy->site;

	deploy->site = site_at(deploy, deploy->migration, source->place);
	deploy->site->statement_line = deploy->statement_line;
	deploy->site->caveat = caveat_of(deploy->step);
	if (source->kind == SOURCE_STATEMENT)
		deploy->site->phase = step_phase(deploy->model, deploy->step);

	if (deploy->migration->script.is_recorded && source->text[0] != '\0')
		deploy->site->sent =
			arena_string(&deploy->arena, start_of(source->text));

	caller = MemoryContextSwitchTo(deploy->context);
	deploy->site->ignores = list_copy(source->ignores);
	MemoryContextSwitchTo(caller);
	return deploy->site;
}

/* Put a finding's message and fix in the sort. */
static void
store_texts(FindingTexts *texts, const Site *site, const Finding *finding,
			const char *message, const char *fix)
{
	TupleTableSlot *slot = ExecClearTuple(texts->slot);
	Datum *values = slot->tts_values;

	values[TEXT_FILE] = Int32GetDatum(site->migration->position);
	values[TEXT_LINE] = Int32GetDatum(site->place.line);
	values[TEXT_COLUMN] = Int32GetDatum(site->place.column);
	values[TEXT_RULE] = Int32GetDatum(finding->rule);
	values[TEXT_SITE] = Int64GetDatum((intptr_t) site);
	values[TEXT_FINDING] = Int64GetDatum((intptr_t) finding);
	values[TEXT_MESSAGE] = CStringGetTextDatum(message);
	values[TEXT_FIX] = CStringGetTextDatum(fix);
	memset(slot->tts_isnull, false, TEXT_WIDTH * sizeof(bool));
	tuplesort_puttupleslot(texts->sort, ExecStoreVirtualTuple(slot));
}

/*
 * Report a finding.  If "fix" is NULL, the rule's general advice is used, as a
 * SQL comment.
 */
Finding *
report(Deploy *deploy, Site *site, RuleId rule, const char *fix,
	   const char *message, ...)
{
	MemoryContext caller = MemoryContextSwitchTo(deploy->context);
	Finding *finding = arena_alloc(&deploy->arena, sizeof(Finding));
	StringInfoData text;
	va_list arguments;

	*finding = (Finding){.rule = rule};
	site->findings = lappend(site->findings, finding);

	MemoryContextSwitchTo(deploy->texts->scratch);
	initStringInfo(&text);
	va_start(arguments, message);
	append_formatted(&text, message, arguments);
	va_end(arguments);
	store_texts(deploy->texts, site, finding, text.data,
				fix ? fix : psprintf("-- %s", lint_rules[rule].advice));

	MemoryContextSwitchTo(caller);
	MemoryContextReset(deploy->texts->scratch);
	return finding;
}

/*
 * Make a finding about rows or objects that a second run adds low, if the
 * runner itself can never run the file twice.  Such copies can be found and
 * removed.
 */
void
lower_if_run_once(Finding *finding, const Site *site)
{
	if (!site->migration->script.commits_with_note)
		return;
	finding->is_minor = true;
	finding->objection =
		"The runner notes this file in the same transaction, so only a run by hand can repeat it.";
}

/* Name a line for a message, with its file unless that is the current one. */
const char *
describe_line(const Deploy *deploy, const Script *script, int line)
{
	if (script == &deploy->migration->script)
		return psprintf("line %d", line);
	return psprintf("line %d of %s", line,
					script->name ? script->name : "an earlier file");
}

/* Has the user listed this table as small? */
bool
table_is_named_small(const Deploy *deploy, const Table *table)
{
	foreach_ptr (const List, parts, deploy->small->names)
	{
		QualifiedName name = name_of_list(parts);

		if (strcmp(name.name, table->object.name) == 0 &&
			(name.schema == NULL ||
			 strcmp(name.schema, table->object.owner->name) == 0))
			return true;
	}
	return false;
}

/* Has the user said that the table is small, by its name or its size? */
bool
table_is_small(const Deploy *deploy, const Table *table)
{
	TableSize size;

	for (const Table *named = table; named != NULL; named = named->parent)
		if (table_is_named_small(deploy, named))
			return true;
	if (deploy->small->rows == 0)
		return false;
	size = table_size(table);
	return size.is_known && size.is_complete && size.rows < deploy->small->rows;
}

/* Add to a message the lines of the findings that were folded into it. */
static const char *
with_more_lines(const char *message, const List *lines)
{
	int count = list_length(lines);
	StringInfoData text;

	if (count == 0)
		return message;
	initStringInfo(&text);
	appendStringInfo(&text, "%s The same goes for line%s", message,
					 count == 1 ? "" : "s");
	for (int i = 0; i < Min(count, MOST_LINES); i++)
		appendStringInfo(&text, "%s %d",
						 i == 0			  ? ""
						 : i == count - 1 ? " and"
										  : ",",
						 list_nth_int(lines, i));
	if (count > MOST_LINES)
		appendStringInfo(&text, " and %d more", count - MOST_LINES);
	appendStringInfoChar(&text, '.');
	return text.data;
}

/* Add to a message the first few sentences of its evidence. */
static const char *
with_evidence(const char *message, const List *evidence)
{
	int left = list_length(evidence) - MOST_EVIDENCE;

	for (int i = 0; i < Min(list_length(evidence), MOST_EVIDENCE); i++)
		message = psprintf("%s %s", message, (char *) list_nth(evidence, i));
	return left > 0 ? psprintf("%s There %s %d more.", message,
							   left == 1 ? "is" : "are", left)
					: message;
}

/* Is a finding low, whatever the severity of its rule? */
static bool
is_low(const Finding *finding)
{
	return finding->is_minor ||
		   (finding->is_doubtful && finding->evidence == NIL);
}

/* Pass one row of the sort to visit(), unless its finding is hidden. */
static void
visit_if_shown(const Datum *values, const Severity *severities,
			   FindingVisitor visit, void *arg)
{
	const Finding *finding =
		(Finding *) (intptr_t) DatumGetInt64(values[TEXT_FINDING]);

	if (finding->shown)
	{
		FindingRow row = {
			.site = (Site *) (intptr_t) DatumGetInt64(values[TEXT_SITE]),
			.rule = &lint_rules[finding->rule],
			.severity =
				is_low(finding) ? SEVERITY_LOW : severities[finding->rule],
			.message = with_evidence(
				with_more_lines(TextDatumGetCString(values[TEXT_MESSAGE]),
								finding->more_lines),
				finding->evidence),
			.fix = TextDatumGetCString(values[TEXT_FIX])};

		if (finding->objection != NULL)
			row.message = psprintf("%s %s", row.message, finding->objection);
		if (row.site->sent != NULL)
			row.message =
				psprintf("%s The tool sent: %s", row.message, row.site->sent);
		visit(&row, arg);
	}
}

/*
 * Call visit() for each finding that findings_suppress() chose to show, in
 * order of file and position.  "severities" has one for each rule.
 */
void
findings_end(Deploy *deploy, const Severity *severities, FindingVisitor visit,
			 void *arg)
{
	FindingTexts *texts = deploy->texts;
	MemoryContext caller = MemoryContextSwitchTo(texts->scratch);

	tuplesort_performsort(texts->sort);
	while (tuplesort_gettupleslot(texts->sort, true, false, texts->slot, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(texts->slot);
		visit_if_shown(texts->slot->tts_values, severities, visit, arg);
		MemoryContextReset(texts->scratch);
	}
	MemoryContextSwitchTo(caller);
	ExecDropSingleTupleTableSlot(texts->slot);
	tuplesort_end(texts->sort);
}

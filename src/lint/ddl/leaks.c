/*
 * leaks.c
 *		Settings that outlive their file, under a runner that keeps its session.
 *
 * Such a setting reaches the next file only if both run together, as in a new
 * database.  So the model starts each file with the defaults all the same.  We
 * only note the first statement that would act differently.
 */
#include "postgres.h"

#include "lint/ddl/leaks.h"
#include "lint/model/lookup.h"

const char *const leak_names[LEAK_COUNT] = {
	[LEAK_PATH] = "search_path",
	[LEAK_ROLE] = "role",
	[LEAK_REPLICA] = "session_replication_role",
};

/* Return the schema in which a path creates objects, or "" if it has none. */
static const char *
first_schema(const List *path)
{
	return path != NIL ? linitial(path) : "";
}

/*
 * Does a setting, which has just been given a value, differ from its default?
 */
static bool
is_changed(const Model *model, const Settings *settings, Leak leak,
		   const char *value)
{
	if (leak == LEAK_PATH)
		return strcmp(first_schema(settings->search_path),
					  first_schema(model->default_path)) != 0;
	return leak == LEAK_ROLE ? pg_strcasecmp(value, "none") != 0
							 : settings->replica_role;
}

/* RESET ALL leaves the role as it is. */
void
leaks_note_setting(Model *model, Settings *settings, const char *name,
				   const char *value)
{
	if (name != NULL && pg_strcasecmp(name, "session_authorization") == 0)
		name = leak_names[LEAK_ROLE];
	for (Leak leak = 0; leak < LEAK_COUNT; leak++)
	{
		if (name ? pg_strcasecmp(name, leak_names[leak]) != 0
				 : leak == LEAK_ROLE)
			continue;
		model->leaks[leak] = NULL;
		settings->places[leak] =
			value && is_changed(model, settings, leak, value)
				? model->step->source->place
				: (Place){0};
	}
}

bool
leaks_step_sets(const Model *model)
{
	Place place = model->step->source->place;

	for (Leak leak = 0; leak < LEAK_COUNT; leak++)
		if (memcmp(&model->settings.places[leak], &place, sizeof(Place)) == 0 ||
			memcmp(&model->lasting.places[leak], &place, sizeof(Place)) == 0)
			return true;
	return false;
}

/* Would a setting change what the current step does? */
static bool
depends_on(const Model *model, Leak leak)
{
	if (leak == LEAK_PATH)
		return model->uses_path;
	foreach_ptr (const Change, change, model->step->changes)
		if (leak == LEAK_REPLICA ? change_writes_rows(change)
								 : change->kind == CHANGE_CREATE &&
									   kind_is_table(change->object->kind))
			return true;
	return false;
}

void
leaks_end_step(Model *model)
{
	for (Leak leak = 0; leak < LEAK_COUNT; leak++)
	{
		if (model->leaks[leak] == NULL || !depends_on(model, leak))
			continue;
		model->step->leak = model->leaks[leak];
		model->leaks[leak] = NULL;
	}
}

Place
leaks_place(const Model *model, Leak leak)
{
	const Script *script = model->script;

	if (script->is_recorded || !(script->runner->keeps & KEEPS(leak)))
		return (Place){0};
	return model->lasting.places[leak];
}

/* Has the schema a table of this name? */
static bool
has_table(Model *model, const char *schema, const char *table)
{
	return search_for(model, OBJECT_TABLE, (QualifiedName){schema, table}) !=
		   NULL;
}

/*
 * Unless the model has the version table, we take it to be in the default
 * schema.  But the runner's connection may have a path of its own.  That is
 * likely if the path has a placeholder, or an earlier file got away with it.
 */
Place
leaks_hidden_table(Model *model, bool *is_certain)
{
	const Script *script = model->script;
	const Runner *runner = script->runner;
	const Settings *left = script->wrapped ? &model->settings : &model->lasting;
	const char *home = first_schema(model->default_path);
	const char *first = first_schema(left->search_path);

	if (runner->unqualified_table == NULL || script->is_recorded ||
		left->places[LEAK_PATH].line == 0 ||
		(runner->in_current_schema && *first == '\0'))
		return (Place){0};
	foreach_ptr (const char, schema, left->search_path)
		if ((schema == first || !runner->in_current_schema) &&
			(strcmp(schema, home) == 0 ||
			 has_table(model, schema, runner->unqualified_table)))
			return (Place){0};
	*is_certain =
		!model->has_hidden_table &&
		strcmp(script_restore_placeholders(script, first), first) == 0;
	return left->places[LEAK_PATH];
}

void
leaks_end_file(Model *model)
{
	bool is_certain;

	model->has_hidden_table |= leaks_hidden_table(model, &is_certain).line > 0;
	for (Leak leak = 0; leak < LEAK_COUNT; leak++)
	{
		Place place = leaks_place(model, leak);
		LeakedSetting *leaked;

		if (place.line == 0)
			continue;
		leaked = arena_alloc(&model->arena, sizeof(LeakedSetting));
		*leaked = (LeakedSetting){
			leak, model_string(model, model->script->name), place.line};
		model->leaks[leak] = leaked;
	}
}

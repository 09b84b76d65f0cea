/*
 * sqitch.c
 *		Sqitch's projects, in which a plan gives the order of the scripts.
 *
 * A line of sqitch.plan names a change, or a tag if it begins with "@".  The
 * change NAME has the scripts deploy/NAME.sql and revert/NAME.sql.  A change
 * that is in the plan twice was reworked, and the earlier one's scripts are
 * then NAME@TAG.sql, for a tag between the two.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "cli/base/file.h"
#include "cli/base/message.h"
#include "cli/history/sqitch.h"

#define PLAN_NAME "sqitch.plan"
#define BLANKS " \t\r"

typedef struct PlannedChange
{
	const char *name;
	int position;
	int tags_before;		/* how many tags precede it in the plan */
	int earlier;			/* how many changes of its name precede it */
	int tags_before_rework; /* or -1 if it is the last of its name */
} PlannedChange;

typedef struct Plan
{
	Array changes;
	Array by_name; /* the same, sorted */
	Array tags;	   /* each with its "@" */
} Plan;

const char *
sqitch_plan_of(const char *path)
{
	static const char *const kinds[] = {"/deploy/", "/revert/", "/verify/"};

	for (const char *p = path; (p = strchr(p, '/')) != NULL; p++)
		for (int i = 0; i < lengthof(kinds); i++)
			if (strncmp(p, kinds[i], strlen(kinds[i])) == 0)
			{
				char *plan =
					psprintf("%.*s/" PLAN_NAME, (int) (p - path), path);

				if (access(plan, F_OK) == 0)
					return plan;
			}
	return NULL;
}

const char *
sqitch_folder(const char *plan)
{
	return path_join(path_folder(plan), "deploy");
}

/* Order changes by name, and those of one name as the plan has them. */
static int
compare_changes(const void *a, const void *b)
{
	const PlannedChange *first = *(PlannedChange *const *) a;
	const PlannedChange *second = *(PlannedChange *const *) b;
	int order = strcmp(first->name, second->name);

	return order != 0 ? order : first->earlier - second->earlier;
}

/* Add the tag or change on one line of a plan, if the line has either. */
static void
read_line(Plan *plan, const char *line)
{
	PlannedChange *change;
	char *name;

	line += strspn(line, BLANKS "+");
	name = pnstrdup(line, strcspn(line, BLANKS "[#"));
	if (name[0] == '@')
		array_append(&plan->tags, name);
	if (name[0] == '\0' || strchr("@%-", name[0]))
		return;

	/* The position serves as "earlier" until read_plan() has sorted by it. */
	change = pg_malloc(sizeof(PlannedChange));
	*change = (PlannedChange){name, plan->changes.count, plan->tags.count,
							  plan->changes.count, -1};
	array_append(&plan->changes, change);
	array_append(&plan->by_name, change);
}

/* Parse a plan, and find its reworked changes.  NULL gives an empty plan. */
static Plan
read_plan(char *text)
{
	Plan plan = {{0}};
	PlannedChange *previous = NULL;

	while (text != NULL)
		read_line(&plan, strsep(&text, "\n"));

	array_sort(&plan.by_name, compare_changes);
	for (int i = 0; i < plan.by_name.count; i++)
	{
		PlannedChange *change = plan.by_name.items[i];
		bool reworks = previous && strcmp(previous->name, change->name) == 0;

		change->earlier = reworks ? previous->earlier + 1 : 0;
		if (reworks)
			previous->tags_before_rework = change->tags_before;
		previous = change;
	}
	return plan;
}

/* Return the path of a change's script.  "kind" is its folder's name. */
static char *
script_path(const History *history, const Plan *plan,
			const PlannedChange *change, const char *kind)
{
	const char *project = path_folder(history->plan);

	for (int i = change->tags_before_rework - 1; i >= change->tags_before; i--)
	{
		char *path = psprintf("%s/%s/%s%s.sql", project, kind, change->name,
							  (char *) plan->tags.items[i]);

		if (access(path, F_OK) == 0)
			return path;
	}
	return psprintf("%s/%s/%s.sql", project, kind, change->name);
}

static int
compare_paths(const void *a, const void *b)
{
	return strcmp((*(MigrationFile *const *) a)->path,
				  (*(MigrationFile *const *) b)->path);
}

/* Make a script's file.  Its version is its change's position in the plan. */
static MigrationFile *
planned_file(const Array *asked, const char *path, const PlannedChange *change,
			 PathRole role)
{
	MigrationFile *file = migration_file(path, path_shown(path));
	const MigrationFile *typed = array_search(asked, file, compare_paths);
	const char *version = psprintf("%d", change->position);

	if (typed != NULL)
		*file = *typed;
	file->change = change->name;
	file->runner = runner_named("Sqitch");
	file->layout = (MigrationPath){.path = path,
								   .runner = file->runner,
								   .role = role,
								   .history_length = path_name(path) - path,
								   .version = version,
								   .version_length = strlen(version)};
	return file;
}

/* Append each deploy script that was asked for but is not in the plan. */
static void
add_unplanned(History *history, const Array *asked)
{
	Array planned = {0};

	for (int i = 0; i < history->files.count; i++)
		array_append(&planned, history->files.items[i]);
	array_sort(&planned, compare_paths);
	for (int i = 0; i < asked->count; i++)
	{
		MigrationFile *file = asked->items[i];

		if (path_below(history->folder, file->path) == file->path ||
			array_search(&planned, file, compare_paths) != NULL)
			continue;
		history_adopt(history, file);
		file->layout.role = PATH_OTHER;
		file->layout.version = NULL;
		file->script = "";
		array_append(&history->files, file);
	}
}

void
sqitch_complete(History *history)
{
	Plan plan = read_plan(read_text(history->plan, path_shown(history->plan)));
	Array asked = history->files;

	array_sort(&asked, compare_paths);
	history->files = (Array){0};
	history->runner = runner_named("Sqitch");
	history->why = "there is a " PLAN_NAME;
	for (int i = 0; i < plan.changes.count; i++)
	{
		const PlannedChange *change = plan.changes.items[i];
		const char *revert = script_path(history, &plan, change, "revert");
		MigrationFile *file =
			planned_file(&asked, script_path(history, &plan, change, "deploy"),
						 change, PATH_UP);

		if (access(revert, F_OK) == 0)
			file->down = planned_file(&asked, revert, change, PATH_DOWN);
		array_append(&history->files, file);
	}
	add_unplanned(history, &asked);
}

/*
 * The revision's plan says which changes are deployed.  The names of its files
 * cannot, because reworking a change renames the old script, and gives its name
 * to the new script.
 */
void
sqitch_compare(Revision *revision, History *history)
{
	Plan old = read_plan(revision_text(revision, history->plan));
	Plan plan = read_plan(read_text(history->plan, path_shown(history->plan)));

	for (int i = 0; i < plan.changes.count; i++)
	{
		MigrationFile *file = history->files.items[i];

		if (!array_search(&old.by_name, plan.changes.items[i], compare_changes))
			file->standing = STANDING_NEW;
		else if (file->standing == STANDING_NEW)
			file->standing = STANDING_DEPLOYED;
	}
	for (int i = 0; i < old.changes.count; i++)
	{
		const PlannedChange *change = old.changes.items[i];
		const char *script =
			psprintf("%s/%s.sql", history->folder, change->name);

		/* If this branch has never had the script, it is only behind. */
		if (!array_search(&plan.by_name, change, compare_changes) &&
			((change->earlier == 0 && access(script, F_OK) == 0) ||
			 revision_has_deleted(revision, script)))
			history->missing = psprintf("the deployed change %s", change->name);
	}
}

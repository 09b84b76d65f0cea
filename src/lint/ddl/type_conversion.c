/*
 * type_conversion.c
 *		Whether a column can change type without a table rewrite.
 *
 * This follows ATColumnChangeRequiresRewrite(), and the planner support
 * functions that remove a length coercion which cannot change any value.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "pgtime.h"
#include "utils/datetime.h"

#include "lint/ddl/type_conversion.h"
#include "lint/model/state.h"
#include "lint/model/type.h"

/* The finest field of an interval, counting up from seconds */
static int
interval_finest_field(int32 typmod)
{
	static const int fields[] = {SECOND, MINUTE, HOUR, DAY, MONTH};
	int position = 0;

	while (typmod >= 0 && position < (int) lengthof(fields) &&
		   !(INTERVAL_RANGE(typmod) & INTERVAL_MASK(fields[position])))
		position++;
	return position;
}

/* Does every interval under the old typmod fit the new one unchanged? */
static bool
interval_widens(int32 old, int32 new)
{
	int old_precision =
		old < 0 ? INTERVAL_FULL_PRECISION : INTERVAL_PRECISION(old);

	return interval_finest_field(new) <= interval_finest_field(old) &&
		   (interval_finest_field(old) > 0 ||
			INTERVAL_PRECISION(new) >=
				Min(old_precision, MAX_INTERVAL_PRECISION));
}

/* Does every value under the old typmod fit the new type without conversion? */
static bool
modifier_widens(int32 old, ColumnType type)
{
	int32 new = type.typmod;

	if (new < 0 || new == old)
		return true;

	switch (type.array ? InvalidOid : type.builtin)
	{
		case VARCHAROID:
		case VARBITOID:
			return old >= 0 && new >= old;
		case NUMERICOID:
			/* The precision is in the high half, and the scale in the low. */
			return old >= 0 && new >= old && (new - old) % (1 << 16) == 0;
		case TIMEOID:
		case TIMETZOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return new == MAX_TIMESTAMP_PRECISION || (old >= 0 && new >= old);
		case INTERVALOID:
			return interval_widens(old, new);
		default:
			return false;
	}
}

/*
 * Return the built-in type with the same representation.  citext is treated as
 * text here, since the server that lints seldom has its casts installed.
 */
static Oid
stored_like(ColumnType type)
{
	return type.user != NULL && strcmp(type.name, "citext") == 0 ? TEXTOID
																 : type.builtin;
}

/* Is the cast between two types only a relabelling of the same bytes? */
static bool
shares_representation(ColumnType from, ColumnType to)
{
	Oid source = stored_like(from);
	Oid target = stored_like(to);
	Oid function;

	return OidIsValid(source) && OidIsValid(target) &&
		   find_coercion_pathway(target, source, COERCION_EXPLICIT,
								 &function) == COERCION_PATH_RELABELTYPE;
}

/* Has a time zone, given by name or by offset, always had offset zero? */
static bool
zone_is_always_utc(const char *name)
{
	pg_tz *zone;
	char *end;
	long offset;

	if (strtod(name, &end) == 0 && end != name && *end == '\0')
		return true;
	zone = pg_tzset(name);
	return zone != NULL && pg_get_timezone_offset(zone, &offset) && offset == 0;
}

static bool
is_timestamp(ColumnType type)
{
	return type.builtin == TIMESTAMPOID || type.builtin == TIMESTAMPTZOID;
}

static bool
same_but_for_modifier(ColumnType a, ColumnType b)
{
	a.typmod = b.typmod;
	return types_equal(a, b);
}

/*
 * Can a column change type without a rewrite?  If we say no only because we
 * lack some fact, *assumption is set to describe it.
 */
bool
conversion_is_free(Model *model, ColumnType from, ColumnType to,
				   const char **assumption)
{
	ColumnType source = type_base(from);
	ColumnType target = type_base(to);

	if (from.name == NULL)
	{
		*assumption = "the column's present type is not known";
		return false;
	}
	if (same_but_for_modifier(from, to))
		return modifier_widens(from.typmod, to);
	if (type_is_constrained(to))
		return false;

	/* Converting to or from a domain loses the base type's typmod. */
	if (same_but_for_modifier(source, target))
		return modifier_widens(from.typmod, target);
	if (source.array || target.array || !modifier_widens(-1, target))
		return false;
	if (!is_timestamp(source) || !is_timestamp(target))
		return shares_representation(source, target);

	if (model->settings.time_zone == NULL)
		*assumption =
			"the session's time zone is not known, and is taken not to be UTC";
	return model->settings.time_zone != NULL &&
		   zone_is_always_utc(model->settings.time_zone);
}

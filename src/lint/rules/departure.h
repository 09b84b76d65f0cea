/*
 * departure.h
 *		The names that a deploy takes away from running code.
 */
#ifndef IDEMKEY_DEPARTURE_H
#define IDEMKEY_DEPARTURE_H

#include "lint/rules/memo.h"

/* An object that clients use, and that the deploy drops, renames or moves */
typedef struct Departure
{
	Object *object;
	Object *owner; /* as the deploy found it, as is the name */
	const char *name;
	Site *site;	   /* of the drop, or else of the first rename */
	bool cascaded; /* it went with another object */
	bool if_exists;
	bool imagined;			   /* it only cleared the way for a new object */
	struct Departure *homonym; /* see departures_named() */
} Departure;

/* Zeroes are an empty set. */
typedef struct Departures
{
	List *list; /* in the order of their statements */
	Memo *by_object;
	Memo *by_place; /* owner and name */
	Memo *by_name;
} Departures;

typedef void (*DepartureVisitor)(Review *review, const Departures *departures,
								 Departure *departure);

extern void departures_note(Departures *departures, Review *review,
							const Step *step);
extern void departures_visit(const Departures *departures, Review *review,
							 DepartureVisitor visit);
extern Departure *departure_of(const Departures *departures,
							   const Object *object);
extern Departure *departure_from(const Departures *departures,
								 const Object *owner, const char *name);
extern Departure *departures_named(const Departures *departures,
								   const char *name);
extern Object *departure_successor(const Departures *departures, Model *model,
								   const Departure *departure);
extern Object *departure_as_found(const Departure *departure);
extern const char *departures_describe(const List *departures);

#endif /* IDEMKEY_DEPARTURE_H */

/*
 * markers.h
 *		Finding the comments that mean something to a runner.
 *
 * The command links markers.c too, so this file and that one may use nothing
 * from the server but c.h.
 */
#ifndef IDEMKEY_MARKERS_H
#define IDEMKEY_MARKERS_H

#include "lint/source/runners.h"

/* A search through a file.  Set the first two fields, and zero the rest. */
typedef struct MarkerScan
{
	const char *data;
	int length;
	int offset; /* where the search goes on; after a marker, after its words */
	int start;	/* of the comment that was found last */
} MarkerScan;

/* Find the runner's next marker, or return NULL. */
extern const Marker *marker_next(MarkerScan *scan, const Runner *runner);

/* The runner whose markers of this strength a file has, or NULL */
extern const Runner *runner_of_markers(const char *data, int length,
									   Evidence evidence);

#endif /* IDEMKEY_MARKERS_H */

/*
 * traits.h
 *		What kind of statement a statement is, as the server's parser sees it.
 *
 * The command includes this too, so it must use nothing from the server.
 */
#ifndef IDEMKEY_ENGINE_TRAITS_H
#define IDEMKEY_ENGINE_TRAITS_H

/* These describe the statement itself. */
#define TRAIT_BEGINS (1 << 0)
#define TRAIT_COMMITS (1 << 1)
#define TRAIT_ROLLS_BACK (1 << 2)
#define TRAIT_INERT (1 << 3)	  /* transaction control, SET or COMMENT */
#define TRAIT_DDL (1 << 4)		  /* it is inert, or changes only the schema */
#define TRAIT_DML (1 << 5)		  /* INSERT, UPDATE, DELETE or MERGE */
#define TRAIT_BLOCK (1 << 6)	  /* DO or CALL */
#define TRAIT_CONCURRENT (1 << 7) /* it commits more than once by itself */

/* A DO block has each of these that a statement in its body has. */
#define TRAIT_CHANGES_DATA (1 << 8)
#define TRAIT_LOOKS_UP (1 << 9) /* it takes values from a query */
#define TRAIT_DROPS (1 << 10)	/* what a client can name; or TRUNCATE */
#define TRAIT_DROPS_CONSTRAINT (1 << 11)
#define TRAIT_CASCADES (1 << 12)
#define TRAIT_RENAMES (1 << 13)
#define TRAIT_REPLACES (1 << 14) /* CREATE OR REPLACE */
#define TRAIT_REVOKES (1 << 15)
#define TRAIT_REQUIRES (1 << 16) /* NOT NULL, or DROP DEFAULT */
#define TRAIT_MOVES_SEQUENCE (1 << 17)
#define TRAIT_SETS_POLICY (1 << 18)	   /* or turns row security on or off */
#define TRAIT_SETS_CUSTOM (1 << 19)	   /* a setting such as app.tenant */
#define TRAIT_ALTERS_SESSION (1 << 20) /* in a way that DISCARD ALL leaves */
#define TRAIT_CREATES_EXTENSION (1 << 21)
#define TRAIT_IMPORTS (1 << 22)		/* IMPORT FOREIGN SCHEMA */
#define TRAIT_CATCHES_ALL (1 << 23) /* EXCEPTION WHEN OTHERS */
#define TRAIT_WIDE (1 << 24) /* it may touch objects that it does not name */
#define TRAIT_PLAIN_INDEX (1 << 25) /* with IF NOT EXISTS, and not UNIQUE */
#define TRAIT_DATABASE (1 << 26)	/* CREATE or DROP DATABASE */

#endif /* IDEMKEY_ENGINE_TRAITS_H */

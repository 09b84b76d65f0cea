/*
 * split.h
 *		Splitting text into statements.
 */
#ifndef IDEMKEY_SPLIT_H
#define IDEMKEY_SPLIT_H

#include "lint/source/lexer.h"

typedef enum PieceKind
{
	PIECE_STATEMENT, /* with no semicolon */
	PIECE_COMMAND,	 /* a psql backslash command */
	PIECE_DATA,		 /* the data of a COPY FROM STDIN */
	PIECE_END
} PieceKind;

typedef struct Piece
{
	PieceKind kind;
	Span span;
	int lead;			  /* start of the comments before the span */
	int stop;			  /* after a statement's semicolon, if it has one */
	bool has_psql;		  /* might it contain psql commands or variables? */
	bool sent_by_command; /* it ends with \gexec, which is the next piece */
} Piece;

typedef struct Splitter
{
	Lexer lexer;
	bool in_file; /* allow psql commands and COPY data? */
	const char *delimiter;
	bool expects_data;
} Splitter;

extern Piece split_next(Splitter *splitter);

#endif /* IDEMKEY_SPLIT_H */

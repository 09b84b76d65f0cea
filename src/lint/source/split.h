/*
 * split.h
 *		Where each statement ends.
 */
#ifndef IDEMKEY_SPLIT_H
#define IDEMKEY_SPLIT_H

#include "lint/source/lexer.h"

typedef enum PieceKind
{
	PIECE_STATEMENT, /* with no semicolon */
	PIECE_COMMAND,	 /* one of psql's */
	PIECE_DATA,		 /* of a COPY */
	PIECE_END
} PieceKind;

typedef struct Piece
{
	PieceKind kind;
	Span span;
	int lead;	   /* from here to span.start are only comments and the like */
	int stop;	   /* after a statement's semicolon, if it has one */
	bool has_psql; /* a statement may have commands or variables in it */
	bool sent_by_command; /* it ends with \gexec, which is the next piece */
} Piece;

typedef struct Splitter
{
	Lexer lexer;
	bool in_file; /* so psql's commands and COPY data can occur */
	const char *delimiter;
	bool expects_data;
} Splitter;

extern Piece split_next(Splitter *splitter);

#endif /* IDEMKEY_SPLIT_H */

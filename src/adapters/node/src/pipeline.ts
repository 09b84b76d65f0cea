// Sending several statements to node-postgres in one round trip.

import type { PgClient, Value } from "./database.js";

export interface Statement {
  text: string;
  values?: Value[];
}

/** The methods by which node-postgres lets a query write the protocol's messages */
interface Wire {
  stream: { cork?(): void; uncork?(): void };
  parse(message: { text: string }): void;
  bind(message: { values: (string | null)[] }): void;
  execute(message: object): void;
  sync(): void;
}

type TextRow = (string | null)[];

/**
 * A query, as node-postgres sees it.  There is one Sync, so the server skips
 * whatever follows a statement that fails.
 */
class Pipeline {
  readonly text: string;
  readonly #rows: TextRow[] = [];

  constructor(
    private readonly statements: Statement[],
    public callback: (error: Error | null, rows?: TextRow[]) => void,
  ) {
    this.text = statements.map(({ text }) => text).join("; ");
  }

  submit(wire: Wire) {
    wire.stream.cork?.();
    for (const { text, values = [] } of this.statements) {
      wire.parse({ text });
      wire.bind({ values: values.map((value) => value?.toString() ?? null) });
      wire.execute({});
    }
    wire.sync();
    wire.stream.uncork?.();
  }

  handleDataRow({ fields }: { fields: TextRow }) {
    this.#rows.push(fields);
  }
  handleCommandComplete() {}
  handleError(error: Error) {
    this.callback(error);
  }
  handleReadyForQuery() {
    this.callback(null, this.#rows);
  }
}

/** The native client, and a stand-in from a lending pool, have no such methods. */
export function canPipeline(client: PgClient): boolean {
  const { connection, binary, pipeline } = client as PgClient & {
    connection?: Partial<Wire>;
    binary?: boolean;
    pipeline?: boolean;
  };
  return typeof connection?.parse === "function" && !binary && !pipeline;
}

/** Returns the rows of all the statements, as text. */
export function sendTogether(
  client: PgClient,
  statements: Statement[],
): Promise<TextRow[]> {
  return new Promise((resolve, reject) => {
    void client.query(
      new Pipeline(statements, (error, rows = []) =>
        error ? reject(error) : resolve(rows),
      ),
    );
  });
}

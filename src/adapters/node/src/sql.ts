// SQL with bound values, in a form that each library can send.

/** Values cross as text, so that no library's own conversions matter. */
export interface Statement {
  /** The SQL before, between and after the values */
  texts: string[];
  values: string[];
}

type Part = string | number | null | Statement;

/** A template tag.  A string or number is bound as text, and a Statement is included. */
export function sql(
  template: TemplateStringsArray,
  ...parts: Part[]
): Statement {
  const texts = [""];
  const values: string[] = [];
  const append = (text: string) => (texts[texts.length - 1] += text);

  template.forEach((text, index) => {
    append(text);
    const part = parts[index];
    if (index === parts.length) return;
    if (part === null || part === undefined) append("NULL::text");
    else if (typeof part === "object") {
      append(part.texts[0] ?? "");
      texts.push(...part.texts.slice(1));
      values.push(...part.values);
    } else {
      texts.push("::text");
      values.push(String(part));
    }
  });
  return { texts, values };
}

/** Returns the statement's text, with $1, $2 and so on for its values. */
export const numbered = ({ texts }: Statement): string =>
  texts.reduce((whole, text, index) => `${whole}$${index}${text}`);

/** Returns the arguments with which to call a library's own template tag. */
export const tagged = ({
  texts,
  values,
}: Statement): [TemplateStringsArray, ...string[]] => [
  Object.assign([...texts], { raw: texts }),
  ...values,
];

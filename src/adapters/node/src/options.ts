// Refusing a misspelled option, which JavaScript would pass over in silence.

export function checkNames(options: object, known: string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new TypeError(
      `there is no option "${unknown}": the options are ${known.join(", ")}`,
    );
}

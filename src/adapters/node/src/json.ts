// JSON that loses nothing on its way through jsonb.

import { randomUUID } from "node:crypto";
import { isDate, isNativeError } from "node:util/types";

/**
 * jsonb has no U+0000 and no unpaired surrogate.  A string with one is stored after this
 * prefix, with each such character, and each "%", as "%" and four hexadecimal digits.
 */
const ESCAPED = "idemkey-escaped:";

/** Marks a string that stands for a number, since Node 20 has no JSON.rawJSON(). */
const NUMBER = `${randomUUID()}:`;

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MAY_LOSE_DIGITS = /\d[\d.]{15}|\d[eE][+-]?\d{3}/;

/** Replaces each string of a JSON text, whether a name or a value. */
const mapStrings = (json: string, change: (text: string) => string) =>
  json.replace(TOKEN, (token) =>
    token.startsWith('"')
      ? JSON.stringify(change(JSON.parse(token) as string))
      : token,
  );

function escape(text: string): string {
  if (!/[\0\p{Cs}]/u.test(text) && !text.startsWith(ESCAPED)) return text;
  const code = (character: string) =>
    `%${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return ESCAPED + text.replace(/[\0\p{Cs}%]/gu, code);
}

function unescape(text: string): string {
  if (!text.startsWith(ESCAPED)) return text;
  return text
    .slice(ESCAPED.length)
    .replace(/%([\da-f]{4})/g, (_, code: string) =>
      String.fromCharCode(parseInt(code, 16)),
    );
}

const parent = (of: object) => Object.getPrototypeOf(of) as object | null;

/** Does the object keep all of its content in the members that JSON writes? */
function isTransparent(value: object): boolean {
  if (Array.isArray(value) || parent(value) === Object.prototype) return true;
  if (ArrayBuffer.isView(value)) return !(value instanceof DataView);
  if (Object.prototype.toString.call(value) !== "[object Object]") return false;
  if (Symbol.iterator in value || Symbol.asyncIterator in value) return false;

  // The last prototype is Object's.  Any before it is a class, which may have private fields.
  for (let kind = parent(value); kind && parent(kind); kind = parent(kind)) {
    const members = Object.values(Object.getOwnPropertyDescriptors(kind));
    if (Object.keys(value).length === 0 || Object.hasOwn(kind, "then"))
      return false;
    if (members.some((member) => member.get !== undefined)) return false;
  }
  return true;
}

/**
 * A replacer for JSON.stringify(), which throws where that would drop content.  An Error
 * becomes its message.
 */
export function checked(this: unknown, name: string, value: unknown): unknown {
  let lost: string | undefined;
  if (value instanceof Error || isNativeError(value)) return value.message;
  if (typeof value === "function" || typeof value === "symbol")
    lost = `a ${typeof value}`;
  else if (typeof value === "number" && !Number.isFinite(value))
    lost = String(value);
  else if (value === null) {
    if (isDate(Reflect.get(this as object, name))) lost = "an invalid Date";
  } else if (typeof value === "object" && !isTransparent(value))
    lost = `a ${value.constructor.name}`;

  if (lost === undefined) return value;
  throw new TypeError(
    `JSON would lose the content of ${lost}${name && ` in "${name}"`}: convert it to plain objects, arrays, strings and numbers`,
  );
}

/** Returns JSON that jsonb accepts.  A BigInt becomes a number. */
export function toJson(value: unknown): string {
  let json = JSON.stringify(value ?? null, function (name, member: unknown) {
    return typeof member === "bigint"
      ? NUMBER + String(member)
      : checked.call(this, name, member);
  });
  if (json.includes(NUMBER))
    json = json.replace(new RegExp(`"${NUMBER}(-?\\d+)"`, "g"), "$1");
  return /\\u(?:0000|d[89a-f])/.test(json) || json.includes(ESCAPED)
    ? mapStrings(json, escape)
    : json;
}

/** Returns a number's digits, without its exponent, its point and the zeros at each end. */
function significant(literal: string): string {
  const digits = literal.replace(/[eE].*|[-.]/g, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return digits.slice(0, end).replace(/^0+/, "");
}

/**
 * JSON.parse(), but an integer that a double cannot hold becomes a BigInt, and such a
 * fraction a string.
 */
export function parse(json: string): unknown {
  const rounded: unknown = JSON.parse(json);
  if (!MAY_LOSE_DIGITS.test(json)) return rounded;

  const marked = json.replace(TOKEN, (token) =>
    token.startsWith('"') ||
    significant(token) === significant(String(Number(token)))
      ? token
      : `"${NUMBER}${token}"`,
  );
  if (marked === json) return rounded;
  return JSON.parse(marked, (_, value: unknown) => {
    if (typeof value !== "string" || !value.startsWith(NUMBER)) return value;
    const literal = value.slice(NUMBER.length);
    return /^-?\d+$/.test(literal) ? BigInt(literal) : literal;
  });
}

/** Reads what toJson(), or any other client, has stored. */
export function fromJson(json: string | null): unknown {
  if (json === null) return null;
  return parse(json.includes(ESCAPED) ? mapStrings(json, unescape) : json);
}

// The standard objects that scripts use and QuickJS lacks. The only locale is US English.
// oxlint-disable-next-line no-unused-expressions -- bindings.rs calls it
(function (/** @type {(text: string, base?: string) => string | undefined} */ parseUrl) {
  "use strict";

  /** @param {string} text */
  const encode = (text) => encodeURIComponent(text).replaceAll("%20", "+");
  /** @param {string} text */
  function decode(text) {
    const spaced = text.replaceAll("+", " ");
    try {
      return decodeURIComponent(spaced);
    } catch {
      return spaced;
    }
  }

  /** @param {any} query @returns {Pair[]} */
  function pairsOf(query) {
    if (typeof query === "object") {
      const pairs = query[Symbol.iterator] ? [...query] : Object.entries(query);
      return pairs.map(([name, value]) => [String(name), String(value)]);
    }
    const fields = String(query).replace(/^\?/, "").split("&").filter(Boolean);
    return fields.map((field) => field.split("=")).map(([name, ...value]) => [decode(name), decode(value.join("="))]);
  }

  // A URL's `searchParams` keeps no state: it reads and writes the URL's `search`.
  class URLSearchParams {
    #owner;
    /** @param {unknown} query @param {{ search: string }} [owner] */
    constructor(query, owner) {
      this.#owner = owner ?? { search: "" };
      if (!owner) this.#store(pairsOf(query ?? ""));
    }
    /** @param {Pair[]} pairs */
    #store(pairs) {
      const query = pairs.map((pair) => pair.map(encode).join("=")).join("&");
      this.#owner.search = query && `?${query}`;
    }
    [Symbol.iterator]() {
      return pairsOf(this.#owner.search).values();
    }
    get size() {
      return [...this].length;
    }
    entries() {
      return this[Symbol.iterator]();
    }
    keys() {
      return this.entries().map(([name]) => name);
    }
    values() {
      return this.entries().map(([, value]) => value);
    }
    /** @param {Callback} visit */
    forEach(visit) {
      for (const [name, value] of this) visit(value, name, this);
    }
    /** @param {string} wanted */
    getAll(wanted) {
      return [...this].filter(([name]) => name === wanted).map(([, value]) => value);
    }
    /** @param {string} name */
    get(name) {
      return this.getAll(name)[0] ?? null;
    }
    /** @param {string} name */
    has(name) {
      return this.get(name) !== null;
    }
    /** @param {string} name @param {string} value */
    append(name, value) {
      this.#store([...this, [name, value]]);
    }
    /** @param {string} unwanted */
    delete(unwanted) {
      this.#store([...this].filter(([name]) => name !== unwanted));
    }
    /** @param {string} name @param {string} value */
    set(name, value) {
      const first = [...this.keys()].indexOf(name);
      const others = [...this].filter(([other]) => other !== name);
      this.#store(others.toSpliced(first < 0 ? others.length : first, 0, [name, value]));
    }
    sort() {
      this.#store([...this].sort(([a], [b]) => order(a, b)));
    }
    toString() {
      return this.#owner.search.slice(1);
    }
  }

  class URL {
    protocol = "";
    slashes = "";
    username = "";
    password = "";
    hostname = "";
    port = "";
    pathname = "";
    search = "";
    hash = "";
    /** @param {unknown} text @param {unknown} [base] */
    constructor(text, base) {
      const parts = parseUrl(String(text), base === undefined ? undefined : String(base));
      if (!parts) throw new TypeError(`Invalid URL: ${text}`);
      Object.assign(this, JSON.parse(parts));
    }
    /** @param {unknown} text @param {unknown} [base] */
    static canParse(text, base) {
      return parseUrl(String(text), base === undefined ? undefined : String(base)) !== undefined;
    }
    get searchParams() {
      return new URLSearchParams(undefined, this);
    }
    get host() {
      return this.hostname + marked(":", this.port);
    }
    get href() {
      const user = this.username + marked(":", this.password);
      const start = this.protocol + this.slashes + (user && `${user}@`) + this.host;
      return start + this.pathname + marked("?", this.search) + marked("#", this.hash);
    }
    toString() {
      return this.href;
    }
    toJSON() {
      return this.href;
    }
  }

  /** @param {string} mark @param {string} part */
  const marked = (mark, part) => (part === "" || String(part).startsWith(mark) ? part : mark + part);
  /** @param {string} a @param {string} b */
  const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

  // Letters first, then accents, then lower case before upper.
  /** @this {unknown} @param {unknown} other @param {unknown} locale @param {Intl.CollatorOptions} options */
  function localeCompare(other, locale, options = {}) {
    const { numeric, sensitivity } = options;
    const levels = [this, other].map((value) => {
      let text = String(value).normalize("NFD");
      if (numeric) text = text.replace(/\d+/g, (digits) => digits.padStart(30, "0"));
      const lower = text.toLowerCase();
      return [lower.replace(/\p{M}/gu, ""), lower, text];
    });
    const [letters, accents, cases] = levels[0].map((text, level) => order(text, levels[1][level]));
    if (letters || sensitivity === "base") return letters;
    return accents || sensitivity === "accent" ? accents : 0 - cases;
  }

  /** @this {unknown} @param {unknown} locale @param {Intl.NumberFormatOptions} options */
  function toLocaleString(locale, options = {}) {
    const { minimumFractionDigits: least = 0, maximumFractionDigits: most = 3 } = options;
    const [whole, fraction = ""] = Number(this).toFixed(Math.max(least, most)).split(".");
    return whole.replace(/\B(?=(\d{3})+$)/g, ",") + marked(".", fraction.replace(/0+$/, "").padEnd(least, "0"));
  }

  const Intl = {
    /** @param {unknown} locale @param {Intl.CollatorOptions} options */
    Collator: function (locale, options) {
      return {
        compare: (/** @type {unknown} */ a, /** @type {unknown} */ b) => localeCompare.call(a, b, locale, options),
      };
    },
    /** @param {unknown} locale @param {Intl.NumberFormatOptions} options */
    NumberFormat: function (locale, options) {
      return { format: (/** @type {number} */ number) => toLocaleString.call(number, locale, options) };
    },
  };

  class TextEncoder {
    encode(text = "") {
      const bytes = unescape(encodeURIComponent(String(text).toWellFormed()));
      return Uint8Array.from(bytes, (byte) => byte.charCodeAt(0));
    }
  }

  /** @param {any} value @param {Map<object, object>} copies @returns {unknown} */
  function clone(value, copies) {
    if (typeof value === "function") throw new TypeError("a function cannot be cloned");
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    if (value instanceof Date) return new Date(value);
    if (value instanceof RegExp) return new RegExp(value);
    /** @type {(new () => any)[]} */
    const kinds = [Array, Map, Set];
    const copy = new (kinds.find((kind) => value instanceof kind) ?? Object)();
    /** @param {unknown} part */
    const inner = (part) => clone(part, copies);
    copies.set(value, copy);
    if (value instanceof Map) value.forEach((part, key) => copy.set(inner(key), inner(part)));
    else if (value instanceof Set) value.forEach((part) => copy.add(inner(part)));
    else for (const key of Object.keys(value)) copy[key] = inner(value[key]);
    return copy;
  }

  /** @param {unknown} value */
  const structuredClone = (value) => clone(value, new Map());
  return { URL, URLSearchParams, Intl, TextEncoder, structuredClone, localeCompare, toLocaleString };
});

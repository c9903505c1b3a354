// The standard objects that scripts use and QuickJS lacks. The only locale is US English.
(function (parseUrl) {
  "use strict";

  const encode = (text) => encodeURIComponent(text).replaceAll("%20", "+");
  function decode(text) {
    const spaced = text.replaceAll("+", " ");
    try {
      return decodeURIComponent(spaced);
    } catch {
      return spaced;
    }
  }

  function pairsOf(query) {
    if (typeof query === "object") {
      const pairs = query[Symbol.iterator] ? [...query] : Object.entries(query);
      return pairs.map(([name, value]) => [String(name), String(value)]);
    }
    const fields = String(query).replace(/^\?/, "").split("&").filter(Boolean);
    return fields.map((field) => field.match(/^([^=]*)=?(.*)$/s).slice(1).map(decode));
  }

  // A URL's `searchParams` keeps no state: it reads and writes the URL's `search`.
  class URLSearchParams {
    #owner;
    constructor(query, owner) {
      this.#owner = owner ?? {};
      if (!owner) this.#store(pairsOf(query ?? ""));
    }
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
    forEach(visit) {
      for (const [name, value] of this) visit(value, name, this);
    }
    getAll(wanted) {
      return [...this].filter(([name]) => name === wanted).map(([, value]) => value);
    }
    get(name) {
      return this.getAll(name)[0] ?? null;
    }
    has(name) {
      return this.get(name) !== null;
    }
    append(name, value) {
      this.#store([...this, [name, value]]);
    }
    delete(unwanted) {
      this.#store([...this].filter(([name]) => name !== unwanted));
    }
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
    constructor(text, base) {
      const parts = parseUrl(String(text), base === undefined ? undefined : String(base));
      if (!parts) throw new TypeError(`Invalid URL: ${text}`);
      Object.assign(this, JSON.parse(parts));
    }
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

  const marked = (mark, part) => (part === "" || String(part).startsWith(mark) ? part : mark + part);
  const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

  // Letters first, then accents, then lower case before upper.
  function localeCompare(other, locale, { numeric, sensitivity } = {}) {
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

  function toLocaleString(locale, { minimumFractionDigits: least = 0, maximumFractionDigits: most = 3 } = {}) {
    const [whole, fraction = ""] = Number(this).toFixed(Math.max(least, most)).split(".");
    return whole.replace(/\B(?=(\d{3})+$)/g, ",") + marked(".", fraction.replace(/0+$/, "").padEnd(least, "0"));
  }

  const Intl = {
    Collator: function (locale, options) {
      return { compare: (a, b) => localeCompare.call(a, b, locale, options) };
    },
    NumberFormat: function (locale, options) {
      return { format: (number) => toLocaleString.call(number, locale, options) };
    },
  };

  class TextEncoder {
    encode(text = "") {
      const bytes = unescape(encodeURIComponent(String(text).toWellFormed()));
      return Uint8Array.from(bytes, (byte) => byte.charCodeAt(0));
    }
  }

  function clone(value, copies) {
    if (typeof value === "function") throw new TypeError("a function cannot be cloned");
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    if (value instanceof Date || value instanceof RegExp) return new value.constructor(value);
    const copy = new ([Array, Map, Set].find((kind) => value instanceof kind) ?? Object)();
    const inner = (part) => clone(part, copies);
    copies.set(value, copy);
    if (value instanceof Map) value.forEach((part, key) => copy.set(inner(key), inner(part)));
    else if (value instanceof Set) value.forEach((part) => copy.add(inner(part)));
    else for (const key of Object.keys(value)) copy[key] = inner(value[key]);
    return copy;
  }

  const structuredClone = (value) => clone(value, new Map());
  return { URL, URLSearchParams, Intl, TextEncoder, structuredClone, localeCompare, toLocaleString };
});
